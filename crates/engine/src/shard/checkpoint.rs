//! Writes the store behind the log: capture what changed, wait until those records count and their sends are
//! acknowledged, write the rows, write the checkpoint, and only then let go of memory.

use super::residents::{Listed, Resident};
use super::{Request, ShardState};
use std::time::Duration;
use stepmill_core::ExecutionId;
use stepmill_ports::{Offset, Topic};
use stepmill_tables::Batch;
use stepmill_tables::checkpoints::Checkpoint;
use stepmill_wire::{Body, Used};

/// Between captures. A longer pause makes larger batches, and reads that lag more.
const PAUSE_US: i64 = 200_000;
/// After the first change, so that a short execution on a quiet shard is written once, ended.
const SETTLE_US: i64 = 20_000;
/// A busy execution is listed as live once it is this old.
const LISTING_AGE_US: i64 = 300_000;

#[derive(Default)]
pub struct Checkpoints {
    phase: Phase,
    /// The sequence number of the last record captured, and when that was, by the machine's clock.
    captured: i64,
    captured_at_us: i64,
    changed_at_us: Option<i64>,
    /// Of the records since the last capture, and of those in it until it is written.
    fresh_bytes: usize,
    captured_bytes: usize,
    pub purges: Vec<(ExecutionId, i64)>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    /// `steps` is known once the last record has come back.
    Waiting {
        capture: Box<(Batch, Checkpoint)>,
        steps: Option<Offset>,
    },
    Writing,
}

impl Checkpoints {
    pub fn after(sequence: i64) -> Self {
        Self { captured: sequence, ..Self::default() }
    }

    pub fn count_bytes(&mut self, bytes: usize) {
        self.fresh_bytes += bytes;
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.fresh_bytes + self.captured_bytes
    }

    pub fn confirm(&mut self, sequence: i64, end: Offset) {
        if let Phase::Waiting { steps, .. } = &mut self.phase
            && sequence == self.captured
        {
            *steps = Some(end);
        }
    }

    pub fn covers(&self, sequence: i64) -> bool {
        matches!(self.phase, Phase::Idle) && self.captured == sequence
    }
}

impl ShardState {
    pub(super) fn time_to_capture(&self) -> Option<Duration> {
        let checkpoints = &self.checkpoints;
        let changed_at_us = checkpoints.changed_at_us.filter(|_| matches!(checkpoints.phase, Phase::Idle))?;
        let is_pressed =
            self.is_crowded() && checkpoints.fresh_bytes > self.bounds.room_bytes / 64 || !self.may_record();
        let pause_us = if is_pressed { 0 } else { PAUSE_US };
        let due_us = (checkpoints.captured_at_us + pause_us).max(changed_at_us + SETTLE_US.min(pause_us));
        let left_us = due_us - self.clock.now_us();
        // More than a pause is left only if the machine's clock has been set back.
        let waits = (0..=PAUSE_US).contains(&left_us) && !self.is_draining;
        Some(Duration::from_micros(if waits { left_us as u64 } else { 0 }))
    }

    pub(super) fn advance_checkpoint(&mut self) {
        // An execution can stop being busy without a record, and then no checkpoint would come to evict it.
        if self.checkpoints.covers(self.journal.sequence) && !self.has_room() {
            self.evict();
            self.residents.wake_the_due(self.journal.stamp);
        }
        if self.checkpoints.captured < self.journal.sequence && self.checkpoints.changed_at_us.is_none() {
            self.checkpoints.changed_at_us = Some(self.clock.now_us());
        }
        if self.time_to_capture() == Some(Duration::ZERO) {
            self.capture();
        }
        let checkpoints = &mut self.checkpoints;
        if let Phase::Waiting { steps: Some(steps), .. } = checkpoints.phase
            && self.outbox.has_sent_through(checkpoints.captured)
            && let Phase::Waiting { capture, .. } = std::mem::replace(&mut checkpoints.phase, Phase::Writing)
        {
            let (batch, checkpoint) = (capture.0, Checkpoint { steps, ..capture.1 });
            let (triggers, commands) = (checkpoint.progress.triggers, checkpoint.progress.commands);
            let released = [(Topic::Steps, steps), (Topic::Triggers, triggers), (Topic::Commands, commands)];
            self.requests.push(Request::Write { phases: batch.into_phases(&checkpoint), released });
        }
    }

    fn capture(&mut self) {
        self.forget_kept_commands();
        let (epoch, sequence, stamp) = (self.journal.epoch, self.journal.sequence, self.journal.stamp);
        let mut batch = Batch::new(self.number, self.shards, stamp, self.settings.retention);
        let busy = self.capture_executions(&mut batch, stamp);
        self.timers.capture(&mut batch);
        self.cells.capture(&mut batch);
        let checkpoints = &mut self.checkpoints;
        for (id, started_us) in checkpoints.purges.drain(..) {
            batch.purge_chunks(id, started_us);
        }
        let checkpoint = Checkpoint { stamp, epoch, sequence, steps: 0, progress: self.progress.clone(), busy };
        let steps = (self.journal.confirmed_sequence() == sequence).then_some(self.journal.confirmed_end);
        checkpoints.phase = Phase::Waiting { capture: Box::new((batch, checkpoint)), steps };
        (checkpoints.captured, checkpoints.captured_at_us) = (sequence, self.clock.now_us());
        (checkpoints.captured_bytes, checkpoints.changed_at_us) = (std::mem::take(&mut checkpoints.fresh_bytes), None);
    }

    /// Gives those that are busy.
    fn capture_executions(&mut self, batch: &mut Batch, stamp: i64) -> Vec<ExecutionId> {
        let (mut busy, mut live, mut ended) = (Vec::new(), Vec::new(), Vec::new());
        for resident in self.residents.iter_mut() {
            let is_busy = resident.is_busy(stamp);
            let Resident { execution, is_dirty, listed, .. } = resident;
            let was_dirty = std::mem::take(is_dirty);
            if was_dirty {
                batch.put_execution(execution);
            }
            if is_busy {
                busy.push(execution.id);
            }
            if execution.state.has_ended() {
                if was_dirty && *listed != Listed::No {
                    batch.unlist_live(execution);
                }
                ended.extend(was_dirty.then_some(&*execution));
            } else if *listed != Listed::Yes && (!is_busy || execution.started_us + LISTING_AGE_US < stamp) {
                *listed = Listed::Yes;
                live.push(&*execution);
            }
        }
        batch.list_live(live);
        batch.list_ended(ended);
        busy
    }

    /// Only while no capture is unwritten.
    fn evict(&mut self) {
        self.residents.evict(self.journal.stamp, |execution| {
            let minted_us = &mut self.triggers.evicted_minted_us;
            *minted_us = execution.id.minted_at_us().unwrap_or(0).max(*minted_us);
            self.audiences.note_eviction(execution);
        });
        self.cells.evict();
    }

    pub(super) fn finish_checkpoint(&mut self) {
        (self.checkpoints.phase, self.checkpoints.captured_bytes) = (Phase::Idle, 0);
        self.evict();
        self.timers.forget_far_ones(self.bounds.timers);
        // A slow call makes no record, and a capture needs one.
        if self.checkpoints.covers(self.journal.sequence)
            && !self.is_draining
            && self.residents.iter().any(Resident::is_unlisted)
        {
            self.tick();
            self.emit(Used::Nothing, Body::Passed);
        }
    }
}
