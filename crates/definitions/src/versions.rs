//! A rule's versions. Each is written once and kept for good, because an execution runs the version it started with.

use crate::{DefinitionError, Definitions, Page, TopicStarts, rows};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use serde::{Deserialize, Serialize};
use std::ops::Bound;
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_ports::{Key, Order, Scan, Table};
use stepmill_rule::{Problems, Rule};

/// A longer source takes milliseconds to compile, which would hold up the other tasks of an async worker.
const INLINE_COMPILE_BYTES: usize = 16 << 10;

const CACHED_SOURCE_BYTES: u64 = 32 << 20;

/// Listing versions fetches their sources, of up to 1 MiB each.
const VERSIONS_PER_PAGE: usize = 50;

#[derive(Debug)]
pub struct RuleVersion {
    pub key: RuleKey,
    pub version: u32,
    pub source: String,
    pub rule: Rule,
    pub topic_starts: TopicStarts,
    pub created_us: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VersionSummary {
    pub version: u32,
    pub created_us: i64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct VersionRow {
    pub version: u32,
    pub source: String,
    pub created_us: i64,
    #[serde(default)]
    pub topic_starts: TopicStarts,
}

pub(crate) struct Compiled(Cache<(RuleKey, u32), Arc<RuleVersion>, BySourceSize>);

#[derive(Clone)]
struct BySourceSize;

impl Weighter<(RuleKey, u32), Arc<RuleVersion>> for BySourceSize {
    fn weight(&self, _: &(RuleKey, u32), version: &Arc<RuleVersion>) -> u64 {
        version.source.len() as u64 + 256
    }
}

impl Compiled {
    pub fn new() -> Self {
        // Few shards, because a shard does not keep an entry that outweighs its share.
        let options = OptionsBuilder::new()
            .shards(4)
            .estimated_items_capacity(20_000)
            .weight_capacity(CACHED_SOURCE_BYTES)
            .build();
        let options = options.expect("both capacities are set");
        Self(Cache::with_options(options, BySourceSize, DefaultHashBuilder::default(), DefaultLifecycle::default()))
    }
}

pub(crate) fn version_key(key: &RuleKey, version: u32) -> Key {
    Key {
        table: Table::Versions,
        partition: key.as_str().to_owned().into(),
        row: version.to_be_bytes().to_vec().into(),
    }
}

pub(crate) async fn compile(key: &RuleKey, source: &str) -> Result<Rule, Problems> {
    compile_with(stepmill_rule::compile, key.rule(), source).await
}

pub(crate) async fn compile_with<T: Send + 'static>(
    compiler: fn(&str, Option<&str>) -> Result<T, Problems>,
    name: &str,
    text: &str,
) -> Result<T, Problems> {
    if text.len() <= INLINE_COMPILE_BYTES {
        return compiler(text, Some(name));
    }
    let (name, text) = (name.to_owned(), text.to_owned());
    let compiling = tokio::task::spawn_blocking(move || compiler(&text, Some(&name)));
    compiling.await.expect("the compiler does not panic")
}

impl Definitions {
    /// Never changes, and outlives the rule's deletion.
    pub async fn rule_version(&self, key: &RuleKey, version: u32) -> Result<Option<Arc<RuleVersion>>, DefinitionError> {
        let cache_key = (key.clone(), version);
        let vacancy = match self.compiled.0.get_value_or_guard_async(&cache_key).await {
            Ok(cached) => return Ok(Some(cached)),
            Err(vacancy) => vacancy,
        };
        // Boxed, so that the future of a cache hit stays small.
        let loaded = Box::pin(self.load_version(key, version)).await?;
        if let Some(loaded) = &loaded {
            vacancy.insert(loaded.clone()).ok();
        }
        Ok(loaded)
    }

    async fn load_version(&self, key: &RuleKey, version: u32) -> Result<Option<Arc<RuleVersion>>, DefinitionError> {
        let Some(VersionRow { source, created_us, topic_starts, .. }) =
            rows::read(&*self.store, version_key(key, version)).await?
        else {
            return Ok(None);
        };
        let rule = compile(key, &source).await.map_err(|problems| {
            DefinitionError::Unreadable(format!("version {version} of {} does not compile: {problems}", key.as_str()))
        })?;
        Ok(Some(Arc::new(RuleVersion { key: key.clone(), version, source, rule, topic_starts, created_us })))
    }

    /// Newest first.
    pub async fn list_versions(
        &self,
        key: &RuleKey,
        before: Option<u32>,
        limit: usize,
    ) -> Result<Page<VersionSummary, u32>, DefinitionError> {
        let Key { table, partition, row } = version_key(key, before.unwrap_or(u32::MAX));
        let scan = Scan {
            upper: Bound::Excluded(row),
            order: Order::Descending,
            ..Scan::of(table, partition, limit.min(VERSIONS_PER_PAGE))
        };
        let mut items = Vec::new();
        for row in self.store.scan(scan).await? {
            let VersionRow { version, created_us, .. } = rows::decode(&row.value)?;
            items.push(VersionSummary { version, created_us });
        }
        let next = items.last().map(|oldest| oldest.version).filter(|&version| version > 1);
        Ok(Page { items, next })
    }

    /// Takes the first number after `newest` that is free, or that already holds this source, as it does when a save
    /// is repeated after a failure.
    pub(crate) async fn add_version(
        &self,
        key: &RuleKey,
        newest: u32,
        source: String,
        topic_starts: TopicStarts,
    ) -> Result<VersionSummary, DefinitionError> {
        let mut ours = VersionRow { version: newest, source, created_us: self.clock.now_us(), topic_starts };
        loop {
            ours.version += 1;
            let stored = self.store.create(version_key(key, ours.version), rows::encode(&ours)).await?;
            let VersionRow { version, source, created_us, .. } = rows::decode(&stored)?;
            if source == ours.source {
                return Ok(VersionSummary { version, created_us });
            }
        }
    }
}
