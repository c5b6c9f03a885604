//! The store's share of one group: as many edits as fit, each weighed against the row that it would replace.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use fjall::{Keyspace, OwnedWriteBatch};
use stepmill_ports::{Change, Write};
use tokio::sync::oneshot;

use crate::Fault;
use crate::cell::{Cell, row_key};
use crate::queue::StoreJob;

/// Together these bound how long the appends of a group wait for the store.
const MAX_ROWS: usize = 512;
const MAX_BYTES: usize = 512 << 10;

pub(crate) enum Edit {
    Row {
        key: Bytes,
        partition_bytes: usize,
        cell: Cell,
    },
    /// A large partition takes several slices. `from` is the first key that is yet to be swept.
    DeletePartition {
        prefix: Bytes,
        from: Bytes,
        tombstone: Cell,
    },
}

impl Edit {
    pub fn new(write: &Write, now_us: i64) -> Self {
        let key = row_key(write.key.table, &write.key.partition, &write.key.row);
        let partition_bytes = key.len() - write.key.row.len();
        let tombstone = || Cell::tombstone(write.stamp, now_us);
        match &write.change {
            Change::Put { value, ttl } => {
                Self::Row { key, partition_bytes, cell: Cell::put(write.stamp, value, *ttl, now_us) }
            }
            Change::Delete => Self::Row { key, partition_bytes, cell: tombstone() },
            Change::DeletePartition => {
                let prefix = key.slice(..partition_bytes);
                Self::DeletePartition { from: prefix.clone(), prefix, tombstone: tombstone() }
            }
        }
    }
}

/// The answers to the jobs that a slice finishes, to be sent once it is durable.
#[derive(Default)]
pub(crate) struct Replies {
    written: Vec<oneshot::Sender<()>>,
    created: Vec<(oneshot::Sender<Bytes>, Bytes)>,
}

impl Replies {
    pub fn send(self) {
        for reply in self.written {
            reply.send(()).ok();
        }
        for (reply, value) in self.created {
            reply.send(value).ok();
        }
    }
}

pub(crate) struct Slice<'a> {
    rows: &'a Keyspace,
    now_us: i64,
    /// What the slice writes. `None` removes the row.
    changed: BTreeMap<Bytes, Option<Cell>>,
    /// The stamps of partitions' tombstones, looked up once for all their rows.
    deleted_at: BTreeMap<Bytes, Option<i64>>,
    spent_rows: usize,
    spent_bytes: usize,
    replies: Replies,
}

impl<'a> Slice<'a> {
    pub fn new(rows: &'a Keyspace, now_us: i64) -> Self {
        let (changed, deleted_at) = Default::default();
        Self { rows, now_us, changed, deleted_at, spent_rows: 0, spent_bytes: 0, replies: Replies::default() }
    }

    /// A job stays in `jobs` until it is done, so that a fault is on record before its reply is dropped.
    pub fn fill(&mut self, jobs: &mut VecDeque<StoreJob>) -> Result<(), Fault> {
        while !self.is_full() {
            match jobs.front_mut() {
                None => break,
                Some(StoreJob::Create { key, value, .. }) => *value = self.create(key, value)?,
                Some(StoreJob::Write { edits, .. }) => {
                    self.apply(edits)?;
                    if !edits.is_empty() {
                        break;
                    }
                }
            }
            match jobs.pop_front() {
                Some(StoreJob::Create { value, reply, .. }) => self.replies.created.push((reply, value)),
                Some(StoreJob::Write { reply, .. }) => self.replies.written.push(reply),
                None => {}
            }
        }
        Ok(())
    }

    pub fn write_into(self, batch: &mut OwnedWriteBatch) -> Replies {
        for (key, cell) in self.changed {
            match cell {
                Some(cell) => batch.insert(self.rows, key, cell.bytes),
                None => batch.remove(self.rows, key),
            }
        }
        self.replies
    }

    fn is_full(&self) -> bool {
        self.spent_rows >= MAX_ROWS || self.spent_bytes >= MAX_BYTES
    }

    fn spend(&mut self, cell: &Cell) {
        self.spent_rows += 1;
        self.spent_bytes += cell.bytes.len();
    }

    fn apply(&mut self, edits: &mut VecDeque<Edit>) -> Result<(), Fault> {
        while !self.is_full() {
            match edits.pop_front() {
                None => break,
                Some(Edit::Row { key, partition_bytes, cell }) => {
                    self.spend(&cell);
                    if self.partition_deleted_at(key.slice(..partition_bytes))? < Some(cell.stamp) {
                        self.keep_winner(key, cell)?;
                    }
                }
                Some(Edit::DeletePartition { prefix, from, tombstone }) => {
                    if let Some(from) = self.delete_partition(&prefix, from, &tombstone)? {
                        edits.push_front(Edit::DeletePartition { prefix, from, tombstone });
                    }
                }
            }
        }
        Ok(())
    }

    fn current(&self, key: &Bytes) -> Result<Option<Cell>, Fault> {
        match self.changed.get(key) {
            Some(cell) => Ok(cell.clone()),
            None => self.rows.get(key)?.map(Cell::decode).transpose(),
        }
    }

    fn keep_winner(&mut self, key: Bytes, cell: Cell) -> Result<(), Fault> {
        if self.current(&key)?.is_none_or(|current| cell.beats(&current)) {
            self.changed.insert(key, Some(cell));
        }
        Ok(())
    }

    fn partition_deleted_at(&mut self, prefix: Bytes) -> Result<Option<i64>, Fault> {
        if let Some(&stamp) = self.deleted_at.get(&prefix) {
            return Ok(stamp);
        }
        let stamp = self.current(&prefix)?.map(|tombstone| tombstone.stamp);
        self.deleted_at.insert(prefix, stamp);
        Ok(stamp)
    }

    /// Removes the rows now, so that no read has to consult the tombstone. Gives the key to go on from, if any.
    fn delete_partition(&mut self, prefix: &Bytes, from: Bytes, tombstone: &Cell) -> Result<Option<Bytes>, Fault> {
        let is_covered = |key: &[u8], cell: &Cell| key.len() > prefix.len() && cell.stamp <= tombstone.stamp;
        self.keep_winner(prefix.clone(), tombstone.clone())?;
        self.deleted_at.remove(prefix);
        for (key, cell) in self.changed.range_mut(from.clone()..).take_while(|(key, _)| key.starts_with(prefix)) {
            cell.take_if(|cell| is_covered(key, cell));
        }
        for guard in self.rows.range(fjall::util::prefixed_range(prefix, &from[prefix.len()..]..)) {
            let (key, cell) = guard.into_inner()?;
            let (key, cell) = (Bytes::copy_from_slice(&key), Cell::decode(cell)?);
            if self.is_full() {
                return Ok(Some(key));
            }
            self.spend(&cell);
            if is_covered(&key, &cell)
                && let Entry::Vacant(unchanged) = self.changed.entry(key)
            {
                unchanged.insert(None);
            }
        }
        self.spend(tombstone);
        Ok(None)
    }

    fn create(&mut self, key: &Bytes, value: &Bytes) -> Result<Bytes, Fault> {
        let cell = Cell::put(self.now_us, value, None, self.now_us);
        self.spend(&cell);
        if let Some(existing) = self.current(key)?.and_then(|current| current.live_value(self.now_us)) {
            return Ok(existing);
        }
        self.changed.insert(key.clone(), Some(cell));
        Ok(value.clone())
    }
}
