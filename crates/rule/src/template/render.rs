//! Fills a template in. What an expression gives is never looked at for further `${{ }}`.

use super::{Piece, Shape, Template};
use crate::expression::{Budget, Fault, as_key, check_size, within_limits};
use crate::{EvalError, Expression, Map, Name, Scope, Value};

const REDACTED: &str = "***";

/// What to do about a confidential expression.
pub(super) enum Secrecy<'a> {
    Ignore,
    Redact,
    Collect(&'a mut Vec<String>),
}

pub(super) struct Renderer<'a> {
    pub scope: &'a dyn Scope,
    pub budget: Budget,
    pub secrecy: Secrecy<'a>,
}

impl Renderer<'_> {
    pub fn value(&mut self, template: &Template) -> Result<Value, EvalError> {
        let value = match &template.0 {
            Shape::Constant(value) => return Ok(value.clone()),
            Shape::Whole(expression) => self.evaluate(expression)?,
            Shape::Text(pieces) => self.text(pieces)?.into(),
            Shape::List(items) => items.iter().map(|item| self.value(item)).collect::<Result<Vec<_>, _>>()?.into(),
            Shape::Map(entries) => Value::Map(self.map(entries)?),
        };
        within_limits(value).map_err(|fault| template.explain(fault))
    }

    fn evaluate(&mut self, expression: &Expression) -> Result<Value, EvalError> {
        match &mut self.secrecy {
            Secrecy::Redact if expression.is_confidential() => Ok(REDACTED.into()),
            Secrecy::Collect(texts) if expression.is_confidential() => {
                expression.evaluate_confidential(self.scope, &mut self.budget, texts)
            }
            _ => expression.evaluate(self.scope, &mut self.budget),
        }
    }

    fn text(&mut self, pieces: &[Piece]) -> Result<String, EvalError> {
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Literal(literal) => text += literal,
                Piece::Expression(expression) => {
                    let value = self.evaluate(expression)?;
                    check_size(text.len().saturating_add(value.size()))
                        .and_then(|()| self.budget.spend_bytes(value.size()))
                        .map_err(|fault| expression.explain(fault))?;
                    match &value {
                        Value::Text(part) => text += part,
                        other => text += &other.to_text(),
                    }
                }
            }
        }
        Ok(text)
    }

    fn map(&mut self, entries: &[(Template, Template)]) -> Result<Map, EvalError> {
        let mut pairs = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            let name = Name::from(as_key(&self.value(key)?).map_err(|fault| key.explain(fault))?);
            self.budget.spend_bytes(name.len())?;
            pairs.push((name, self.value(value)?));
        }
        match self.secrecy {
            // Keys that differ may all have become `***`.
            Secrecy::Redact => Ok(pairs.into()),
            _ => Ok(Map::distinct(pairs).ok_or_else(Fault::repeated_key)?),
        }
    }
}
