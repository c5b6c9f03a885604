use async_trait::async_trait;
use bytes::Bytes;
use std::ops::Bound;
use std::time::Duration;

/// Every table has the same shape: a partition key, a row key that orders the partition, and one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    Executions,
    Chunks,
    Joins,
    Timers,
    Cells,
    Listings,
    Checkpoints,
    DeadLetters,
    Misses,
    Definitions,
    /// Written only by [`Store::create`].
    Versions,
    /// Written only by [`Store::create`].
    Settings,
}

impl Table {
    pub const ALL: [Table; 12] = [
        Self::Executions,
        Self::Chunks,
        Self::Joins,
        Self::Timers,
        Self::Cells,
        Self::Listings,
        Self::Checkpoints,
        Self::DeadLetters,
        Self::Misses,
        Self::Definitions,
        Self::Versions,
        Self::Settings,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Executions => "executions",
            Self::Chunks => "chunks",
            Self::Joins => "joins",
            Self::Timers => "timers",
            Self::Cells => "cells",
            Self::Listings => "listings",
            Self::Checkpoints => "checkpoints",
            Self::DeadLetters => "dead_letters",
            Self::Misses => "misses",
            Self::Definitions => "definitions",
            Self::Versions => "versions",
            Self::Settings => "settings",
        }
    }
}

/// `partition` and `row` are each 1 to 4,096 bytes long.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub table: Table,
    pub partition: Bytes,
    pub row: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    pub key: Key,
    /// Of two writes to one key the later stamp wins, in whichever order they arrive. Microseconds since 1970, or a
    /// smaller count.
    pub stamp: i64,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// A value of 1 byte to 12 MiB. `ttl` counts from now, and is rounded up to seconds.
    Put {
        value: Bytes,
        ttl: Option<Duration>,
    },
    Delete,
    /// Deletes every row of the key's partition that is stamped no later.
    DeletePartition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Debug, Clone)]
pub struct Scan {
    pub table: Table,
    pub partition: Bytes,
    pub lower: Bound<Bytes>,
    pub upper: Bound<Bytes>,
    pub order: Order,
    pub limit: usize,
}

impl Scan {
    /// A whole partition, in ascending order.
    pub fn of(table: Table, partition: Bytes, limit: usize) -> Self {
        Self { table, partition, lower: Bound::Unbounded, upper: Bound::Unbounded, order: Order::Ascending, limit }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    pub key: Bytes,
    pub stamp: i64,
    pub value: Bytes,
}

/// Never means that a row is absent. After a write, any part of it may have been applied, or may still be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub struct StoreError(pub String);

/// A read sees every write that was acknowledged before it began.
#[async_trait]
pub trait Store: Send + Sync {
    /// One answer for each key, in order. Takes thousands of keys at once, from any tables.
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError>;

    /// Like [`Store::get`], without fetching the values.
    async fn contains(&self, keys: &[Key]) -> Result<Vec<bool>, StoreError>;

    /// Gives fewer than `limit` rows only if there are no more.
    async fn scan(&self, scan: Scan) -> Result<Vec<Row>, StoreError>;

    /// Applies the writes, in no given order and not atomically. Takes any number of them.
    async fn write(&self, writes: &[Write]) -> Result<(), StoreError>;

    /// Writes a row unless it exists, atomically among all processes, and gives the value that it has now.
    async fn create(&self, key: Key, value: Bytes) -> Result<Bytes, StoreError>;
}
