use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use fjall::{Guard, Keyspace};
use stepmill_ports::{Clock, Key, Order, Row, Scan, Store, StoreError, SystemClock, Write};
use tokio::sync::oneshot;

use crate::Fault;
use crate::cell::{Cell, row_key};
use crate::database::Database;
use crate::queue::StoreJob;
use crate::slice::Edit;

/// Looking up this many keys takes about as long as handing them to another thread.
const INLINE_KEYS: usize = 8;

pub(crate) struct EmbeddedStore(pub Arc<Database>);

impl EmbeddedStore {
    async fn read<T: Send + 'static>(
        &self,
        is_quick: bool,
        read: impl FnOnce(&Keyspace) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.0.queue.check().map_err(StoreError)?;
        let result = if is_quick {
            read(&self.0.keyspaces.rows)
        } else {
            let keyspaces = self.0.keyspaces.clone();
            let task = tokio::task::spawn_blocking(move || read(&keyspaces.rows));
            task.await.map_err(|error| StoreError(error.to_string()))?
        };
        result.map_err(|fault| StoreError(fault.to_string()))
    }

    async fn look_up<T: Send + 'static>(
        &self,
        keys: &[Key],
        answer: fn(Option<Bytes>) -> T,
    ) -> Result<Vec<T>, StoreError> {
        let keys: Vec<Bytes> = keys.iter().map(|key| row_key(key.table, &key.partition, &key.row)).collect();
        self.read(keys.len() <= INLINE_KEYS, move |rows| {
            let now_us = SystemClock.now_us();
            let look_up = |key| {
                let cell = rows.get(key)?.map(Cell::decode).transpose()?;
                Ok(answer(cell.and_then(|cell| cell.live_value(now_us))))
            };
            keys.iter().map(look_up).collect()
        })
        .await
    }

    async fn submit<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> StoreJob) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.0.queue.submit(job(reply)).map_err(StoreError)?;
        answer.await.map_err(|_| StoreError(self.0.queue.why_stopped()))
    }
}

#[async_trait]
impl Store for EmbeddedStore {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        self.look_up(keys, |value| value).await
    }

    async fn contains(&self, keys: &[Key]) -> Result<Vec<bool>, StoreError> {
        self.look_up(keys, |value| value.is_some()).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Row>, StoreError> {
        self.read(false, move |rows| {
            let prefix = row_key(scan.table, &scan.partition, &[]);
            let stored = rows.range(fjall::util::prefixed_range::<_, Bytes, _>(&prefix, (scan.lower, scan.upper)));
            match scan.order {
                Order::Ascending => live_rows(stored, prefix.len(), scan.limit),
                Order::Descending => live_rows(stored.rev(), prefix.len(), scan.limit),
            }
        })
        .await
    }

    async fn write(&self, writes: &[Write]) -> Result<(), StoreError> {
        let now_us = SystemClock.now_us();
        let edits = writes.iter().map(|write| Edit::new(write, now_us)).collect();
        self.submit(|reply| StoreJob::Write { edits, reply }).await
    }

    async fn create(&self, key: Key, value: Bytes) -> Result<Bytes, StoreError> {
        let key = row_key(key.table, &key.partition, &key.row);
        self.submit(|reply| StoreJob::Create { key, value, reply }).await
    }
}

fn live_rows(stored: impl Iterator<Item = Guard>, prefix_bytes: usize, limit: usize) -> Result<Vec<Row>, Fault> {
    let now_us = SystemClock.now_us();
    let live_row = |guard: Guard| -> Result<Option<Row>, Fault> {
        let (key, cell) = guard.into_inner()?;
        let cell = Cell::decode(cell)?;
        let key = Bytes::from(key).slice(prefix_bytes..);
        Ok(cell.live_value(now_us).map(|value| Row { key, stamp: cell.stamp, value }))
    };
    stored.map(live_row).filter_map(Result::transpose).take(limit).collect()
}
