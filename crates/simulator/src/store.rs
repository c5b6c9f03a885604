//! A store whose writes land one by one, in any order, also after their writer has died or given up.

use crate::network::{Life, Link};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::Arc;
use stepmill_ports::{Change, Clock, Key, Order, Row, Scan, Store, StoreError, Table, Write};
use tokio::time::sleep;

#[derive(Default)]
pub struct Database {
    cells: Mutex<BTreeMap<Key, Cell>>,
    /// The writer of this many more rows dies as the last one lands, and its other writes are lost.
    pub fuse: Mutex<Option<usize>>,
    pub writes: Mutex<usize>,
}

struct Cell {
    stamp: i64,
    value: Option<Bytes>,
    expires_us: i64,
}

impl Cell {
    fn value(&self, now_us: i64) -> Option<Bytes> {
        self.value.clone().filter(|_| now_us < self.expires_us)
    }
}

impl Database {
    /// Each live row, and whether it will expire.
    pub fn rows(&self, table: Table, now_us: i64) -> Vec<(Bytes, bool)> {
        let cells = self.cells.lock();
        let rows = cells.iter().filter(|(key, _)| key.table == table);
        rows.filter_map(|(_, cell)| Some((cell.value(now_us)?, cell.expires_us < i64::MAX))).collect()
    }

    pub fn lose(&self, table: Table) {
        self.cells.lock().retain(|key, _| key.table != table);
    }

    fn apply(&self, Write { key, stamp, change }: Write, now_us: i64) {
        let mut cells = self.cells.lock();
        let (value, ttl) = match change {
            Change::Put { value, ttl } => (Some(value), ttl),
            Change::Delete => (None, None),
            Change::DeletePartition => {
                let rows = cells
                    .iter_mut()
                    .filter(|(other, _)| (other.table, &other.partition) == (key.table, &key.partition));
                for (_, cell) in rows.filter(|(_, cell)| cell.stamp <= stamp) {
                    *cell = Cell { stamp, value: None, expires_us: i64::MAX };
                }
                return;
            }
        };
        // As in CQL: on a tie a delete wins, and then the larger value.
        let rank = |cell: &Cell| (cell.stamp, cell.value.is_none(), cell.value.clone());
        let cell = Cell { stamp, value, expires_us: ttl.map_or(i64::MAX, |ttl| now_us + ttl.as_micros() as i64) };
        if cells.get(&key).is_none_or(|old| rank(old) <= rank(&cell)) {
            cells.insert(key, cell);
        }
    }

    fn burn(&self) -> bool {
        *self.writes.lock() += 1;
        let mut fuse = self.fuse.lock();
        let was_lit = fuse.is_some();
        *fuse = fuse.and_then(|left| left.checked_sub(1)).filter(|left| *left > 0);
        was_lit && fuse.is_none()
    }
}

pub struct SimulatedStore {
    pub database: Arc<Database>,
    pub link: Link,
}

impl SimulatedStore {
    fn check(&self) -> Result<(), StoreError> {
        let is_down = !self.link.is_reliable && self.link.network.weather.lock().is_store_down;
        if is_down || self.link.fails() { Err(StoreError("the request timed out".into())) } else { Ok(()) }
    }

    /// The answer is made on the way, and may be old when it arrives.
    async fn read<T>(&self, answer: impl FnOnce(&mut BTreeMap<Key, Cell>, i64) -> T) -> Result<T, StoreError> {
        self.link.travel().await;
        self.check()?;
        let answer = answer(&mut self.database.cells.lock(), self.link.network.now_us());
        self.link.travel().await;
        Ok(answer)
    }
}

#[async_trait]
impl Store for SimulatedStore {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        self.read(|cells, now_us| keys.iter().map(|key| cells.get(key)?.value(now_us)).collect()).await
    }

    async fn contains(&self, keys: &[Key]) -> Result<Vec<bool>, StoreError> {
        Ok(self.get(keys).await?.iter().map(Option::is_some).collect())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Row>, StoreError> {
        let first = Key { table: scan.table, partition: scan.partition.clone(), row: Bytes::new() };
        self.read(|cells, now_us| {
            let mut rows: Vec<Row> = cells
                .range(first..)
                .take_while(|(key, _)| key.table == scan.table && key.partition == scan.partition)
                .filter(|(key, _)| (scan.lower.clone(), scan.upper.clone()).contains(&key.row))
                .filter_map(|(key, cell)| {
                    Some(Row { key: key.row.clone(), stamp: cell.stamp, value: cell.value(now_us)? })
                })
                .collect();
            if scan.order == Order::Descending {
                rows.reverse();
            }
            rows.truncate(scan.limit);
            rows
        })
        .await
    }

    async fn write(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.link.travel().await;
        let result = self.check();
        let is_sent = |_: &&Write| {
            result.is_ok() || !self.link.network.weather.lock().is_store_down && self.link.network.chance(0.5)
        };
        let landings: Vec<_> = (writes.iter().filter(is_sent).cloned())
            .map(|write| {
                let (database, link) = (self.database.clone(), self.link.clone());
                tokio::spawn(async move {
                    sleep(link.network.delay()).await;
                    if *link.life.get() != Life::Dead || link.network.chance(0.3) {
                        database.apply(write, link.network.now_us());
                        if !link.is_reliable && database.burn() {
                            link.life.set(Life::Dead);
                        }
                    }
                })
            })
            .collect();
        result?;
        join_all(landings).await;
        self.link.travel().await;
        Ok(())
    }

    async fn create(&self, key: Key, value: Bytes) -> Result<Bytes, StoreError> {
        let cell = Cell { stamp: 0, value: Some(value), expires_us: i64::MAX };
        self.read(|cells, _| cells.entry(key).or_insert(cell).value.clone().unwrap_or_default()).await
    }
}
