use super::{Branch, BranchId, Execution, Kind, ROOT, Status};
use std::collections::BTreeSet;

/// An execution starts no further call while the inputs of those in flight add up to this.
const INPUT_BYTES: usize = 16 << 20;

/// An index of the branches, so that finding the next one does not cost a wide fan-out its width. It is not stored.
#[derive(Debug, Clone, Default)]
pub(crate) struct Agenda {
    pub ready: BTreeSet<BranchId>,
    pub sleeping: BTreeSet<(i64, BranchId)>,
    /// Would make a call, if the rule had a slot for it.
    pub blocked: BTreeSet<BranchId>,
    /// Would read a `state` value that is not in memory, and the keys that have not been asked for yet.
    pub reading: BTreeSet<BranchId>,
    pub wanted_cells: Vec<String>,
}

impl Agenda {
    pub fn remove(&mut self, id: BranchId, branch: &mut Branch) {
        self.ready.remove(&id);
        self.blocked.remove(&id);
        self.reading.remove(&id);
        if let Some(until_us) = branch.scheduled_us.take() {
            self.sleeping.remove(&(until_us, id));
        }
    }

    fn due(&self, now_us: i64) -> Option<BranchId> {
        self.sleeping.first().filter(|(until_us, _)| *until_us <= now_us).map(|(_, id)| *id)
    }

    pub fn next(&self, now_us: i64, may_call: bool) -> Option<BranchId> {
        let unblocked = self.blocked.first().filter(|_| may_call).copied();
        unblocked.or_else(|| self.due(now_us)).or_else(|| self.ready.first().copied())
    }
}

impl Execution {
    /// Puts a branch that has changed where it belongs.
    pub(crate) fn reschedule(&mut self, id: BranchId) {
        let Some(branch) = self.branches.get_mut(&id) else { return };
        let is_ready = match &branch.status {
            _ if branch.is_halted => id == ROOT && self.undoing.is_none(),
            Status::Ready => true,
            Status::AwaitingSignal { name, .. } => self.signals.contains_key(name),
            Status::Open(open) => match open.kind {
                Kind::Supervised { is_backing_off: true, .. } => branch.is_cancelled,
                Kind::Graph { .. } => true,
                _ => open.running.is_empty(),
            },
            _ => false,
        };
        self.agenda.remove(id, branch);
        if is_ready {
            self.agenda.ready.insert(id);
        }
        branch.scheduled_us = branch.wakes_at_us().filter(|_| !branch.is_halted);
        self.agenda.sleeping.extend(branch.scheduled_us.map(|until_us| (until_us, id)));
    }

    /// Readies an execution that was read or replayed. Its calls were a former owner's, and no answer will come.
    pub fn take_over(&mut self) {
        self.agenda = Agenda::default();
        for id in self.branches.keys().copied().collect::<Vec<_>>() {
            self.reschedule(id);
            if matches!(self.branches[&id].status, Status::Calling { is_parked: false, .. }) {
                self.agenda.ready.insert(id);
            }
        }
    }

    /// Whether there may be a step to take. Calls in flight do not count.
    pub fn has_work(&self, now_us: i64) -> bool {
        let can_step =
            || self.agenda.next(now_us, self.can_hold_another_input()).is_some() || !self.agenda.reading.is_empty();
        self.is_due_at_gate(now_us)
            || !self.state.has_ended() && !self.is_held_back() && (self.is_unarmed || can_step())
    }

    pub fn is_due(&self, now_us: i64) -> bool {
        !self.state.has_ended() && self.agenda.due(now_us).is_some()
    }

    pub fn wants_to_call(&self) -> bool {
        !self.state.has_ended() && !self.agenda.blocked.is_empty() && self.can_hold_another_input()
    }

    pub(crate) fn can_hold_another_input(&self) -> bool {
        self.counts.input_bytes < INPUT_BYTES
    }

    /// The keys of the `state` values that [`Execution::decide`] found unknown.
    pub fn take_wanted_cells(&mut self) -> Vec<String> {
        std::mem::take(&mut self.agenda.wanted_cells)
    }

    /// Some `state` values have been read.
    pub fn retry_reads(&mut self) {
        self.agenda.ready.append(&mut self.agenda.reading);
    }
}
