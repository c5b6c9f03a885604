//! Runs the steps of the executions in memory, a slice of each in turn.

use super::ShardState;
use std::panic::{AssertUnwindSafe, catch_unwind};
use stepmill_core::{ErrorKind, ExecutionId, Surroundings, Transition};
use stepmill_wire::{Body, Used};

/// A turn ends at either bound, so that records leave for the log and inputs are read however long the work is.
const TURN_RECORDS: i64 = 4096;
const TURN_US: i64 = 5000;
const SLICE_RECORDS: usize = 64;

impl ShardState {
    pub(super) fn can_run(&self) -> bool {
        self.residents.runnable() > 0 && self.may_record()
    }

    pub(super) fn run_steps(&mut self) {
        let (last_sequence, deadline_us) = (self.journal.sequence + TURN_RECORDS, self.tick() + TURN_US);
        let has_time = |shard: &Self| shard.journal.sequence < last_sequence && shard.now_us < deadline_us;
        while has_time(self)
            && self.may_record()
            && let Some(id) = self.residents.next_runnable()
        {
            let mut slice = 1..SLICE_RECORDS;
            while let Some(transition) = self.decide(id) {
                self.advance(Used::Nothing, id, transition);
                if slice.next().is_none() || !has_time(self) || !self.may_record() {
                    self.residents.wake(id);
                    break;
                }
            }
        }
    }

    /// `None` if the execution has to wait: for a record to come back, a slot, a read, an input or a timer.
    pub(super) fn decide(&mut self, id: ExecutionId) -> Option<Transition> {
        let now_us = self.tick();
        let resident = self.residents.get_mut(&id).filter(|resident| resident.ahead <= self.settings.steps_ahead)?;
        let rule = resident.rule.as_deref()?;
        let may_call = self.slots.has_free(&rule.key, self.bounds.calls_per_rule);
        let around = Surroundings { now_us, may_call, cells: &|key| self.cells.get(&rule.key, key, now_us) };
        let transition = contain_panic(|| resident.execution.decide(&rule.rule, &around));
        for key in resident.execution.take_wanted_cells() {
            self.cells.want(&rule.key, key, id);
        }
        if transition.is_none() && !may_call && resident.execution.wants_to_call() {
            self.slots.enqueue(&resident.execution);
        }
        transition
    }

    pub(super) fn advance(&mut self, used: Used, id: ExecutionId, transition: Transition) {
        self.emit(used, Body::Advanced { execution: id, transition });
    }

    /// For an input that may turn out to change nothing. It is used up either way.
    pub(super) fn advance_or_pass(&mut self, used: Used, id: ExecutionId, transition: Option<Transition>) {
        match transition {
            Some(transition) => self.advance(used, id, transition),
            None => self.emit(used, Body::Passed),
        }
        self.residents.wake(id);
    }
}

/// Deciding changes nothing that is stored, so a panic in it need cost only its own execution.
pub fn contain_panic(decide: impl FnOnce() -> Option<Transition>) -> Option<Transition> {
    catch_unwind(AssertUnwindSafe(decide))
        .unwrap_or_else(|_| Some(Transition::abort(ErrorKind::Internal, "the engine panicked: see its log".into())))
}
