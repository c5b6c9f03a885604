//! `state`: values that belong to the rule. One shard runs all of a rule's executions, so a record is atomic enough.

use super::completion::Completion;
use super::scope::BranchScope;
use super::{Decided, Stall, Surroundings, Turn};
use crate::failure::Cause;
use crate::{CellWrite, SideEffect};
use stepmill_rule::limits::{OBJECT_BYTES, STATE_VALUE_BYTES};
use stepmill_rule::{StateAccess, Step, Value};

pub enum Cell {
    /// Not in memory. The execution asks for it through [`crate::Execution::take_wanted_cells`].
    Unknown,
    /// Null if it was never set, or has expired.
    Known(Value),
}

impl Turn<'_> {
    pub(super) fn access_state(&self, step: &Step, access: &StateAccess, around: &Surroundings<'_>) -> Decided {
        let scope = self.scope();
        let key = format!("state/{}", access.key.render_label(&scope, OBJECT_BYTES)?);
        let before = match ((around.cells)(&key), &access.default) {
            (Cell::Unknown, _) => return Err(Stall::NeedsCell(key)),
            (Cell::Known(Value::Null), Some(default)) => default.render(&scope)?,
            (Cell::Known(value), _) => value,
        };
        let result = |after: &Value| Completion::of(Value::map([("before", before.clone()), ("after", after.clone())]));
        let Some(set) = &access.set else { return self.complete(step, result(&before)) };
        let value = set.render(&BranchScope { extra: Some(("current", &before)), ..scope })?;
        if value.size() > STATE_VALUE_BYTES {
            return Err(
                Cause::limit(format!("a `state` value may take at most {} MiB", STATE_VALUE_BYTES >> 20)).into()
            );
        }
        let (completion, expires_us) = (result(&value), access.ttl.map(|ttl| self.after(ttl)));
        let write = CellWrite { rule: self.execution.key.clone(), key, value, expires_us };
        self.complete(step, Completion { side_effect: SideEffect::CellWrite(Box::new(write)), ..completion })
    }
}
