//! Follows text from a secret through one evaluation, to tell it from the other text in a list or a map.

use super::{Budget, Fault};
use crate::Value;
use std::collections::HashSet;

/// The texts so far that are confidential or were computed from one that is. Bytes count as their base64.
#[derive(Default)]
pub(super) struct Taint(HashSet<String>);

impl Taint {
    /// Takes all the text in `value` as confidential, but for the keys of maps, which only give it a shape.
    pub fn mark(&mut self, value: &Value, budget: &mut Budget) -> Result<(), Fault> {
        each_text(value, Keys::Skip, budget, &mut |text| {
            self.0.insert(text.to_owned());
        })
    }

    /// Passes the mark on from the operands of a function or an operator to its result.
    pub fn follow(&mut self, operands: &[Value], result: &Value, budget: &mut Budget) -> Result<(), Fault> {
        // A list made from lists holds the same items, each with the mark that it had.
        let makes_text = is_text(result) || result.depth() > 1 && operands.iter().any(is_text);
        if makes_text && !self.found_in(&operands.to_vec().into(), budget)?.is_empty() {
            self.mark(result, budget)?;
        }
        Ok(())
    }

    pub fn found_in(&self, value: &Value, budget: &mut Budget) -> Result<Vec<String>, Fault> {
        let mut found = Vec::new();
        each_text(value, Keys::Visit, budget, &mut |text| found.extend(self.0.get(text).cloned()))?;
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

pub(super) fn is_text(value: &Value) -> bool {
    matches!(value, Value::Text(_) | Value::Bytes(_))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keys {
    Visit,
    Skip,
}

fn each_text(value: &Value, keys: Keys, budget: &mut Budget, visit: &mut impl FnMut(&str)) -> Result<(), Fault> {
    budget.spend(1)?;
    match value {
        Value::Text(text) if text.is_empty() => {}
        Value::Text(_) | Value::Bytes(_) => {
            budget.spend_bytes(value.size())?;
            visit(&value.to_text());
        }
        Value::List(list) => list.iter().try_for_each(|item| each_text(item, keys, budget, visit))?,
        Value::Map(map) => {
            for (key, item) in map.iter() {
                if keys == Keys::Visit {
                    each_text(&key.as_str().into(), keys, budget, visit)?;
                }
                each_text(item, keys, budget, visit)?;
            }
        }
        _ => {}
    }
    Ok(())
}
