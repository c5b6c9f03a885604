//! What tenants define: rules and their versions, sources and secrets. Also the master key, for secrets and links.
//!
//! Every process reads them through caches that hold a short lease. A change is answered only when no lease on the old
//! value is left, so whatever is sent after the answer sees the change, on any gateway and any engine.

mod lease;
mod links;
mod listeners;
mod master_key;
mod rows;
mod rules;
mod secrets;
mod settings;
mod sources;
#[cfg(test)]
mod tests;
mod topics;
mod versions;

pub use links::LinkSigner;
pub use master_key::{BadMasterKey, MasterKey};
pub use rules::{PutError, RuleSummary, Saved};
pub use settings::settle_shards;
pub use sources::SourceVersion;
pub use topics::{TopicStarts, Topics};
pub use versions::{RuleVersion, VersionSummary};

use lease::{LEASE, Leases};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};
use stepmill_core::RuleKey;
use stepmill_ports::{Clock, Store, StoreError};
use stepmill_rule::Name;

/// Whether other processes read the same store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Alone,
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DefinitionError {
    /// Worth a retry.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A newer format, the wrong master key, or a stored rule that does not compile.
    #[error("{0}")]
    Unreadable(String),
}

/// Part of a list, and the entry after which the list goes on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<Item, Cursor> {
    pub items: Vec<Item>,
    pub next: Option<Cursor>,
}

pub struct Definitions {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    master_key: MasterKey,
    sharing: Sharing,
    current_versions: Leases<RuleKey, Option<u32>>,
    compiled: versions::Compiled,
    topics: OnceLock<Arc<dyn Topics>>,
    /// By partition.
    indexes: Leases<bytes::Bytes, listeners::Hinted>,
    /// By tenant and name.
    secrets: Leases<(Name, Name), Option<Arc<str>>>,
    sources: Leases<(Name, Name), Option<Arc<SourceVersion>>>,
}

impl Definitions {
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, master_key: MasterKey, sharing: Sharing) -> Arc<Self> {
        Arc::new(Self {
            store,
            clock,
            master_key,
            sharing,
            current_versions: Leases::new(100_000),
            compiled: versions::Compiled::new(),
            topics: OnceLock::new(),
            indexes: Leases::new(10_000),
            secrets: Leases::new(10_000),
            sources: Leases::new(10_000),
        })
    }

    /// Returns once no process can act on what `key` was before this call.
    async fn publish<K, V>(&self, leases: &Leases<K, V>, key: &K)
    where
        K: Eq + Hash + Clone,
        V: Clone + Send + Sync + 'static,
    {
        leases.revoke(key);
        if self.sharing == Sharing::Cluster {
            tokio::time::sleep(LEASE).await;
        }
    }
}
