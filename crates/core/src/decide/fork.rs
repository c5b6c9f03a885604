//! `parallel`, `race` and `for_each`: the fork, and the join.

use super::completion::Completion;
use super::{Decided, Turn};
use crate::execution::{Kind, Open};
use crate::failure::Cause;
use crate::{ErrorKind, Forked, Next, Spread, Transition};
use stepmill_rule::limits::{EXECUTION_STEPS, LOOP_ITEMS};
use stepmill_rule::{ForEach, Name, ParallelBranch, Step, StepKind, Value};

/// Nested loops multiply, so these bound the whole execution where [`LOOP_ITEMS`] bounds one loop.
const LIVE_BRANCHES: usize = LOOP_ITEMS + 1000;
const ITEM_BYTES: usize = 32 << 20;

impl Turn<'_> {
    pub(super) fn fork_branches(&self, branches: &[ParallelBranch], spread: fn(Vec<Next>) -> Spread) -> Decided {
        self.fork(spread(branches.iter().map(|branch| Next(branch.first)).collect()), branches.len())
    }

    pub(super) fn fork_passes(&self, for_each: &ForEach) -> Decided {
        let items = for_each.items.render(&self.scope())?;
        let Some(count) = items.as_list().map(<[_]>::len) else {
            return Err(Cause::expression(format!("`in` must be a list, not {}", items.type_name())).into());
        };
        if count > LOOP_ITEMS {
            return Err(
                Cause::limit(format!("a loop may have at most {LOOP_ITEMS} items, and this one has {count}")).into()
            );
        }
        if self.execution.counts.item_bytes + items.size() > ITEM_BYTES {
            return Err(
                Cause::limit(format!("the lists of all open loops may take at most {} MiB", ITEM_BYTES >> 20)).into()
            );
        }
        let concurrency = for_each.concurrency.get();
        self.fork(Spread::Passes { items, first: Next(for_each.first), concurrency }, count.min(concurrency as usize))
    }

    pub(super) fn fork(&self, spread: Spread, starting: usize) -> Decided {
        self.check_branches(starting)?;
        Ok(Transition::Forked(Forked { branch: self.id, spread }))
    }

    pub(super) fn check_branches(&self, starting: usize) -> Result<(), Cause> {
        if self.execution.branches.len() + starting > LIVE_BRANCHES {
            return Err(Cause::limit(format!("an execution may run at most {LOOP_ITEMS} branches at once")));
        }
        // A pass with no steps would otherwise be free.
        if self.execution.counts.branches as usize > 2 * EXECUTION_STEPS {
            return Err(Cause::limit(format!("an execution may start at most {} branches", 2 * EXECUTION_STEPS)));
        }
        Ok(())
    }

    /// Every branch has arrived, lost the race, or been left by a `break`.
    pub(super) fn join(&self, step: &Step, open: &Open) -> Decided {
        let result = match (&open.kind, &step.kind) {
            (Kind::Parallel { conflict: Some((name, one, other)), .. }, StepKind::Parallel(branches)) => {
                return Err(
                    conflict("branches", &branches[*one as usize].name, &branches[*other as usize].name, name).into()
                );
            }
            (Kind::Race { winner }, StepKind::Race(branches)) => {
                let winner = winner.map_or(Value::Null, |index| branches[index as usize].name.as_str().into());
                Value::map([("winner", winner)])
            }
            (Kind::Passes { outputs, .. }, _) => {
                let mut list = vec![Value::Null; open.join.as_ref().map_or(0, |join| join.arrivals()) as usize];
                for (index, output) in outputs {
                    list[*index as usize] = output.value.clone();
                }
                list.into()
            }
            _ => Value::Null,
        };
        self.complete(step, Completion { freed_bytes: open.output_bytes(), ..Completion::of(result) })
    }
}

pub(super) fn conflict(writers: &str, one: &Name, other: &Name, var: &Name) -> Cause {
    Cause::new(ErrorKind::Conflict, format!("the {writers} `{one}` and `{other}` both wrote vars.{var}"))
}
