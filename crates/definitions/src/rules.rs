//! A rule's head: which of its versions new triggers run.

use crate::listeners::{Indexes, indexes_of};
use crate::rows::{self, Kind};
use crate::versions::{self, VersionRow, version_key};
use crate::{DefinitionError, Definitions, Page, RuleVersion};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_ports::{Key, LogError, Store, StoreError};
use stepmill_rule::Problems;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Saved {
    pub version: u32,
    pub changed: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PutError {
    #[error(transparent)]
    Invalid(#[from] Problems),
    #[error(transparent)]
    Definition(#[from] DefinitionError),
    /// Kafka did not say where a topic that the rule reads ends.
    #[error(transparent)]
    Log(#[from] LogError),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleSummary {
    pub id: String,
    pub version: u32,
    pub description: Option<String>,
    pub enabled: bool,
    /// Of this version.
    pub created_us: i64,
}

/// Stays after a deletion, so that the numbering goes on. It repeats what a listing shows of the version.
#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    deleted: bool,
    description: Option<String>,
    enabled: bool,
    created_us: i64,
}

impl Head {
    /// Not from a clock: whichever write arrives last, a deletion beats its version and loses to the next.
    fn stamp(&self) -> i64 {
        2 * i64::from(self.version) + i64::from(self.deleted)
    }

    fn current_version(&self) -> Option<u32> {
        (!self.deleted).then_some(self.version)
    }
}

fn head_key(key: &RuleKey) -> Key {
    Kind::Rules.key(key.tenant(), key.rule())
}

/// In one read. Leaves out the rules that are unknown or deleted.
pub(crate) async fn current_versions(
    store: &dyn Store,
    keys: Vec<RuleKey>,
) -> Result<Vec<(RuleKey, u32)>, DefinitionError> {
    let heads = store.get(&Vec::from_iter(keys.iter().map(head_key))).await?;
    let mut current = Vec::new();
    for (key, head) in keys.into_iter().zip(heads) {
        let Some(head) = head else { continue };
        current.extend(rows::decode::<Head>(&head)?.current_version().map(|version| (key, version)));
    }
    Ok(current)
}

impl Definitions {
    /// `None` if the rule is unknown or deleted.
    pub async fn current_rule(&self, key: &RuleKey) -> Result<Option<Arc<RuleVersion>>, DefinitionError> {
        let read = || {
            let (store, key) = (self.store.clone(), head_key(key));
            async move { Ok(rows::read::<Head>(&*store, key).await?.and_then(|head| head.current_version())) }
        };
        let Some(version) = self.current_versions.get(key, read).await? else { return Ok(None) };
        self.head_version(key, version).await.map(Some)
    }

    /// A version that a head names, and that must therefore be there.
    pub(crate) async fn head_version(&self, key: &RuleKey, version: u32) -> Result<Arc<RuleVersion>, DefinitionError> {
        let missing = || StoreError(format!("version {version} of {} is missing", key.as_str()));
        Ok(self.rule_version(key, version).await?.ok_or_else(missing)?)
    }

    /// An unchanged source keeps its version.
    pub async fn put_rule(&self, key: &RuleKey, source: &str) -> Result<Saved, PutError> {
        let source = stepmill_rule::normalise(source);
        let rule = versions::compile(key, &source).await?;
        let head = rows::read::<Head>(&*self.store, head_key(key)).await?;
        let saved = match head.as_ref().and_then(Head::current_version) {
            Some(version) if self.has_source(key, version, &source).await? => Saved { version, changed: false },
            replaced => {
                let indexes = indexes_of(key, &rule);
                let starts = self.topic_starts(key, &rule, &source, replaced).await?;
                let added = self.add_version(key, head.map_or(0, |head| head.version), source, starts).await?;
                let head = Head {
                    version: added.version,
                    deleted: false,
                    description: rule.description,
                    enabled: rule.enabled,
                    created_us: added.created_us,
                };
                self.write_head(key, &head, &indexes, replaced).await?;
                Saved { version: added.version, changed: true }
            }
        };
        // Also when nothing changed: the save that made this version may have been a moment ago.
        self.publish_rule(key).await;
        Ok(saved)
    }

    /// Whether there was such a rule. Its versions stay.
    pub async fn delete_rule(&self, key: &RuleKey) -> Result<bool, DefinitionError> {
        let head = rows::read::<Head>(&*self.store, head_key(key)).await?.filter(|head| !head.deleted);
        let existed = head.is_some();
        if let Some(head) = head {
            let replaced = Some(head.version);
            self.write_head(key, &Head { deleted: true, ..head }, &Indexes::new(), replaced).await?;
        }
        self.publish_rule(key).await;
        Ok(existed)
    }

    /// In the order of their ids.
    pub async fn list_rules(
        &self,
        tenant: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<RuleSummary, String>, DefinitionError> {
        let summary = |id: &str, Head { version, deleted, description, enabled, created_us }| {
            (!deleted).then(|| RuleSummary { id: id.to_owned(), version, description, enabled, created_us })
        };
        Kind::Rules.list(&*self.store, tenant, after, limit, summary).await
    }

    async fn has_source(&self, key: &RuleKey, version: u32, source: &str) -> Result<bool, DefinitionError> {
        let row = rows::read::<VersionRow>(&*self.store, version_key(key, version)).await?;
        Ok(row.is_some_and(|row| row.source == source))
    }

    async fn write_head(
        &self,
        key: &RuleKey,
        head: &Head,
        indexes: &Indexes,
        replaced: Option<u32>,
    ) -> Result<(), DefinitionError> {
        self.add_hints(key, indexes, head.stamp()).await?;
        rows::write(&*self.store, head_key(key), head.stamp(), head).await?;
        let Some(replaced) = replaced else { return Ok(()) };
        Ok(self.remove_hints(key, replaced, indexes, head.stamp()).await?)
    }

    async fn publish_rule(&self, key: &RuleKey) {
        // All of them, since a save that ran beside this one may have put the rule in any.
        self.indexes.revoke_all();
        self.publish(&self.current_versions, key).await;
    }
}
