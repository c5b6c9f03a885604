use super::{BranchId, Execution, Status};
use std::collections::BTreeSet;

/// An index of the branches, so that finding the next one does not cost a wide fan-out its width. It is not stored.
#[derive(Debug, Clone, Default)]
pub(crate) struct Agenda {
    pub ready: BTreeSet<BranchId>,
    pub sleeping: BTreeSet<(i64, BranchId)>,
    /// Would make a call, if the rule had a slot for it.
    pub blocked: BTreeSet<BranchId>,
}

impl Agenda {
    pub fn remove(&mut self, id: BranchId, wakes_at_us: Option<i64>) {
        self.ready.remove(&id);
        self.blocked.remove(&id);
        if let Some(until_us) = wakes_at_us {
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
    /// Readies an execution that was read or replayed. Its calls were a former owner's, and no answer will come.
    pub fn take_over(&mut self) {
        self.agenda = Agenda::default();
        for (id, branch) in &self.branches {
            match &branch.status {
                Status::Ready | Status::Calling { .. } => _ = self.agenda.ready.insert(*id),
                Status::Forked(fork) if fork.join.is_complete() => _ = self.agenda.ready.insert(*id),
                Status::Sleeping { until_us } | Status::BackingOff { until_us, .. } => {
                    self.agenda.sleeping.insert((*until_us, *id));
                }
                Status::Forked(_) | Status::Failed => {}
            }
        }
    }

    /// Whether there is a step to take. Calls in flight do not count.
    pub fn has_work(&self, now_us: i64) -> bool {
        !self.state.has_ended() && (self.is_stopping() || self.agenda.next(now_us, true).is_some())
    }

    pub fn wants_to_call(&self) -> bool {
        !self.state.has_ended() && !self.agenda.blocked.is_empty()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.killed || self.failure.is_some()
    }
}
