//! One row an execution: its state and its latest history. The row is also what makes a repeated event start nothing.

use crate::chunks::{Chunk, Chunks};
use crate::{Batch, TableError, codec, joins};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use stepmill_core::{Execution, ExecutionId, Held, State};
use stepmill_ports::{Key, Store, Table};
use stepmill_rule::Value;

/// Both CQL servers refuse a write of 16 MiB.
const ROW_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
enum Row<E> {
    Whole(E),
    InChunk { started_us: i64, stamp: i64 },
}

fn key(id: ExecutionId, shards: u32) -> Key {
    let partition = codec::execution_partition(id, shards);
    Key { table: Table::Executions, partition, row: Bytes::copy_from_slice(id.as_bytes()) }
}

fn keys(ids: &[ExecutionId], shards: u32) -> Vec<Key> {
    ids.iter().map(|id| key(*id, shards)).collect()
}

impl Batch {
    /// Also takes the chunks and joins that the execution has not had written yet.
    pub fn put_execution(&mut self, execution: &mut Execution) {
        let (started_us, stamp) = (execution.started_us, execution.stamp);
        let mut row = codec::encode_sized(&Row::Whole(&*execution), execution.history.tail.len() + 1024);
        if execution.has_chunks() {
            let chunks = Chunks::of(execution.id, started_us);
            self.put_chunks(&chunks, execution);
            if let Some((earlier, bytes)) = execution.spill.take().filter(|(earlier, _)| *earlier < stamp) {
                chunks.delete(self, Chunk::Row(earlier), bytes);
            }
            if row.len() > ROW_BYTES {
                execution.spill = Some((stamp, row.len()));
                chunks.put(self, Chunk::Row(stamp), stamp, &row);
                row = codec::encode(&Row::<()>::InChunk { started_us, stamp });
            }
        }
        self.put_joins(execution);
        let age = Duration::from_micros((self.stamp - execution.ended_us.unwrap_or(stamp)).max(0) as u64);
        let expires = execution.state.has_ended() && !execution.owes_flow_control();
        let ttl = expires.then(|| self.retention.saturating_sub(age).max(Duration::from_secs(1)));
        self.rows.push(codec::put(key(execution.id, self.shards), stamp, row, ttl));
    }

    fn put_chunks(&mut self, chunks: &Chunks, execution: &mut Execution) {
        let stamp = execution.stamp;
        for held in execution.chunked_values() {
            if let (Some(number), false) = (held.chunk, std::mem::replace(&mut held.is_written, true)) {
                chunks.put(self, Chunk::Value(number), stamp, &codec::encode(&held.value));
            }
        }
        let pages = std::mem::take(&mut execution.history.unwritten);
        for (number, page) in (execution.history.pages - pages.len() as u32..).zip(pages) {
            chunks.put(self, Chunk::HistoryPage(number), stamp, &codec::encode(&Bytes::from(page)));
        }
    }
}

pub async fn exist(store: &dyn Store, shards: u32, ids: &[ExecutionId]) -> Result<Vec<bool>, TableError> {
    Ok(store.contains(&keys(ids, shards)).await?)
}

/// The row alone, which is enough for [`Execution::summary`], for [`event`] and for history.
pub async fn read(store: &dyn Store, shards: u32, id: ExecutionId) -> Result<Option<Execution>, TableError> {
    Ok(read_many(store, shards, &[id]).await?.pop())
}

/// In order, without those that have no row.
pub async fn read_many(store: &dyn Store, shards: u32, ids: &[ExecutionId]) -> Result<Vec<Execution>, TableError> {
    let mut executions = Vec::with_capacity(ids.len());
    for (id, row) in ids.iter().zip(store.get(&keys(ids, shards)).await?) {
        executions.extend(unpack(store, shards, *id, row).await?);
    }
    Ok(executions)
}

/// The owner deletes a row's chunk when it has written the next, so a reader that misses one looks at the row again.
async fn unpack(
    store: &dyn Store,
    shards: u32,
    id: ExecutionId,
    mut row: Option<Bytes>,
) -> Result<Option<Execution>, TableError> {
    while let Some(bytes) = &row {
        let (started_us, stamp) = match codec::decode(Table::Executions, bytes)? {
            Row::Whole(execution) => return Ok(Some(execution)),
            Row::InChunk { started_us, stamp } => (started_us, stamp),
        };
        let chunk = Chunks::of(id, started_us).read(store, Chunk::Row(stamp)).await;
        let fault = match chunk.and_then(|chunk| Ok((codec::decode(Table::Chunks, &chunk)?, chunk.len()))) {
            Ok((Row::<Execution>::Whole(mut execution), bytes)) => {
                execution.spill = Some((stamp, bytes));
                return Ok(Some(execution));
            }
            Ok((Row::InChunk { .. }, _)) => codec::damaged(Table::Chunks, "it points to another"),
            Err(fault) => fault,
        };
        let newer = store.get(&[key(id, shards)]).await?.pop().flatten();
        if newer == row {
            return Err(fault);
        }
        row = newer;
    }
    Ok(None)
}

/// With all that it takes to run them on, or to resume them: their joins and their chunked values.
pub async fn load(store: &dyn Store, shards: u32, ids: &[ExecutionId]) -> Result<Vec<Execution>, TableError> {
    let mut executions = read_many(store, shards, ids).await?;
    joins::fill(store, shards, &mut executions).await?;
    let mut reads = Vec::new();
    for execution in executions.iter_mut().filter(|execution| execution.state != State::Completed) {
        let chunks = Chunks::of(execution.id, execution.started_us);
        reads.extend(execution.chunked_values().into_iter().map(|held| fill(store, chunks.clone(), held)));
    }
    stream::iter(reads).buffer_unordered(8).try_collect::<()>().await?;
    Ok(executions)
}

/// The event, as JSON text.
pub async fn event(store: &dyn Store, execution: &Execution) -> Result<Value, TableError> {
    let mut payload = execution.payload.clone();
    fill(store, Chunks::of(execution.id, execution.started_us), &mut payload).await?;
    Ok(payload.value)
}

async fn fill(store: &dyn Store, chunks: Chunks, held: &mut Held) -> Result<(), TableError> {
    if let Some(number) = held.chunk {
        held.value = codec::decode(Table::Chunks, &chunks.read(store, Chunk::Value(number)).await?)?;
    }
    Ok(())
}
