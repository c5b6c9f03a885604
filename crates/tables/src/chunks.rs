//! What is too large to write with every change of an execution's row. A chunk never changes.
//!
//! Chunks have no TTL, as their execution's end is not known when they are written. A timer deletes them.

use crate::{Batch, TableError, codec};
use bytes::Bytes;
use std::ops::Bound;
use stepmill_core::ExecutionId;
use stepmill_ports::{Change, Key, Scan, Store, Table, Write};

const PIECE_BYTES: usize = 512 << 10;

#[derive(Debug, Clone, Copy)]
pub enum Chunk {
    Value(u32),
    HistoryPage(u32),
    /// The whole row, as of this stamp.
    Row(i64),
}

/// An execution's chunks. The start time tells it from an expired execution that had the same event id.
#[derive(Clone)]
pub struct Chunks {
    id: ExecutionId,
    partition: Bytes,
}

impl Chunks {
    pub fn of(id: ExecutionId, started_us: i64) -> Self {
        Self { id, partition: codec::join(&[id.as_bytes(), &started_us.to_be_bytes()]) }
    }

    fn key(&self, chunk: Chunk, piece: u16) -> Key {
        let (kind, number) = match chunk {
            Chunk::Value(number) => (b'v', i64::from(number)),
            Chunk::HistoryPage(number) => (b'h', i64::from(number)),
            Chunk::Row(stamp) => (b'r', stamp),
        };
        let row = codec::join(&[&[kind], &number.to_be_bytes(), &piece.to_be_bytes()]);
        Key { table: Table::Chunks, partition: self.partition.clone(), row }
    }

    pub fn put(&self, batch: &mut Batch, chunk: Chunk, stamp: i64, bytes: &Bytes) {
        let pieces = (0..).zip(bytes.chunks(PIECE_BYTES));
        batch
            .parts
            .extend(pieces.map(|(n, piece)| codec::put(self.key(chunk, n), stamp, bytes.slice_ref(piece), None)));
    }

    pub fn delete(&self, batch: &mut Batch, chunk: Chunk, bytes: usize) {
        let (pieces, stamp) = (0..bytes.div_ceil(PIECE_BYTES) as u16, batch.stamp);
        batch.deletions.extend(pieces.map(|piece| codec::delete(self.key(chunk, piece), stamp)));
    }

    pub async fn read(&self, store: &dyn Store, chunk: Chunk) -> Result<Vec<u8>, TableError> {
        let (lower, upper) = (Bound::Included(self.key(chunk, 0).row), Bound::Included(self.key(chunk, u16::MAX).row));
        let pieces = store.scan(Scan { lower, upper, ..Scan::of(Table::Chunks, self.partition.clone(), 1024) }).await?;
        if pieces.is_empty() {
            return Err(TableError::Unreadable(format!("{chunk:?} of execution {} is missing from `chunks`", self.id)));
        }
        Ok(pieces.into_iter().map(|piece| piece.value).collect::<Vec<_>>().concat())
    }
}

impl Batch {
    pub fn purge_chunks(&mut self, id: ExecutionId, started_us: i64) {
        let key = Chunks::of(id, started_us).key(Chunk::Value(0), 0);
        self.deletions.push(Write { key, stamp: self.stamp, change: Change::DeletePartition });
    }
}
