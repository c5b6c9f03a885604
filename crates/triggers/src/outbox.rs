//! Gathers triggers and dead letters, and appends them a few MiB at a time, one batch to a shard.

use crate::matching::{self, Accepts, Verdict};
use crate::{Occurrence, RouteError, Router};
use bytes::Bytes;
use futures_util::future::{try_join, try_join_all};
use std::collections::BTreeMap;
use std::mem::take;
use stepmill_core::RuleKey;
use stepmill_definitions::RuleVersion;
use stepmill_ports::{Message, Shard, Topic};
use stepmill_wire::{Avro, DeadLetter, Trigger};

const BATCH_BYTES: usize = 4 << 20;

pub type ByShard = BTreeMap<Shard, Vec<Message>>;

pub struct Outbox<'a> {
    router: &'a Router,
    triggers: ByShard,
    letters: Vec<DeadLetter>,
    held_bytes: usize,
    appended: usize,
}

impl<'a> Outbox<'a> {
    pub fn new(router: &'a Router) -> Self {
        Self { router, triggers: ByShard::new(), letters: Vec::new(), held_bytes: 0, appended: 0 }
    }

    pub async fn offer(
        &mut self,
        rule: &RuleVersion,
        accepts: Accepts<'_>,
        occurrence: &Occurrence,
    ) -> Result<(), RouteError> {
        let (router, event_id) = (self.router, Some(occurrence.origin.id.as_str()));
        if rule.rule.enabled {
            match matching::judge(rule, accepts, occurrence, router.clock.now_us()) {
                Verdict::Matched(trigger) => self.push(&rule.key, &trigger),
                Verdict::Unmatched => router.note_unmatched(rule, event_id, accepts),
                Verdict::SetAside(letter) => {
                    self.held_bytes += letter.record.len();
                    self.letters.push(letter);
                }
            }
        } else {
            router.note_disabled(rule, event_id);
        }
        if self.held_bytes >= BATCH_BYTES {
            self.flush().await?;
        }
        // A large batch would otherwise keep the worker from its other tasks.
        tokio::task::coop::consume_budget().await;
        Ok(())
    }

    pub fn push(&mut self, key: &RuleKey, trigger: &Trigger) {
        let message = Message { key: Bytes::copy_from_slice(key.as_str().as_bytes()), value: trigger.encode() };
        self.held_bytes += message.value.len();
        self.appended += 1;
        self.triggers.entry(key.shard(self.router.log.shards())).or_default().push(message);
    }

    /// Gives the number of triggers, once all are durable.
    pub async fn finish(mut self) -> Result<usize, RouteError> {
        self.flush().await?;
        Ok(self.appended)
    }

    async fn flush(&mut self) -> Result<(), RouteError> {
        self.held_bytes = 0;
        let triggers = self.router.append(Topic::Triggers, take(&mut self.triggers));
        let letters = self.router.set_aside(take(&mut self.letters));
        self.router.within_deadline(try_join(triggers, letters)).await.map(drop)
    }
}

impl Router {
    pub(crate) async fn append(&self, topic: Topic, batches: ByShard) -> Result<(), RouteError> {
        try_join_all(batches.into_iter().map(|(shard, messages)| self.log.append(topic, shard, messages))).await?;
        Ok(())
    }
}
