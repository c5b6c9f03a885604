//! Finds the rules that listen for an event type or read a Kafka topic, without looking at any other rule.
//!
//! An index is a partition with a row for each rule. The rows are hints: one is written before the head that makes it
//! true, removed after the head that makes it false, and checked against the current version when it is read.

use crate::rows;
use crate::{DefinitionError, Definitions, RuleVersion};
use bytes::Bytes;
use futures_util::future::try_join_all;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_ports::{Change, Key, Scan, Store, StoreError, Table, Write};
use stepmill_rule::{Name, Rule, TriggerSource};

const HINTS_AT_ONCE: usize = 1000;
const VERSIONS_AT_ONCE: usize = 64;

/// Every tenant's partition has a slash in its name.
const KAFKA_INDEX: Bytes = Bytes::from_static(b"kafka-listeners");

/// Rules, each with its current version.
pub(crate) type Hinted = Arc<[(RuleKey, u32)]>;

/// The indexes that a rule belongs in.
pub(crate) type Indexes = BTreeSet<Bytes>;

fn event_index(tenant: &str, event_type: &str) -> Bytes {
    format!("{tenant}/listeners/{event_type}").into()
}

pub(crate) fn indexes_of(key: &RuleKey, rule: &Rule) -> Indexes {
    let index = |source: &TriggerSource| match source {
        TriggerSource::Event(event_type) => Some(event_index(key.tenant(), event_type)),
        TriggerSource::Kafka { .. } => Some(KAFKA_INDEX),
        TriggerSource::Webhook(_) | TriggerSource::Schedule(_) => None,
    };
    rule.triggers.iter().filter_map(|trigger| index(&trigger.source)).collect()
}

impl Definitions {
    /// The current versions that have a trigger for this type. Disabled ones are among them, to note what they miss.
    pub async fn listeners(&self, tenant: &str, event_type: &str) -> Result<Vec<Arc<RuleVersion>>, DefinitionError> {
        let index = event_index(tenant, event_type);
        let mut found = self.hinted(index).await?;
        let listens = |source: &TriggerSource| matches!(source, TriggerSource::Event(wanted) if wanted == event_type);
        found.retain(|version| version.rule.triggers.iter().any(|trigger| listens(&trigger.source)));
        Ok(found)
    }

    /// The current, enabled versions that have a `kafka` trigger, by topic, in the order of their keys.
    pub async fn kafka_listeners(&self) -> Result<BTreeMap<Name, Vec<Arc<RuleVersion>>>, DefinitionError> {
        let mut by_topic = BTreeMap::<Name, Vec<Arc<RuleVersion>>>::new();
        for version in self.hinted(KAFKA_INDEX).await?.into_iter().filter(|version| version.rule.enabled) {
            for trigger in &version.rule.triggers {
                let TriggerSource::Kafka { topic, .. } = &trigger.source else { continue };
                let listeners = by_topic.entry(topic.clone()).or_default();
                if listeners.last().is_none_or(|last| last.key != version.key) {
                    listeners.push(version.clone());
                }
            }
        }
        Ok(by_topic)
    }

    async fn hinted(&self, index: Bytes) -> Result<Vec<Arc<RuleVersion>>, DefinitionError> {
        let hinted = self.indexes.get(&index, || read_index(self.store.clone(), index.clone())).await?;
        let mut found = Vec::with_capacity(hinted.len());
        for some in hinted.chunks(VERSIONS_AT_ONCE) {
            found.extend(try_join_all(some.iter().map(|(key, version)| self.head_version(key, *version))).await?);
        }
        Ok(found)
    }

    /// `stamp` is that of the head which is about to be written.
    pub(crate) async fn add_hints(&self, key: &RuleKey, indexes: &Indexes, stamp: i64) -> Result<(), StoreError> {
        let put = Change::Put { value: rows::encode(key), ttl: None };
        self.change_hints(key, indexes.iter(), stamp, put).await
    }

    /// Takes the rule out of the indexes of its version `replaced`, but for `kept`. `stamp` is that of the new head.
    pub(crate) async fn remove_hints(
        &self,
        key: &RuleKey,
        replaced: u32,
        kept: &Indexes,
        stamp: i64,
    ) -> Result<(), StoreError> {
        let indexes = match self.rule_version(key, replaced).await {
            Ok(Some(replaced)) => indexes_of(key, &replaced.rule),
            // It must be possible to replace a version that cannot be read, and a stale hint does no harm.
            Ok(None) | Err(DefinitionError::Unreadable(_)) => return Ok(()),
            Err(DefinitionError::Store(error)) => return Err(error),
        };
        self.change_hints(key, indexes.difference(kept), stamp, Change::Delete).await
    }

    async fn change_hints(
        &self,
        key: &RuleKey,
        indexes: impl Iterator<Item = &Bytes>,
        stamp: i64,
        change: Change,
    ) -> Result<(), StoreError> {
        let hint =
            |index: &Bytes| Key { table: Table::Definitions, partition: index.clone(), row: key.to_string().into() };
        let writes = Vec::from_iter(indexes.map(|index| Write { key: hint(index), stamp, change: change.clone() }));
        if writes.is_empty() { Ok(()) } else { self.store.write(&writes).await }
    }
}

async fn read_index(store: Arc<dyn Store>, index: Bytes) -> Result<Hinted, DefinitionError> {
    let (mut scan, mut hinted) = (Scan::of(Table::Definitions, index, HINTS_AT_ONCE), Vec::new());
    loop {
        let hints = store.scan(scan.clone()).await?;
        let keys = hints.iter().map(|hint| rows::decode(&hint.value)).collect::<Result<_, _>>()?;
        hinted.extend(crate::rules::current_versions(&*store, keys).await?);
        match hints.get(HINTS_AT_ONCE - 1) {
            Some(last) => scan.lower = Bound::Excluded(last.key.clone()),
            None => return Ok(hinted.into()),
        }
    }
}
