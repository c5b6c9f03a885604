//! Takes triggers, in offset order. One batch is looked up while the one before it is admitted.

use super::staging::{Fate, Refusal, refuse_panic};
use super::{Admission, Request, ShardState, Staged};
use crate::metrics::METRICS;
use bytes::Bytes;
use std::collections::VecDeque;
use std::sync::Arc;
use stepmill_core::Start;
use stepmill_definitions::RuleVersion;
use stepmill_ports::{Entry, Topic};
use stepmill_wire::{Avro, Body, Command, DeadLetter, Destination, Used};

/// Finishing comes before starting, but a few start in every turn however many are running.
const MOST_A_TURN: usize = 256;
const FEWEST_A_TURN: usize = 16;
const READY_BYTES: usize = 1 << 20;
const DEAD_LETTER_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Triggers {
    is_preparing: bool,
    ready: VecDeque<Admission>,
    ready_bytes: usize,
    /// No execution with a later minted id has left memory.
    pub evicted_minted_us: i64,
    pub owned_since_us: i64,
}

impl Triggers {
    pub fn prepared(&mut self, admissions: Vec<Admission>) {
        self.is_preparing = false;
        self.ready_bytes += admissions.iter().map(|admission| admission.entry.value.len()).sum::<usize>();
        self.ready.extend(admissions);
    }
}

impl ShardState {
    pub fn wants_triggers(&self) -> bool {
        let Triggers { is_preparing, ready, ready_bytes, .. } = &self.triggers;
        !self.is_draining && !is_preparing && ready.len() < MOST_A_TURN && *ready_bytes < READY_BYTES && self.has_room()
    }

    pub fn stage_triggers(&mut self, entries: Vec<Entry>) {
        let stage = |entry| {
            Staged::new(entry, self.number, self.shards, self.triggers.evicted_minted_us, self.triggers.owned_since_us)
        };
        let staged: Vec<Staged> = entries.into_iter().map(stage).collect();
        for id in staged.iter().filter_map(Staged::id) {
            self.residents.stage(id);
        }
        for audience in staged.iter().filter_map(Staged::audience) {
            self.audiences.watch(audience.clone());
        }
        self.triggers.is_preparing = true;
        self.requests.push(Request::Prepare(staged));
    }

    pub(super) fn can_admit(&self) -> bool {
        !self.triggers.ready.is_empty() && self.may_record() && self.has_room()
    }

    pub(super) fn admit_triggers(&mut self) {
        for _ in 0..MOST_A_TURN.saturating_sub(self.residents.runnable()).max(FEWEST_A_TURN) {
            if !self.can_admit() {
                return;
            }
            let Some(Admission { entry, id, fate }) = self.triggers.ready.pop_front() else { return };
            self.triggers.ready_bytes -= entry.value.len();
            self.tick();
            let used = Used::TriggerUsed { offset: entry.offset };
            match if id.is_some_and(|id| self.residents.unstage(id)) { Fate::Repeat } else { fate } {
                Fate::Start(start, rule) => self.start(entry, *start, rule),
                Fate::Signal(broadcast) => self.broadcast(used, entry, *broadcast),
                Fate::RefusedChild(reply) => self.refuse_child(used, *reply),
                Fate::Ticks(body) => self.emit(used, *body),
                Fate::Repeat => {
                    METRICS.repeats.inc();
                    self.emit(used, Body::Passed);
                }
                Fate::Stray(key) => {
                    METRICS.strays.inc();
                    let (shard, key) = (key.shard(self.shards), Bytes::from(key.to_string()));
                    self.emit(used, Body::Sent { topic: Destination::Triggers, shard, key, value: entry.value });
                }
                Fate::Refusal(refusal) => self.set_aside(used, Topic::Triggers, entry, refusal),
            }
        }
    }

    fn start(&mut self, entry: Entry, start: Start, rule: Arc<RuleVersion>) {
        let (id, (signals, is_killed)) = (start.id, self.early_orders(&start, entry.offset));
        let used = Used::TriggerUsed { offset: entry.offset };
        match refuse_panic(&rule.key, || Ok(start.decide(&rule.rule, self.now_us, signals, is_killed))) {
            Ok(transition) => self.advance(used, id, transition),
            Err(refusal) => return self.set_aside(used, Topic::Triggers, entry, refusal),
        }
        self.give_rule(id, rule);
        self.residents.wake(id);
        METRICS.started.inc();
    }

    /// The parent waits, so it is told in place of `dead-letters`.
    fn refuse_child(&mut self, used: Used, reply: Command) {
        let shard = reply.execution.shard(self.shards);
        self.emit(used, Body::Sent { topic: Destination::Commands, shard, key: Bytes::new(), value: reply.encode() });
    }

    pub(super) fn set_aside(&mut self, used: Used, topic: Topic, entry: Entry, refusal: Refusal) {
        let Refusal { key, reason, message } = refusal;
        tracing::debug!(shard = self.number, offset = entry.offset, "dead letter from `{}`: {message}", topic.name());
        METRICS.dead_letters.with_label_values(&[reason]).inc();
        let letter = DeadLetter {
            tenant: key.as_ref().map(|key| key.tenant().into()),
            rule: key.as_ref().map(|key| key.rule().into()),
            reason: reason.into(),
            message: message.chars().take(4096).collect(),
            topic: Some(topic.name().into()),
            partition: Some(self.number as i32),
            offset: Some(entry.offset),
            time_us: self.now_us,
            record: entry.value.slice(..entry.value.len().min(DEAD_LETTER_BYTES)),
        };
        let key = key.map_or_else(Bytes::new, |key| key.to_string().into());
        self.emit(
            used,
            Body::Sent { topic: Destination::DeadLetters, shard: self.number, key, value: letter.encode() },
        );
    }
}
