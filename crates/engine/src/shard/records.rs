//! Making records, applying them, and acting on those that have come back.

use super::effects::{Effect, has_huge_outcome};
use super::{Interruption, Send, ShardState};
use crate::metrics::METRICS;
use bytes::Bytes;
use stepmill_core::{ExecutionId, Transition};
use stepmill_ports::{Entry, MAX_MESSAGE_BYTES, Message, Topic};
use stepmill_tables::GRACE;
use stepmill_tables::timers::{Timer, TimerKey};
use stepmill_wire::{Body, Destination, Order, Record, Used};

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
        let effects = self.apply(record);
        let key = execution.map_or_else(Bytes::new, |id| self.track(id, sequence, &effects));
        self.journal.push(Message { key, value }, execution, effects);
        METRICS.records.inc();
    }

    /// What only the owner that made the record keeps about it. Gives the key for its message.
    fn track(&mut self, id: ExecutionId, sequence: i64, effects: &[Effect]) -> Bytes {
        for effect in effects {
            match effect {
                Effect::Call(branch) => self.take_slot(id, *branch, sequence),
                Effect::EndCall(branch) => self.end_call(id, *branch),
                Effect::Send(_) => {}
            }
        }
        let Some(resident) = self.residents.get_mut(&id) else { return Bytes::new() };
        resident.ahead += 1;
        let execution = &resident.execution;
        if execution.ended_us == Some(execution.stamp) {
            METRICS.ended.with_label_values(&[execution.state.as_str()]).inc();
            METRICS.duration.observe(execution.stamp.saturating_sub(execution.origin.time_us).max(0) as f64 / 1e6);
        }
        resident.message_key.clone()
    }

    /// The same for a new record and a replayed one.
    pub(super) fn apply(&mut self, record: Record) -> Vec<Effect> {
        let effects = self.change(record);
        let sends = effects.iter().filter_map(|effect| if let Effect::Send(send) = effect { Some(send) } else { None });
        self.checkpoints.count_bytes(sends.map(Send::weight).sum());
        effects
    }

    fn change(&mut self, record: Record) -> Vec<Effect> {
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
            Body::Claim | Body::Passed => {}
            Body::Advanced { execution, transition } => {
                return self.apply_transition(execution, transition, record.stamp);
            }
            Body::Kept { execution, command } => self.progress.kept.entry(execution).or_default().push(command),
            Body::Purged { execution, started_us } => self.checkpoints.purges.push((execution, started_us)),
            Body::Sent { topic, shard, key, value } => {
                let topic = match topic {
                    Destination::Triggers => Topic::Triggers,
                    Destination::Commands => Topic::Commands,
                    Destination::DeadLetters => return vec![Effect::Send(Send::DeadLetter(value))],
                };
                return vec![Effect::send(topic, shard, key, value)];
            }
            Body::Scheduled { rule, version, ticks_us, next_us } => {
                self.file_tick(&rule, next_us, record.stamp);
                return ticks_us
                    .into_iter()
                    .map(|tick_us| Effect::Send(Send::Tick(rule.clone(), version, tick_us)))
                    .collect();
            }
            Body::Broadcast { tenant, executions, signal } => {
                let command = |id| Effect::command(id, &tenant, Order::Signal(signal.clone()), self.shards);
                return executions.into_iter().map(command).collect();
            }
        }
        Vec::new()
    }

    fn apply_transition(&mut self, id: ExecutionId, transition: Transition, stamp: i64) -> Vec<Effect> {
        if matches!(transition, Transition::Started(_)) {
            self.progress.kept.remove(&id);
            self.progress.newest_minted_us = self.progress.newest_minted_us.max(id.minted_at_us().unwrap_or(0));
        }
        for write in transition.cell_writes() {
            self.cells.write(write, stamp);
        }
        let (timers, is_end) = (transition.timers().collect::<Vec<_>>(), matches!(transition, Transition::Ended(_)));
        // In replay, an execution with no row has ended and expired.
        let Some((resident, effects)) = self.residents.advance(id, transition, stamp) else { return Vec::new() };
        let execution = &resident.execution;
        for due_us in timers {
            self.timers.file(TimerKey { due_us, execution: id }, Timer::Wake { weight: execution.weight() }, stamp);
        }
        if is_end && execution.has_chunks() {
            let kept_us = i64::try_from(self.settings.retention.saturating_add(GRACE).as_micros()).unwrap_or(i64::MAX);
            let key = TimerKey { due_us: stamp.saturating_add(kept_us), execution: id };
            self.timers.file(key, Timer::Purge { started_us: execution.started_us }, stamp);
        }
        // A row that has this record already was written after the record's sends were acknowledged.
        let Some(effects) = effects else { return Vec::new() };
        let mut effects: Vec<_> =
            effects.into_iter().map(|effect| Effect::of(effect, execution, self.shards)).collect();
        if is_end {
            effects.extend(Effect::of_ending(execution, resident.message_key.clone(), self.shards));
        }
        effects
    }

    pub fn read_back(&mut self, entries: Vec<Entry>) -> Result<(), Interruption> {
        for entry in entries {
            let Some(record) = self.journal.confirm(&entry)? else { continue };
            let sequence = self.journal.confirmed_sequence();
            self.checkpoints.confirm(sequence, self.journal.confirmed_end);
            for effect in record.effects {
                match (effect, record.execution) {
                    (Effect::Send(send), _) => self.outbox.push(sequence, send),
                    (Effect::Call(_), Some(id)) => self.start_call(id, sequence),
                    _ => {}
                }
            }
            if let Some(id) = record.execution {
                self.residents.confirm(id, self.settings.steps_ahead);
            }
        }
        Ok(())
    }
}
