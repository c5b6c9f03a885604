//! Making records, applying them, and acting on those that have come back.

use super::journal::Effect;
use super::{Interruption, Send, ShardState};
use crate::metrics::METRICS;
use bytes::Bytes;
use stepmill_core::{Execution, ExecutionId, Transition};
use stepmill_ports::{Entry, MAX_MESSAGE_BYTES, Message, Topic};
use stepmill_rule::Value;
use stepmill_tables::timers::{Timer, TimerKey};
use stepmill_wire::{Avro, Body, Destination, Outcome, Record, Used};

/// Chunks outlive their row by this much, so that nobody who has read the row finds them gone.
const PURGE_DELAY_US: i64 = 3_600_000_000;

impl ShardState {
    /// The record is stamped with the last [`ShardState::tick`].
    pub(super) fn emit(&mut self, used: Used, body: Body) {
        let (epoch, sequence) = (self.journal.epoch, self.journal.sequence + 1);
        let mut record =
            Record { epoch, sequence, stamp: self.now_us.max(self.journal.stamp + 1), lane: 0, used, body };
        let mut value = self.journal.encode(&record);
        if let Body::Advanced { execution, transition } = &record.body
            && (value.len() > MAX_MESSAGE_BYTES || has_huge_outcome(transition))
        {
            let transition = transition.clone().too_large(MAX_MESSAGE_BYTES);
            record.body = Body::Advanced { execution: *execution, transition };
            value = self.journal.encode(&record);
        }
        let execution = if let Body::Advanced { execution, .. } = record.body { Some(execution) } else { None };
        self.checkpoints.count_bytes(value.len());
        let effect = self.apply(record);
        let key = execution.and_then(|id| self.residents.get_mut(&id)).map_or_else(Bytes::new, |resident| {
            resident.ahead += 1;
            resident.message_key.clone()
        });
        self.journal.push(Message { key, value }, execution, effect);
        METRICS.records.inc();
    }

    /// The same for a new record and a replayed one.
    pub(super) fn apply(&mut self, record: Record) -> Option<Effect> {
        self.journal.stamp = record.stamp;
        match record.used {
            Used::Nothing => {}
            Used::TriggerUsed { offset } => self.progress.triggers = offset + 1,
            Used::CommandUsed { offset } => self.progress.commands = offset + 1,
            Used::TimerUsed { due_us, execution } => {
                let key = TimerKey { due_us, execution };
                self.timers.use_up(key, self.progress.timer.replace(key));
            }
        }
        match record.body {
            Body::Claim | Body::Passed => None,
            Body::Advanced { execution, transition } => self.apply_transition(execution, transition, record.stamp),
            Body::Kept { execution, command } => {
                self.progress.kept.entry(execution).or_default().push(command);
                None
            }
            Body::Sent { topic, shard, key, value } => {
                let topic = if topic == Destination::Triggers { Topic::Triggers } else { Topic::DeadLetters };
                Some(Effect::Send(Box::new(Send { topic, shard, message: Message { key, value } })))
            }
            Body::Purged { execution, started_us } => {
                self.checkpoints.purges.push((execution, started_us));
                None
            }
        }
    }

    fn apply_transition(&mut self, id: ExecutionId, transition: Transition, stamp: i64) -> Option<Effect> {
        let (call, wake_us, is_end) = match &transition {
            Transition::Started(_) => {
                self.progress.kept.remove(&id);
                self.progress.newest_minted_us = self.progress.newest_minted_us.max(id.minted_at_us().unwrap_or(0));
                (None, None, false)
            }
            Transition::Attempted(attempted) => (Some(attempted.branch), None, false),
            Transition::Paused(paused) => (None, Some(paused.until_us), false),
            transition => (None, None, matches!(transition, Transition::Ended(_))),
        };
        // In replay, an execution with no row has ended and expired, and one whose row has this record skips it.
        let (resident, is_new) = self.residents.advance(id, transition, stamp)?;
        let execution = &resident.execution;
        if let Some(due_us) = wake_us {
            self.timers.file(TimerKey { due_us, execution: id }, Timer::Wake { weight: execution.weight() }, stamp);
        }
        if !is_end {
            return call.map(Effect::Call);
        }
        if execution.has_chunks() {
            let kept_us = i64::try_from(self.settings.retention.as_micros()).unwrap_or(i64::MAX);
            let due_us = (stamp + PURGE_DELAY_US).saturating_add(kept_us);
            self.timers.file(
                TimerKey { due_us, execution: id },
                Timer::Purge { started_us: execution.started_us },
                stamp,
            );
        }
        // A row is written only after its outcome has been acknowledged.
        is_new.then(|| {
            let message = Message { key: resident.message_key.clone(), value: outcome(execution) };
            Effect::Send(Box::new(Send { topic: Topic::Outcomes, shard: self.number, message }))
        })
    }

    pub fn read_back(&mut self, entries: Vec<Entry>) -> Result<(), Interruption> {
        for entry in entries {
            let Some(record) = self.journal.confirm(&entry)? else { continue };
            let sequence = self.journal.confirmed_sequence();
            self.checkpoints.confirm(sequence, self.journal.confirmed_end);
            match (record.effect, record.execution) {
                (Some(Effect::Send(send)), _) => self.outbox.push(sequence, *send),
                (Some(Effect::Call(branch)), Some(id)) => self.start_call(id, branch),
                _ => {}
            }
            if let Some(id) = record.execution {
                self.residents.confirm(id, self.settings.steps_ahead);
            }
        }
        Ok(())
    }
}

/// JSON's escapes can make a value six times its size.
fn has_huge_outcome(transition: &Transition) -> bool {
    const HEADROOM_BYTES: usize = 64 << 10;
    let Transition::Ended(ended) = transition else { return false };
    ended.output.size() > MAX_MESSAGE_BYTES / 8 && ended.output.to_json().len() > MAX_MESSAGE_BYTES - HEADROOM_BYTES
}

fn outcome(execution: &Execution) -> Bytes {
    let mut summary = execution.summary();
    if let Some(failure) = &mut summary.failure
        && failure.response.size() > MAX_MESSAGE_BYTES / 8
    {
        failure.response = Value::Null;
    }
    Outcome::from(summary).encode()
}
