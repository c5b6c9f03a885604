//! Each rule's latest triggers that started nothing, for whoever asks why.
//!
//! A process gathers them in memory, and twice a second merges them into one row for each rule. Some are lost: in a
//! flood, in a crash, and when two processes write a row at once.

use crate::matching::{self, Accepts};
use crate::{RouteError, Router, shorten};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::RuleKey;
use stepmill_definitions::RuleVersion;
use stepmill_ports::{Clock, Key, Store, Table};
use stepmill_tables::{TableError, codec};

const WRITE_PAUSE: Duration = Duration::from_millis(500);

/// Counted for each reason, so that a flood of one does not hide the others.
pub const MISSES_PER_REASON: usize = 10;
const RULES_PER_WRITE: usize = 200;
const MESSAGE_BYTES: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissReason {
    Unmatched,
    BadSignature,
    BadBody,
    InputMismatch,
    Disabled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    pub time_us: i64,
    pub event_id: Option<String>,
    pub reason: MissReason,
    pub message: String,
}

type ByRule = BTreeMap<RuleKey, Vec<Miss>>;

pub struct Misses {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    retention: Duration,
    /// `None` while no task is writing.
    unwritten: Mutex<Option<ByRule>>,
}

impl Router {
    /// It takes a rule that exists, so that made-up names leave no rows. In a flood `message` is seldom called.
    pub fn note_miss(
        &self,
        rule: &RuleVersion,
        event_id: Option<&str>,
        reason: MissReason,
        message: impl FnOnce() -> String,
    ) {
        let mut unwritten = self.misses.unwritten.lock();
        let by_rule = unwritten.get_or_insert_with(|| {
            tokio::spawn(self.misses.clone().write_until_quiet());
            ByRule::new()
        });
        if by_rule.len() >= RULES_PER_WRITE && !by_rule.contains_key(&rule.key) {
            return;
        }
        let misses = by_rule.entry(rule.key.clone()).or_default();
        if has_room(misses, reason) {
            let (time_us, event_id, mut message) = (self.clock.now_us(), event_id.map(str::to_owned), message());
            shorten(&mut message, MESSAGE_BYTES);
            message.shrink_to_fit();
            misses.push(Miss { time_us, event_id, reason, message });
        }
    }

    /// None of the triggers that `accepts` picks has matched.
    pub fn note_unmatched(&self, rule: &RuleVersion, event_id: Option<&str>, accepts: Accepts) {
        self.note_miss(rule, event_id, MissReason::Unmatched, || matching::why_unmatched(rule, accepts));
    }

    pub fn note_disabled(&self, rule: &RuleVersion, event_id: Option<&str>) {
        self.note_miss(rule, event_id, MissReason::Disabled, || "the rule is disabled".to_owned());
    }

    /// Newest first.
    pub async fn misses(&self, key: &RuleKey) -> Result<Vec<Miss>, RouteError> {
        Ok(decode(self.store.get(&[row_key(key)]).await?.pop().flatten())?)
    }
}

impl Misses {
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, retention: Duration) -> Arc<Self> {
        Arc::new(Self { store, clock, retention, unwritten: Mutex::new(None) })
    }

    async fn write_until_quiet(self: Arc<Self>) {
        loop {
            tokio::time::sleep(WRITE_PAUSE).await;
            let Some(by_rule) = self.take_unwritten() else { return };
            if let Err(error) = self.write(by_rule).await {
                tracing::debug!(%error, "cannot record why rules did not run");
            }
        }
    }

    fn take_unwritten(&self) -> Option<ByRule> {
        let mut unwritten = self.unwritten.lock();
        let taken = unwritten.take().filter(|by_rule| !by_rule.is_empty())?;
        *unwritten = Some(ByRule::new());
        Some(taken)
    }

    async fn write(&self, by_rule: ByRule) -> Result<(), TableError> {
        let keys = Vec::from_iter(by_rule.keys().map(row_key));
        let (rows, now_us) = (self.store.get(&keys).await?, self.clock.now_us());
        let oldest_us = now_us - self.retention.as_micros() as i64;
        let mut writes = Vec::new();
        for ((key, row), mut misses) in keys.into_iter().zip(rows).zip(by_rule.into_values()) {
            misses.reverse();
            misses.extend(decode(row)?);
            misses.sort_by_key(|miss| Reverse(miss.time_us));
            let mut kept = Vec::new();
            for miss in misses {
                if miss.time_us >= oldest_us && has_room(&kept, miss.reason) {
                    kept.push(miss);
                }
            }
            writes.push(codec::put(key, now_us, codec::encode(&kept), Some(self.retention)));
        }
        Ok(self.store.write(&writes).await?)
    }
}

fn has_room(misses: &[Miss], reason: MissReason) -> bool {
    misses.iter().filter(|miss| miss.reason == reason).count() < MISSES_PER_REASON
}

fn row_key(key: &RuleKey) -> Key {
    Key { table: Table::Misses, partition: key.to_string().into(), row: Bytes::from_static(b"latest") }
}

fn decode(row: Option<Bytes>) -> Result<Vec<Miss>, TableError> {
    row.map_or(Ok(Vec::new()), |row| codec::decode(Table::Misses, &row))
}
