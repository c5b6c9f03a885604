//! The [`Store`] on ScyllaDB, in the CQL that Apache Cassandra 5 accepts too.

mod reads;
mod schema;
mod statements;
mod writes;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::try_join_all;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::{Consistency, SerialConsistency};
use stepmill_ports::{Key, Row, Scan, Store, StoreError, Table, Write};

use crate::statements::Statements;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
/// How many requests one call has in flight.
const CONCURRENCY: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the namespace {0:?} cannot name a keyspace: use 1 to 48 letters, digits, `_`, `-` and `.`")]
    Namespace(String),
    #[error("cannot reach ScyllaDB at {hosts}: {cause}")]
    Unreachable { hosts: String, cause: String },
    #[error("cannot set up the keyspace {keyspace}: {cause}")]
    Schema { keyspace: String, cause: String },
}

/// Connects, and creates the namespace's keyspace and tables where they are missing.
pub async fn connect(hosts: &[String], namespace: &str) -> Result<Arc<dyn Store>, ConnectError> {
    let keyspace = schema::keyspace_name(namespace).ok_or_else(|| ConnectError::Namespace(namespace.to_owned()))?;
    // Not the local kinds: a shard's next owner may be in another data centre, and has to see every write.
    let profile = ExecutionProfile::builder()
        .consistency(Consistency::Quorum)
        .serial_consistency(Some(SerialConsistency::Serial))
        .request_timeout(Some(REQUEST_TIMEOUT))
        .build();
    let session = SessionBuilder::new()
        .known_nodes(hosts)
        .default_execution_profile_handle(profile.into_handle())
        .keyspaces_to_fetch([&keyspace])
        // Finds a connection whose server has vanished without closing it.
        .keepalive_interval(REQUEST_TIMEOUT)
        .keepalive_timeout(2 * REQUEST_TIMEOUT)
        .build()
        .await
        .map_err(|cause| ConnectError::Unreachable { hosts: hosts.join(","), cause: cause.to_string() })?;

    let failed = |cause: String| ConnectError::Schema { keyspace: keyspace.clone(), cause };
    schema::create(&session, &keyspace).await.map_err(|cause| failed(cause.to_string()))?;
    let tables = try_join_all(Table::ALL.map(|table| Statements::prepare(&session, &keyspace, table)))
        .await
        .map_err(|cause| failed(cause.to_string()))?;
    Ok(Arc::new(ScyllaStore { session, tables }))
}

struct ScyllaStore {
    session: Session,
    /// In the order of [`Table::ALL`].
    tables: Vec<Statements>,
}

impl ScyllaStore {
    fn statements(&self, table: Table) -> &Statements {
        &self.tables[table as usize]
    }
}

#[async_trait]
impl Store for ScyllaStore {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        reads::get(self, keys).await
    }

    async fn contains(&self, keys: &[Key]) -> Result<Vec<bool>, StoreError> {
        reads::contains(self, keys).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Row>, StoreError> {
        reads::scan(self, scan).await
    }

    async fn write(&self, writes: &[Write]) -> Result<(), StoreError> {
        writes::write(self, writes).await
    }

    async fn create(&self, key: Key, value: Bytes) -> Result<Bytes, StoreError> {
        writes::create(self, &key, value).await
    }
}

fn unavailable(cause: impl Display) -> StoreError {
    StoreError(cause.to_string())
}
