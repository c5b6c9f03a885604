use std::time::Duration;
use stepmill_ports::{Shard, Write};

/// What one checkpoint writes. A crash can fall between any two writes, so they go in phases.
pub struct Batch {
    pub(crate) shard: Shard,
    pub(crate) shards: u32,
    /// Of the last record that the batch covers.
    pub(crate) stamp: i64,
    pub(crate) retention: Duration,
    /// Chunks and joins. Whoever finds an execution's row finds these at least as new.
    pub(crate) parts: Vec<Write>,
    pub(crate) rows: Vec<Write>,
    /// Only what the rows no longer need.
    pub(crate) deletions: Vec<Write>,
}

impl Batch {
    pub fn new(shard: Shard, shards: u32, stamp: i64, retention: Duration) -> Self {
        Self { shard, shards, stamp, retention, parts: Vec::new(), rows: Vec::new(), deletions: Vec::new() }
    }

    /// Each phase must have been written whole before the next one begins.
    pub fn into_phases(self, checkpoint: &crate::checkpoints::Checkpoint) -> Vec<Vec<Write>> {
        let last = vec![crate::checkpoints::write(self.shard, checkpoint)];
        [self.parts, self.rows, self.deletions, last].into_iter().filter(|phase| !phase.is_empty()).collect()
    }
}
