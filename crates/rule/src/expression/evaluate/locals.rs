//! Runs what binds names: the macros and `cel.bind`.
//!
//! A macro's passes are one flat list that holds, for each pass, a value for each of its variables.

use super::Evaluation;
use crate::expression::macros::MacroKind;
use crate::expression::node::{Macro, Node};
use crate::expression::operators::{as_key, truth};
use crate::expression::{EvalErrorKind, Fault, lists, within_limits};
use crate::{Map, Name, Value};
use std::borrow::Cow;

impl Evaluation<'_> {
    pub(super) fn bind(&mut self, value: &Node, body: &Node) -> Result<Value, Fault> {
        let value = match self.value(value) {
            Err(fault) if fault.kind() == EvalErrorKind::Limit => return Err(fault),
            Err(fault) => self.budget.spend(super::OPERATIONS_PER_IGNORED_ERROR).and(Err(fault)),
            value => value,
        };
        self.locals.push(value);
        let result = self.value(body);
        self.locals.pop();
        result
    }

    pub(super) fn run_macro(&mut self, call: &Macro) -> Result<Value, Fault> {
        let Macro { kind, variables, body, .. } = call;
        let subject = self.value(&call.subject)?;
        let passes = if *kind == MacroKind::OptMap { Cow::default() } else { self.passes(&subject, *variables)? };
        let passes = match &call.filter {
            Some(filter) => self.select(&passes, *variables, filter)?.into(),
            None => passes,
        };
        match kind {
            MacroKind::OptMap if subject.is_null() => Ok(Value::Null),
            MacroKind::OptMap => self.value_with(std::slice::from_ref(&subject), body),
            MacroKind::All | MacroKind::Exists => {
                let test = |this: &mut Self, pass| truth(&this.value_with(pass, body)?);
                self.decide(*kind == MacroKind::Exists, passes.chunks(*variables), test)
            }
            MacroKind::ExistsOne => Ok((self.select(&passes, *variables, body)?.len() == *variables).into()),
            MacroKind::Filter => Ok(self.select(&passes, *variables, body)?.into()),
            MacroKind::Map | MacroKind::TransformList => within_limits(self.transform(&passes, call)?.into()),
            MacroKind::SortBy => lists::sort_by(&passes, &self.transform(&passes, call)?, self.budget),
            MacroKind::TransformMap => {
                let keys = passes.iter().step_by(*variables).map(|key| as_key(key).map(Name::from));
                let entries = keys.zip(self.transform(&passes, call)?).map(|(key, value)| Ok((key?, value)));
                within_limits(Value::Map(entries.collect::<Result<_, Fault>>()?))
            }
            MacroKind::TransformMapEntry => {
                let parts = self.transform(&passes, call)?;
                self.merge(&parts)
            }
        }
    }

    fn passes<'v>(&mut self, subject: &'v Value, variables: usize) -> Result<Cow<'v, [Value]>, Fault> {
        match subject {
            Value::List(list) if variables == 1 => Ok(Cow::Borrowed(list)),
            Value::List(list) => {
                self.budget.spend(list.len())?;
                Ok(list.iter().zip(0..).flat_map(|(item, index)| [Value::Int(index), item.clone()]).collect())
            }
            Value::Map(map) => {
                self.spend_on_keys(map)?;
                let entries = map.iter().map(|(key, value)| [key.as_str().into(), value.clone()]);
                Ok(entries.flat_map(|entry| entry.into_iter().take(variables)).collect())
            }
            other => Err(Fault::other(format!("expected a list or a map, found {}", other.type_name()))),
        }
    }

    fn spend_on_keys(&mut self, map: &Map) -> Result<(), Fault> {
        self.budget.spend(map.len())?;
        self.budget.spend_bytes(map.iter().map(|(key, _)| key.len()).sum())
    }

    fn value_with(&mut self, pass: &[Value], node: &Node) -> Result<Value, Fault> {
        self.locals.extend(pass.iter().cloned().map(Ok));
        let value = self.value(node);
        self.locals.truncate(self.locals.len() - pass.len());
        value
    }

    fn select(&mut self, passes: &[Value], variables: usize, test: &Node) -> Result<Vec<Value>, Fault> {
        let mut selected = Vec::new();
        for pass in passes.chunks(variables) {
            if truth(&self.value_with(pass, test)?)? {
                selected.extend_from_slice(pass);
            }
        }
        Ok(selected)
    }

    fn transform(&mut self, passes: &[Value], call: &Macro) -> Result<Vec<Value>, Fault> {
        passes.chunks(call.variables).map(|pass| self.value_with(pass, &call.body)).collect()
    }

    fn merge(&mut self, parts: &[Value]) -> Result<Value, Fault> {
        let mut entries = Vec::new();
        for part in parts {
            let map =
                part.as_map().ok_or_else(|| Fault::other(format!("expected a map, found {}", part.type_name())))?;
            self.spend_on_keys(map)?;
            entries.extend(map.iter().map(|(key, value)| (key.clone(), value.clone())));
        }
        within_limits(Value::Map(Map::distinct(entries).ok_or_else(Fault::repeated_key)?))
    }
}
