//! Branches start and arrive. `parallel`, `race`, `for_each` and `graph` share one fork and join.

use crate::execution::{Branch, Kind, Locals, Node, Open, Place, Status};
use crate::{BranchId, BranchJoin, Entered, Execution, Exit, Forked, Join, JoinState, Next, Role, Spread};
use std::collections::BTreeMap;
use stepmill_rule::Link;

impl Execution {
    pub(super) fn open_mut(&mut self, id: BranchId) -> &mut Open {
        self.branch_mut(id).open_mut().expect("a branch with branches of its own is open")
    }

    pub(super) fn fork(&mut self, Forked { branch, spread }: Forked) {
        let (expected, firsts, kind) = match spread {
            Spread::Branches { firsts } => {
                (firsts.len(), firsts, Kind::Parallel { writers: BTreeMap::new(), conflict: None })
            }
            Spread::Racers { firsts } => (firsts.len(), firsts, Kind::Race { winner: None }),
            Spread::Nodes { count } => (count as usize, Vec::new(), Kind::Graph { nodes: BTreeMap::new() }),
            Spread::Passes { items, first, concurrency } => {
                let expected = items.as_list().map_or(0, <[_]>::len);
                self.counts.item_bytes += items.size();
                let kind =
                    Kind::Passes { items: self.counts.hold(items), first, concurrency, outputs: BTreeMap::new() };
                (expected, vec![first; expected.min(concurrency as usize)], kind)
            }
        };
        let (fork, expected) = (self.counts.forks, expected as u32);
        let join = Join { fork, expected, arrived: Default::default(), state: JoinState::Open };
        self.counts.forks += 1;
        self.set_status(branch, Status::Open(Box::new(Open::new(kind, Some(join)))));
        for first in firsts {
            self.start_next(branch, first);
        }
        self.reschedule(branch);
    }

    fn start_next(&mut self, parent: BranchId, first: Next) {
        let open = self.open_mut(parent);
        let role = match open.kind {
            Kind::Passes { concurrency: 1, .. } => Role::SequentialPass,
            Kind::Passes { .. } => Role::ConcurrentPass,
            _ => Role::Branch,
        };
        let index = open.started;
        self.start_branch(Place { parent, role, index }, first);
    }

    pub(super) fn start_branch(&mut self, place: Place, first: Next) -> BranchId {
        let id = self.counts.branches;
        self.counts.branches += 1;
        if place.role != Role::Undo {
            let open = self.open_mut(place.parent);
            open.started += 1;
            open.running.insert(id);
        }
        self.branches.insert(id, Branch::new(Some(place), first));
        self.agenda.ready.insert(id);
        id
    }

    pub(super) fn enter(&mut self, Entered { branch, role, index, first, until_us }: Entered) {
        if self.branches[&branch].open().is_none() {
            let kind = if role == Role::Try { Kind::Try { stage: role, error: None } } else { Kind::While };
            self.set_status(branch, Status::Open(Box::new(Open::new(kind, None))));
        }
        if role == Role::Catch {
            self.drop_halted(branch);
        }
        let open = self.branches.get_mut(&branch).and_then(Branch::open_mut).expect("it has just been opened");
        match (role, &mut open.kind) {
            (Role::Attempt, kind) => {
                *kind = Kind::Supervised { attempt: index, until_us, is_backing_off: false, was_cut: false }
            }
            (Role::Round, _) => self.counts.state_bytes -= std::mem::take(&mut open.merged).size(),
            (_, Kind::Graph { nodes }) => _ = nodes.insert(index, Node::Running),
            (_, Kind::Try { stage, error }) => {
                *stage = role;
                if let Some(Exit::Failure(failure)) = open.leaving.take_if(|_| role == Role::Catch) {
                    *error = Some(failure);
                }
            }
            (role, kind) => unreachable!("{role:?} in {kind:?}"),
        }
        self.start_branch(Place { parent: branch, role, index }, first);
        self.reschedule(branch);
    }

    pub(super) fn arrive(&mut self, BranchJoin { branch, last, output, skipped }: BranchJoin) {
        if let Some(step) = last {
            self.end_step(step);
        }
        let mut arrived = self.branches.remove(&branch).expect("a branch arrives once");
        self.agenda.remove(branch, &mut arrived);
        let Branch { place, locals, at, .. } = arrived;
        let Place { parent, role, index } = place.expect("the root has no join");
        if role == Role::Undo {
            self.counts.state_bytes -= locals.size();
            return self.end_undo();
        }
        let open = self.branches.get_mut(&parent).and_then(Branch::open_mut).expect("a parent waits in its step");
        open.running.remove(&branch);
        if let Some(join) = &mut open.join {
            join.arrived.insert(index..index + 1);
        }
        let (mut next_pass, mut is_won) = (None, false);
        match &mut open.kind {
            Kind::Parallel { writers, conflict } => {
                for name in locals.vars.keys() {
                    if let Some(other) = writers.insert(name.clone(), index) {
                        conflict.get_or_insert((name.clone(), other.min(index), other.max(index)));
                    }
                }
                self.counts.merge(&mut open.merged, locals);
            }
            Kind::Race { winner } if at.0 == Link::End => (*winner, open.merged, is_won) = (Some(index), locals, true),
            Kind::While => open.merged = locals,
            Kind::Graph { nodes } if !skipped => _ = nodes.insert(index, Node::Done(locals)),
            kind => {
                self.counts.state_bytes -= locals.size();
                match kind {
                    Kind::Passes { first, outputs, .. } => {
                        if !output.is_null() {
                            self.counts.keep(outputs, index, output);
                        }
                        next_pass = open.join.as_ref().filter(|join| open.started < join.expected).map(|_| *first);
                    }
                    Kind::Graph { nodes } => _ = nodes.insert(index, Node::Skipped),
                    Kind::Supervised { until_us, was_cut, .. } => (*until_us, *was_cut) = (None, at.0 == Link::Cut),
                    _ => {}
                }
            }
        }
        match next_pass {
            Some(first) => self.start_next(parent, first),
            None if is_won => self.cancel_running(parent),
            None => self.reschedule(parent),
        }
    }

    /// The step has completed. Gives what it hands to the enclosing scope.
    pub(super) fn close(&mut self, open: Open) -> Locals {
        self.give_up(open, JoinState::Fired)
    }

    fn give_up(&mut self, open: Open, state: JoinState) -> Locals {
        self.counts.state_bytes -= open.output_bytes();
        let Open { kind, join, running, halted, mut merged, .. } = open;
        // A `while` hands on the outputs of its last round, also if that ended by `break`.
        if let (Kind::While, Some(round)) = (&kind, halted.first()) {
            merged = std::mem::take(&mut self.branch_mut(*round).locals);
        }
        for child in running.into_iter().chain(halted) {
            self.drop_branch(child);
        }
        match kind {
            Kind::Passes { items, .. } => self.counts.item_bytes -= items.size(),
            // A node comes after its ancestors, so its writes win.
            Kind::Graph { nodes } => {
                for node in nodes.into_values() {
                    if let Node::Done(locals) = node {
                        self.counts.merge(&mut merged, locals);
                    }
                }
            }
            _ => {}
        }
        self.closed_joins.extend(join.map(|join| Join { state, ..join }));
        merged
    }

    pub(super) fn drop_halted(&mut self, id: BranchId) {
        for child in std::mem::take(&mut self.open_mut(id).halted) {
            self.drop_branch(child);
        }
    }

    /// Forgets a halted branch, with all that it wrote and all inside it.
    pub(super) fn drop_branch(&mut self, id: BranchId) {
        let Some(branch) = self.branches.remove(&id) else { return };
        self.counts.state_bytes -= branch.locals.size();
        if let Status::Open(open) = branch.status {
            self.counts.state_bytes -= self.give_up(*open, JoinState::Cancelled).size();
        }
    }
}
