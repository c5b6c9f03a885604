//! Back-pressure. Without room a shard takes no input that brings an execution into memory, and the backlog waits in
//! the log or the store. Only a checkpoint frees room, so with the store down nothing grows.

use super::ShardState;
use crate::metrics::METRICS;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Keeps the producer's queue short, and with it the time that a new execution waits behind others.
const RECORDS_IN_FLIGHT: usize = 16 << 10;

/// What all of an engine's shards use.
#[derive(Default)]
pub struct SharedRoom(AtomicUsize);

pub struct Room {
    shared: Arc<SharedRoom>,
    total_bytes: usize,
    /// A shard may always use this much, so that a busy one cannot shut the others out.
    reserved_bytes: usize,
    published_bytes: usize,
}

impl Room {
    pub fn new(shared: Arc<SharedRoom>, total_bytes: usize, shards: u32) -> Self {
        Self { shared, total_bytes, reserved_bytes: (total_bytes / 4 / shards as usize).max(1), published_bytes: 0 }
    }

    pub fn publish(&mut self, used_bytes: usize) {
        let change = used_bytes.wrapping_sub(std::mem::replace(&mut self.published_bytes, used_bytes));
        if change != 0 {
            METRICS.room_bytes.set(self.shared.0.fetch_add(change, Relaxed).wrapping_add(change) as i64);
        }
    }

    /// Whether the engine uses less than one part in `parts` of its room.
    fn is_under(&self, used_bytes: usize, parts: usize) -> bool {
        let others_bytes = self.shared.0.load(Relaxed) - self.published_bytes;
        used_bytes * parts < self.reserved_bytes || (others_bytes + used_bytes) * parts < self.total_bytes
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.publish(0);
    }
}

impl ShardState {
    pub(super) fn used_bytes(&self) -> usize {
        self.residents.weight() + self.cells.weight() + self.checkpoints.unwritten_bytes()
    }

    pub(super) fn has_room(&self) -> bool {
        self.room.is_under(self.used_bytes(), 1)
    }

    pub(super) fn is_crowded(&self) -> bool {
        !self.room.is_under(self.used_bytes(), 2)
    }

    /// Executions that are in memory go on without room, as that is how they leave, unless the store is behind.
    pub(super) fn may_record(&self) -> bool {
        let unwritten_bytes = self.checkpoints.unwritten_bytes();
        self.journal.in_flight() < RECORDS_IN_FLIGHT
            && (unwritten_bytes < self.room.reserved_bytes
                || unwritten_bytes < self.room.total_bytes / 2 && self.has_room())
    }

    /// If so, other shards can take its room, or give it back, at any time.
    pub(super) fn is_past_its_reserve(&self) -> bool {
        self.used_bytes() >= self.room.reserved_bytes
    }
}
