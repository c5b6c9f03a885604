//! The one fork-and-join that `parallel` and `for_each` share.

use crate::execution::{Branch, Fork, ForkKind, Locals, Parent, Status};
use crate::{BranchId, BranchJoin, Execution, Forked, Join, JoinState, Next, Spread};
use std::collections::BTreeMap;

impl Execution {
    pub(super) fn fork(&mut self, Forked { branch, spread }: Forked) {
        let (expected, firsts, kind) = match spread {
            Spread::Branches(branches) => {
                let kind = ForkKind::Branches { merged: Locals::default(), writers: BTreeMap::new(), conflict: None };
                (branches.firsts.len(), branches.firsts, kind)
            }
            Spread::Passes(passes) => {
                let (expected, first) = (passes.items.as_list().map_or(0, <[_]>::len), passes.first);
                self.counts.item_bytes += passes.items.size();
                let (items, concurrency) = (self.counts.hold(passes.items), passes.concurrency);
                let kind = ForkKind::Passes { items, first, concurrency, outputs: BTreeMap::new() };
                (expected, vec![first; expected.min(concurrency as usize)], kind)
            }
        };
        let (fork, expected) = (self.counts.forks, expected as u32);
        let join = Join { fork, expected, arrived: Default::default(), state: JoinState::Open };
        self.counts.forks += 1;
        self.set_status(branch, Status::Forked(Box::new(Fork { join, started: 0, running: 0, kind })));
        for first in firsts {
            self.start_branch(branch, first);
        }
        if expected == 0 {
            self.agenda.ready.insert(branch);
        }
    }

    fn start_branch(&mut self, parent: BranchId, first: Next) {
        let fork = self.branch_mut(parent).fork_mut().expect("only a fork starts branches");
        let index = fork.started;
        fork.started += 1;
        fork.running += 1;
        let id = self.counts.branches;
        self.counts.branches += 1;
        self.branches.insert(id, Branch::new(Some(Parent { branch: parent, index }), first));
        self.agenda.ready.insert(id);
    }

    pub(super) fn arrive(&mut self, BranchJoin { branch, last, output }: BranchJoin) {
        if let Some(step) = last {
            self.end_step(step);
        }
        self.agenda.remove(branch, None);
        let Branch { parent, locals, .. } = self.branches.remove(&branch).expect("a branch arrives once");
        let Parent { branch: parent, index } = parent.expect("the root has no join");
        let fork = self.branches.get_mut(&parent).and_then(Branch::fork_mut).expect("a parent waits in its fork");
        fork.join.arrived.insert(index..index + 1);
        fork.running -= 1;
        let next_pass = match &mut fork.kind {
            ForkKind::Branches { merged, writers, conflict } => {
                for name in locals.vars.keys() {
                    if let Some(other) = writers.insert(name.clone(), index) {
                        conflict.get_or_insert((name.clone(), other.min(index), other.max(index)));
                    }
                }
                self.counts.put_all(&mut merged.vars, locals.vars);
                self.counts.put_all(&mut merged.outputs, locals.outputs);
                None
            }
            ForkKind::Passes { first, outputs, .. } => {
                self.counts.state_bytes -= locals.size();
                if !output.is_null() {
                    self.counts.keep(outputs, index, output);
                }
                (fork.started < fork.join.expected).then_some(*first)
            }
        };
        match next_pass {
            Some(first) => self.start_branch(parent, first),
            None if fork.join.is_complete() => _ = self.agenda.ready.insert(parent),
            None => {}
        }
    }

    /// The forking branch goes on, with what its branches wrote.
    pub(super) fn fire_join(&mut self, branch: BranchId, fork: Fork) {
        self.counts.state_bytes -= fork.output_bytes();
        match fork.kind {
            ForkKind::Branches { merged, .. } => {
                let owner = self.var_owner(branch);
                let vars = &mut self.branches.get_mut(&owner).expect("an ancestor exists").locals.vars;
                self.counts.put_all(vars, merged.vars);
                let outputs = &mut self.branches.get_mut(&branch).expect("it has just joined").locals.outputs;
                self.counts.put_all(outputs, merged.outputs);
            }
            ForkKind::Passes { items, .. } => self.counts.item_bytes -= items.size(),
        }
        self.closed_joins.push(Join { state: JoinState::Fired, ..fork.join });
    }
}
