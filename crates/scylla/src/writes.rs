//! Stamped writes, in batches of one partition, and the conditional insert.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::serialize::SerializationError;
use scylla::serialize::row::{RowSerializationContext, SerializeRow};
use scylla::serialize::writers::RowWriter;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlValue, Row};
use stepmill_ports::{Change, Key, StoreError, Write};

use crate::{CONCURRENCY, ScyllaStore, unavailable};

const BATCH_WRITES: usize = 500;
const BATCH_BYTES: usize = 256 << 10;
/// Cassandra refuses an expiry after January 2038 by default, so a row with a longer TTL than this is kept for ever.
const MAX_TTL: Duration = Duration::from_secs(5 * 365 * 86_400);
const NO_TTL: i32 = 0;

pub(crate) async fn write(store: &ScyllaStore, writes: &[Write]) -> Result<(), StoreError> {
    let mut writes: Vec<Values> = writes.iter().map(Values).collect();
    writes.sort_unstable_by(|a, b| a.partition().cmp(&b.partition()));
    let mut requests = Vec::new();
    for mut partition in writes.chunk_by(|a, b| a.partition() == b.partition()) {
        while !partition.is_empty() {
            let (batch, rest) = partition.split_at(batch_length(partition));
            requests.push(send(store, batch));
            partition = rest;
        }
    }
    stream::iter(requests).buffer_unordered(CONCURRENCY).try_collect().await.map_err(unavailable)
}

/// At least one, so a large value travels alone.
fn batch_length(writes: &[Values]) -> usize {
    let mut bytes = 0;
    let fitting = writes.iter().take(BATCH_WRITES).take_while(|write| {
        bytes += write.bytes();
        bytes <= BATCH_BYTES
    });
    fitting.count().max(1)
}

async fn send(store: &ScyllaStore, writes: &[Values<'_>]) -> Result<(), ExecutionError> {
    if let [write] = writes {
        store.session.execute_unpaged(write.statement(store), write).await?;
    } else {
        let statements = writes.iter().map(|write| write.statement(store).clone().into()).collect();
        let mut batch = Batch::new_with_statements(BatchType::Unlogged, statements);
        batch.set_is_idempotent(true);
        store.session.batch(&batch, writes).await?;
    }
    Ok(())
}

/// A write, as the values of its statement.
struct Values<'a>(&'a Write);

impl Values<'_> {
    fn partition(&self) -> impl Ord {
        (self.0.key.table, &self.0.key.partition)
    }

    fn bytes(&self) -> usize {
        let value_bytes = if let Change::Put { value, .. } = &self.0.change { value.len() } else { 0 };
        self.0.key.partition.len() + self.0.key.row.len() + value_bytes
    }

    fn statement<'s>(&self, store: &'s ScyllaStore) -> &'s PreparedStatement {
        let statements = store.statements(self.0.key.table);
        match self.0.change {
            Change::Put { .. } => &statements.put,
            Change::Delete => &statements.delete,
            Change::DeletePartition => &statements.delete_partition,
        }
    }
}

impl SerializeRow for Values<'_> {
    fn serialize(&self, context: &RowSerializationContext, writer: &mut RowWriter) -> Result<(), SerializationError> {
        let Write { key: Key { partition, row, .. }, stamp, change } = self.0;
        match change {
            Change::Put { value, ttl } => (partition, row, value, stamp, ttl_seconds(*ttl)).serialize(context, writer),
            Change::Delete => (stamp, partition, row).serialize(context, writer),
            Change::DeletePartition => (stamp, partition).serialize(context, writer),
        }
    }

    fn is_empty(&self) -> bool {
        false
    }
}

fn ttl_seconds(ttl: Option<Duration>) -> i32 {
    ttl.filter(|&ttl| ttl <= MAX_TTL).map_or(NO_TTL, |ttl| ttl.as_secs_f64().ceil().max(1.0) as i32)
}

pub(crate) async fn create(store: &ScyllaStore, key: &Key, value: Bytes) -> Result<Bytes, StoreError> {
    let statement = &store.statements(key.table).create;
    // If an attempt that timed out was applied after all, the next one finds its value.
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(20)).with_jitter();
    let result = (|| store.session.execute_unpaged(statement, (&key.partition, &key.row, &value)))
        .retry(backoff)
        .when(is_contention)
        .await
        .map_err(unavailable)?
        .into_rows_result()
        .map_err(unavailable)?;

    // `[applied]` comes first. Which columns follow it depends on the server.
    let columns = result.first_row::<Row>().map_err(unavailable)?.columns;
    if let Some(Some(CqlValue::Boolean(true))) = columns.first() {
        return Ok(value);
    }
    let position = result.column_specs().get_by_name("value").map(|(position, _)| position);
    let existing = position.and_then(|position| columns.into_iter().nth(position)??.into_blob());
    existing.map(Bytes::from).ok_or_else(|| unavailable("a refused insert did not give the existing value"))
}

fn is_contention(error: &ExecutionError) -> bool {
    matches!(error, ExecutionError::LastAttemptError(RequestAttemptError::DbError(DbError::WriteTimeout { .. }, _)))
}
