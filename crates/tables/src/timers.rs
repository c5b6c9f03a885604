//! Timers, in a partition for each shard and 17 seconds, with a directory of the partitions that have any.
//!
//! They are read from a cursor and deleted behind it, so a scan never meets a tombstone.

use crate::{Batch, TableError, codec};
use bytes::Bytes;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Bound;
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_ports::{Key, Row, Scan, Shard, Store, Table};

const BUCKETS_AT_ONCE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimerKey {
    pub due_us: i64,
    pub execution: ExecutionId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timer {
    /// `weight` says how much room to have before the execution is read.
    Wake { weight: usize },
    /// Deletes the chunks of an execution whose row has expired.
    Purge { started_us: i64 },
    /// Looks at a rule's schedule, from this time on.
    Tick { rule: RuleKey, from_us: i64 },
}

impl TimerKey {
    fn bucket(&self) -> i64 {
        self.due_us >> 24
    }

    fn row(&self) -> Bytes {
        codec::join(&[&self.due_us.to_be_bytes(), self.execution.as_bytes()])
    }

    fn key(&self, shard: Shard) -> Key {
        Key { table: Table::Timers, partition: bucket_partition(shard, self.bucket()), row: self.row() }
    }
}

fn bucket_partition(shard: Shard, bucket: i64) -> Bytes {
    codec::join(&[&shard.to_be_bytes(), &bucket.to_be_bytes()])
}

fn directory_key(shard: Shard, bucket: i64) -> Key {
    let partition = codec::join(&[&shard.to_be_bytes()]);
    Key { table: Table::Timers, partition, row: codec::join(&[&bucket.to_be_bytes()]) }
}

impl Batch {
    /// Each with the stamp of the record that filed it.
    pub fn put_timers(&mut self, timers: impl IntoIterator<Item = (TimerKey, Timer, i64)>) {
        let mut buckets = BTreeSet::new();
        for (key, timer, stamp) in timers {
            self.rows.push(codec::put(key.key(self.shard), stamp, codec::encode(&timer), None));
            buckets.insert(key.bucket());
        }
        for bucket in buckets {
            self.rows.push(codec::put(directory_key(self.shard, bucket), self.stamp, codec::encode(&()), None));
        }
    }

    pub fn delete_timer(&mut self, key: TimerKey) {
        self.deletions.push(codec::delete(key.key(self.shard), self.stamp));
    }

    /// Takes the cursor's positions in order. No timer can be filed in a bucket that it has left.
    pub fn delete_buckets_behind(&mut self, cursor: impl IntoIterator<Item = TimerKey>) {
        let mut buckets: BTreeSet<i64> = cursor.into_iter().map(|key| key.bucket()).collect();
        buckets.pop_last();
        // One microsecond later, as this same batch may put the row, and a delete has to win.
        let stamp = self.stamp + 1;
        self.deletions
            .extend(buckets.into_iter().map(|bucket| codec::delete(directory_key(self.shard, bucket), stamp)));
    }
}

/// The timers after `after`, in order. Fewer than `limit` means that there are no more.
pub async fn scan(
    store: &dyn Store,
    shard: Shard,
    after: Option<TimerKey>,
    limit: usize,
) -> Result<Vec<(TimerKey, Timer)>, TableError> {
    let directory = directory_key(shard, after.map_or(0, |key| key.bucket()));
    let lower = Bound::Included(directory.row);
    let mut scan = Scan { lower, ..Scan::of(Table::Timers, directory.partition, 64) };
    let mut timers = Vec::new();
    loop {
        let buckets = store.scan(scan.clone()).await?;
        for buckets in buckets.chunks(BUCKETS_AT_ONCE) {
            let wanted = limit - timers.len();
            let reads = buckets.iter().map(|bucket| read_bucket(store, shard, bucket, after, wanted));
            timers.extend(try_join_all(reads).await?.into_iter().flatten().take(wanted));
            if timers.len() == limit {
                return Ok(timers);
            }
        }
        match buckets.last() {
            Some(last) if buckets.len() == scan.limit => scan.lower = Bound::Excluded(last.key.clone()),
            _ => return Ok(timers),
        }
    }
}

async fn read_bucket(
    store: &dyn Store,
    shard: Shard,
    bucket: &Row,
    after: Option<TimerKey>,
    limit: usize,
) -> Result<Vec<(TimerKey, Timer)>, TableError> {
    let partition = bucket_partition(shard, codec::leading_number(Table::Timers, &bucket.key)?);
    let lower = after.map_or(Bound::Unbounded, |key| Bound::Excluded(key.row()));
    let rows = store.scan(Scan { lower, ..Scan::of(Table::Timers, partition, limit) }).await?;
    let decode = |row: Row| {
        let due_us = codec::leading_number(Table::Timers, &row.key)?;
        let execution = ExecutionId::from_bytes(&row.key[8..]).map_err(|error| codec::damaged(Table::Timers, error))?;
        Ok((TimerKey { due_us, execution }, codec::decode(Table::Timers, &row.value)?))
    };
    rows.into_iter().map(decode).collect()
}
