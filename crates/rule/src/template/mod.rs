//! Values with `${{ }}` in them.

mod render;
mod scan;
#[cfg(test)]
mod tests;

use crate::expression::{Budget, Fault, Visible, as_key};
use crate::problem::Complaint;
use crate::{EvalError, Expression, Name, Scope, Value};
use render::{Renderer, Secrecy};
use scan::Segment;

pub(crate) const OPENER: &str = "${{";

#[derive(Debug)]
pub struct Template(Shape);

#[derive(Debug)]
enum Shape {
    /// Holds no expression at any depth, so it is built once.
    Constant(Value),
    /// Alone in its string, so it keeps its type.
    Whole(Expression),
    Text(Vec<Piece>),
    List(Vec<Template>),
    Map(Vec<(Template, Template)>),
}

#[derive(Debug)]
enum Piece {
    Literal(Box<str>),
    Expression(Expression),
}

impl Template {
    /// The result is within the limits on size and depth.
    pub fn render(&self, scope: &dyn Scope) -> Result<Value, EvalError> {
        Renderer { scope, budget: Budget::default(), secrecy: Secrecy::Ignore }.value(self)
    }

    /// Each `${{ }}` that is confidential, as one that reads a secret is, gives `***`, and is not evaluated.
    pub fn render_redacted(&self, scope: &dyn Scope) -> Result<Value, EvalError> {
        Renderer { scope, budget: Budget::default(), secrecy: Secrecy::Redact }.value(self)
    }

    /// Also gives the text that each such `${{ }}` made, so that it can be masked where it comes back.
    pub fn render_confidential(&self, scope: &dyn Scope) -> Result<(Value, Vec<String>), EvalError> {
        let mut texts = Vec::new();
        let value = Renderer { scope, budget: Budget::default(), secrecy: Secrecy::Collect(&mut texts) }.value(self)?;
        Ok((value, texts))
    }

    /// For an object or an event id: text that is not empty, or a number or boolean as text.
    pub fn render_label(&self, scope: &dyn Scope, most_bytes: usize) -> Result<String, EvalError> {
        let value = self.render(scope)?;
        let fault = match as_key(&value) {
            Ok(label) if label.is_empty() => Fault::other("expected text or a number, found empty text"),
            Ok(label) if label.len() > most_bytes => {
                Fault::limit(format!("text of {} bytes is over the limit of {most_bytes} bytes", label.len()))
            }
            Ok(label) => return Ok(label.into_owned()),
            Err(_) => Fault::other(format!("expected text or a number, found {}", value.type_name())),
        };
        Err(self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> EvalError {
        match &self.0 {
            Shape::Whole(expression) => expression.explain(fault),
            _ => fault.into(),
        }
    }

    pub(crate) fn constant(value: Value) -> Template {
        Template(Shape::Constant(value))
    }

    pub(crate) fn whole(expression: Expression) -> Template {
        Template(Shape::Whole(expression))
    }

    /// Each complaint comes with the part of the text that it is about.
    pub(crate) fn parse<'t>(text: &'t str, visible: Visible<'_>) -> Result<Template, Vec<(&'t str, Complaint)>> {
        if !text.contains(OPENER) {
            return Ok(Template::constant(text.into()));
        }
        let segments = scan::segments(text).map_err(|complaint| vec![(text, complaint)])?;
        if let Some(source) = scan::lone_expression(&segments) {
            let expression = Expression::parse(source, visible).map_err(|complaint| vec![(source, complaint)])?;
            return Ok(Template(Shape::Whole(expression)));
        }
        let (mut pieces, mut complaints) = (Vec::new(), Vec::new());
        for segment in segments {
            match segment {
                Segment::Literal(text) => pieces.push(Piece::Literal(text.into())),
                Segment::Expression(source) => match Expression::parse(source, visible) {
                    Ok(expression) => pieces.push(Piece::Expression(expression)),
                    Err(complaint) => complaints.push((source, complaint)),
                },
            }
        }
        if complaints.is_empty() { Ok(Template(Shape::Text(pieces))) } else { Err(complaints) }
    }

    pub(crate) fn list(items: Vec<Template>) -> Template {
        let constants: Option<Vec<Value>> = items.iter().map(|item| item.as_constant().cloned()).collect();
        constants.map_or(Template(Shape::List(items)), |items| Template::constant(items.into()))
    }

    pub(crate) fn map(entries: Vec<(Template, Template)>) -> Template {
        let constants: Option<Vec<(&str, Value)>> = entries
            .iter()
            .map(|(key, value)| Some((key.as_constant()?.as_str()?, value.as_constant()?.clone())))
            .collect();
        constants.map(Value::map).map_or(Template(Shape::Map(entries)), Template::constant)
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        if let Shape::Constant(value) = &self.0 { Some(value) } else { None }
    }

    pub(crate) fn expressions(&self) -> Vec<&Expression> {
        match &self.0 {
            Shape::Constant(_) => Vec::new(),
            Shape::Whole(expression) => vec![expression],
            Shape::Text(pieces) => {
                let expressions = pieces.iter().filter_map(|piece| match piece {
                    Piece::Literal(_) => None,
                    Piece::Expression(expression) => Some(expression),
                });
                expressions.collect()
            }
            Shape::List(items) => items.iter().flat_map(Template::expressions).collect(),
            Shape::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).flat_map(Template::expressions).collect()
            }
        }
    }

    /// The names of the secrets that it reads, sorted, each once.
    pub(crate) fn secrets(&self) -> Vec<Name> {
        let mut names: Vec<Name> = self.expressions().into_iter().flat_map(Expression::secrets).cloned().collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// The source of a bare expression, which may be wrapped in one `${{ }}` all the same.
pub(crate) fn unwrap_expression(text: &str) -> Result<&str, Complaint> {
    if !text.contains(OPENER) {
        return Ok(text);
    }
    scan::lone_expression(&scan::segments(text)?).ok_or_else(|| {
        Complaint::new("`${{ }}` cannot stand inside an expression")
            .help("remove it: all of this value is an expression")
    })
}
