//! One shard of one topic: which offsets it holds, where they are on disk, and the newest chunks in memory.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use fjall::OwnedWriteBatch;
use parking_lot::Mutex;
use stepmill_ports::{LogError, Offset, Shard, Topic};
use tokio::sync::Notify;

use crate::Fault;
use crate::chunk::Chunk;
use crate::folder::Keyspaces;

/// How much of a topic stays in memory for tails that have not read it yet, over all shards.
const FRESH_TOPIC_BYTES: usize = 4 << 20;
/// No chunk ends at 0, so that key is free to hold the stream's first offset.
const START_MARK: Offset = 0;

pub(crate) struct Stream {
    pub topic: Topic,
    shard: Shard,
    pub changed: Notify,
    released: AtomicI64,
    max_fresh_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    span: Range<Offset>,
    /// The newest tail's number. Older ones have been replaced.
    newest_tail: u64,
    is_tailed: bool,
    /// Without a gap up to the end of `span`.
    fresh: VecDeque<Chunk>,
    fresh_bytes: usize,
    stopped: Option<String>,
}

impl State {
    fn take_fresh(&mut self) -> VecDeque<Chunk> {
        self.fresh_bytes = 0;
        mem::take(&mut self.fresh)
    }
}

/// Where a tail finds its next entries.
pub(crate) enum Source {
    NotYet,
    Memory(VecDeque<Chunk>),
    Disk(Range<Offset>),
}

impl Stream {
    pub fn index(topic: Topic, shard: Shard) -> usize {
        shard as usize * Topic::ALL.len() + topic as usize
    }

    pub fn load(keyspaces: &Keyspaces, topic: Topic, shard: Shard, shards: u32) -> Result<Self, Fault> {
        let stream = Self {
            topic,
            shard,
            changed: Notify::new(),
            released: AtomicI64::new(0),
            max_fresh_bytes: FRESH_TOPIC_BYTES / shards as usize,
            state: Mutex::default(),
        };
        let start = match keyspaces.of(topic).get(stream.key(START_MARK))? {
            Some(mark) => Offset::from_be_bytes(*mark.first_chunk().ok_or(Fault::Damaged("a first offset"))?),
            None => 0,
        };
        let last = stream.stored(keyspaces, start..Offset::MAX).next_back().transpose()?;
        stream.state.lock().span = start..last.map_or(start, |chunk| chunk.offsets.end);
        Ok(stream)
    }

    /// The key of the chunk that ends just before `end`.
    pub fn key(&self, end: Offset) -> Vec<u8> {
        [self.topic.name().as_bytes(), b"/", &self.shard.to_be_bytes(), &end.to_be_bytes()].concat()
    }

    /// The chunks whose last entries are within `offsets`.
    pub fn stored(
        &self,
        keyspaces: &Keyspaces,
        offsets: Range<Offset>,
    ) -> impl DoubleEndedIterator<Item = Result<Chunk, Fault>> + use<> {
        keyspaces.of(self.topic).range(self.key(offsets.start + 1)..=self.key(offsets.end)).map(|guard| {
            let (key, value) = guard.into_inner()?;
            Chunk::decode(&key, value.into())
        })
    }

    pub fn span(&self) -> Range<Offset> {
        self.state.lock().span.clone()
    }

    /// Whether that frees more than before.
    pub fn release(&self, before: Offset) -> bool {
        self.released.fetch_max(before, Ordering::Relaxed) < before
    }

    pub fn released(&self) -> Offset {
        self.released.load(Ordering::Relaxed)
    }

    /// The mark outlives the chunks, so offsets go on from where they were when every chunk has been dropped.
    pub fn move_start(&self, keyspaces: &Keyspaces, start: Offset, batch: &mut OwnedWriteBatch) {
        batch.insert(keyspaces.of(self.topic), self.key(START_MARK), start.to_be_bytes());
        self.state.lock().span.start = start;
    }

    /// Shows chunks that have become durable.
    pub fn publish(&self, chunks: Vec<Chunk>) {
        let mut state = self.state.lock();
        for chunk in chunks {
            state.span.end = chunk.offsets.end;
            if state.is_tailed {
                state.fresh_bytes += chunk.bytes.len();
                state.fresh.push_back(chunk);
            }
        }
        while state.fresh_bytes > self.max_fresh_bytes {
            state.fresh_bytes -= state.fresh.pop_front().map_or(0, |chunk| chunk.bytes.len());
        }
        drop(state);
        self.changed.notify_waiters();
    }

    pub fn stop(&self, reason: String) {
        self.state.lock().stopped = Some(reason);
        self.changed.notify_waiters();
    }

    /// Replaces the stream's tail, and gives the new one's number.
    pub fn open_tail(&self) -> u64 {
        let mut state = self.state.lock();
        state.newest_tail += 1;
        state.is_tailed = true;
        self.changed.notify_waiters();
        state.newest_tail
    }

    pub fn close_tail(&self, tail: u64) {
        let mut state = self.state.lock();
        if state.newest_tail == tail {
            state.is_tailed = false;
            state.take_fresh();
        }
    }

    pub fn source(&self, tail: u64, from: Offset) -> Result<Source, LogError> {
        let mut state = self.state.lock();
        if let Some(reason) = &state.stopped {
            return Err(LogError::Unavailable(reason.clone()));
        }
        if state.newest_tail != tail {
            return Err(LogError::Unavailable("a newer tail has replaced this one".into()));
        }
        let Range { start, end } = state.span;
        if from < start || from > end {
            return Err(self.gap(from));
        }
        let fresh_start = state.fresh.front().map_or(end, |chunk| chunk.offsets.start);
        Ok(if from == end {
            Source::NotYet
        } else if from >= fresh_start {
            Source::Memory(state.take_fresh())
        } else {
            Source::Disk(from..fresh_start)
        })
    }

    pub fn gap(&self, offset: Offset) -> LogError {
        LogError::Gap(format!("shard {} of {} has no offset {offset}", self.shard, self.topic.name()))
    }
}
