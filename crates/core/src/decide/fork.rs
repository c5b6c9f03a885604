//! Forking, arriving and joining.

use super::Turn;
use crate::execution::{Fork, ForkKind};
use crate::failure::Cause;
use crate::{BranchJoin, Branches, ErrorKind, Forked, Next, NextStep, Passes, Spread, Transition};
use stepmill_rule::limits::{EXECUTION_STEPS, LOOP_ITEMS};
use stepmill_rule::{ForEach, Link, ParallelBranch, Step, StepKind, Template, Value};

/// Nested loops multiply, so these bound the whole execution where [`LOOP_ITEMS`] bounds one loop.
const LIVE_BRANCHES: usize = LOOP_ITEMS + 1000;
const ITEM_BYTES: usize = 32 << 20;

impl<'a> Turn<'a> {
    pub(super) fn fork_branches(&self, branches: &[ParallelBranch]) -> Result<Transition, Cause> {
        let firsts = branches.iter().map(|branch| Next(branch.first)).collect();
        self.fork(Spread::Branches(Branches { firsts }), branches.len())
    }

    pub(super) fn fork_passes(&self, for_each: &ForEach) -> Result<Transition, Cause> {
        let items = for_each.items.render(&self.scope())?;
        let Some(count) = items.as_list().map(<[_]>::len) else {
            return Err(Cause::new(ErrorKind::Expression, format!("`in` must be a list, not {}", items.type_name())));
        };
        if count > LOOP_ITEMS {
            return Err(limit(format!("a loop may have at most {LOOP_ITEMS} items, and this one has {count}")));
        }
        if self.execution.counts.item_bytes + items.size() > ITEM_BYTES {
            return Err(limit(format!("the lists of all open loops may take at most {} MiB", ITEM_BYTES >> 20)));
        }
        let concurrency = for_each.concurrency.get();
        let passes = Passes { items, first: Next(for_each.first), concurrency };
        self.fork(Spread::Passes(passes), count.min(concurrency as usize))
    }

    fn fork(&self, spread: Spread, starting: usize) -> Result<Transition, Cause> {
        if self.execution.branches.len() + starting > LIVE_BRANCHES {
            return Err(limit(format!("an execution may run at most {LOOP_ITEMS} branches at once")));
        }
        // A pass with no steps would otherwise be free.
        if self.execution.counts.branches as usize > 2 * EXECUTION_STEPS {
            return Err(limit(format!("an execution may start at most {} branches", 2 * EXECUTION_STEPS)));
        }
        Ok(Transition::Forked(Forked { branch: self.id, spread }))
    }

    pub(super) fn forking_step(&self) -> Option<&'a Step> {
        self.execution.turn(self.rule, self.branch.parent?.branch, self.now_us).step()
    }

    /// What a pass that ends by this link gives to its loop.
    fn pass_output(&self, end: Link) -> Option<&'a Template> {
        match &self.forking_step()?.kind {
            StepKind::ForEach(for_each) if end == Link::End => for_each.output.as_ref(),
            _ => None,
        }
    }

    /// A branch's last step is also its arrival, unless an `output` has to see that step's writes first.
    pub(super) fn advance(&self, step: NextStep) -> Transition {
        let is_last = self.branch.parent.is_some() && !matches!(step.next.0, Link::Step(_));
        if is_last && self.pass_output(step.next.0).is_none() {
            Transition::BranchJoin(BranchJoin { branch: self.id, last: Some(step), output: Value::Null })
        } else {
            Transition::NextStep(step)
        }
    }

    pub(super) fn end_branch(&self) -> Result<Transition, Cause> {
        let output =
            self.pass_output(self.branch.at.0).map_or(Ok(Value::Null), |output| output.render(&self.scope()))?;
        if !output.is_null() {
            self.check_state(output.size(), self.branch.locals.size())?;
        }
        Ok(Transition::BranchJoin(BranchJoin { branch: self.id, last: None, output }))
    }

    pub(super) fn join(&self, step: &Step, fork: &Fork) -> Result<Transition, Cause> {
        let result = match (&fork.kind, &step.kind) {
            (ForkKind::Branches { conflict: Some((name, one, other)), .. }, StepKind::Parallel(branches)) => {
                let (one, other) = (&branches[*one as usize].name, &branches[*other as usize].name);
                let message = format!("the branches `{one}` and `{other}` both wrote vars.{name}");
                return Err(Cause::new(ErrorKind::Conflict, message));
            }
            (ForkKind::Branches { .. }, _) => Value::Null,
            (ForkKind::Passes { outputs, .. }, _) => {
                let mut list = vec![Value::Null; fork.join.expected as usize];
                for (index, output) in outputs {
                    list[*index as usize] = output.value.clone();
                }
                list.into()
            }
        };
        if result.depth() > stepmill_rule::limits::VALUE_DEPTH {
            return Err(limit(format!("a value may be nested at most {} deep", stepmill_rule::limits::VALUE_DEPTH)));
        }
        self.complete(step, result, step.next)
    }
}

fn limit(message: String) -> Cause {
    Cause::new(ErrorKind::Limit, message)
}
