//! Runs the steps of the executions in memory, a slice of each in turn.

use super::ShardState;
use crate::metrics::METRICS;
use std::panic::{AssertUnwindSafe, catch_unwind};
use stepmill_core::{ErrorKind, ExecutionId, Transition};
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

    /// `None` if the execution has to wait: for a record to come back, a slot, a call or a timer.
    pub(super) fn decide(&mut self, id: ExecutionId) -> Option<Transition> {
        let now_us = self.tick();
        let resident = self.residents.get_mut(&id).filter(|resident| resident.ahead <= self.settings.steps_ahead)?;
        let rule = resident.rule.as_deref()?;
        let may_call = self.slots.has_free(&rule.key, self.bounds.calls_per_rule);
        let transition = contain_panic(|| resident.execution.decide(&rule.rule, now_us, may_call));
        if transition.is_none() && !may_call && resident.execution.wants_to_call() && !resident.awaits_slot {
            resident.awaits_slot = true;
            self.slots.enqueue(&rule.key, id);
        }
        transition
    }

    pub(super) fn advance(&mut self, used: Used, id: ExecutionId, transition: Transition) {
        let attempt = if let Transition::Attempted(attempted) = &transition { Some(attempted.branch) } else { None };
        self.emit(used, Body::Advanced { execution: id, transition });
        let Some(resident) = self.residents.get(&id) else { return };
        let execution = &resident.execution;
        if execution.state.has_ended() {
            METRICS.ended.with_label_values(&[execution.state.as_str()]).inc();
            METRICS.duration.observe(execution.stamp.saturating_sub(execution.origin.time_us).max(0) as f64 / 1e6);
            self.abandon_calls(id);
        } else if let Some(branch) = attempt {
            self.take_slot(id, branch);
        }
    }
}

/// Deciding changes nothing that is stored, so a panic in it need cost only its own execution.
pub fn contain_panic(decide: impl FnOnce() -> Option<Transition>) -> Option<Transition> {
    catch_unwind(AssertUnwindSafe(decide))
        .unwrap_or_else(|_| Some(Transition::abort(ErrorKind::Internal, "the engine panicked: see its log".into())))
}
