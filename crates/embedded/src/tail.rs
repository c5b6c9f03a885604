//! Reads a stream: from memory while it keeps up, and from disk when it lags.

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use stepmill_ports::{Entry, LogError, Offset, Tail};

use crate::Fault;
use crate::chunk::Chunk;
use crate::folder::Keyspaces;
use crate::stream::{Source, Stream};

const BATCH_ENTRIES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct StreamTail {
    /// Weak, so that a forgotten tail does not keep the folder locked.
    keyspaces: Weak<Keyspaces>,
    stream: Arc<Stream>,
    number: u64,
    ready: VecDeque<Entry>,
    /// The offset that follows `ready`.
    position: Offset,
}

impl StreamTail {
    pub fn open(keyspaces: &Arc<Keyspaces>, stream: Arc<Stream>, from: Offset) -> Self {
        let number = stream.open_tail();
        Self { keyspaces: Arc::downgrade(keyspaces), stream, number, ready: VecDeque::new(), position: from }
    }

    async fn next_chunks(&self) -> Result<VecDeque<Chunk>, LogError> {
        loop {
            let changed = self.stream.changed.notified();
            match self.stream.source(self.number, self.position)? {
                Source::NotYet => changed.await,
                Source::Memory(chunks) => return Ok(chunks),
                Source::Disk(offsets) => return self.load(offsets).await,
            }
        }
    }

    async fn load(&self, offsets: Range<Offset>) -> Result<VecDeque<Chunk>, LogError> {
        let keyspaces = self.keyspaces.upgrade().ok_or_else(|| unavailable("the database is closed"))?;
        let stream = self.stream.clone();
        let read = move || -> Result<VecDeque<Chunk>, Fault> {
            let (mut chunks, mut bytes) = (VecDeque::new(), 0);
            for chunk in stream.stored(&keyspaces, offsets) {
                let chunk = chunk?;
                bytes += chunk.bytes.len();
                chunks.push_back(chunk);
                if bytes > BATCH_BYTES {
                    break;
                }
            }
            Ok(chunks)
        };
        tokio::task::spawn_blocking(read).await.map_err(unavailable)?.map_err(unavailable)
    }
}

#[async_trait]
impl Tail for StreamTail {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        if self.ready.is_empty() {
            for chunk in self.next_chunks().await? {
                if chunk.offsets.contains(&self.position) {
                    let end = chunk.offsets.end;
                    chunk.unpack(self.position, &mut self.ready).map_err(unavailable)?;
                    self.position = end;
                }
            }
        }
        let (mut count, mut bytes) = (0, 0);
        while count < self.ready.len().min(BATCH_ENTRIES) && bytes <= BATCH_BYTES {
            bytes += self.ready[count].value.len();
            count += 1;
        }
        if count == 0 {
            // The entries were trimmed while they were being fetched.
            return Err(self.stream.gap(self.position));
        }
        Ok(self.ready.drain(..count).collect())
    }
}

impl Drop for StreamTail {
    fn drop(&mut self) {
        self.stream.close_tail(self.number);
    }
}

/// The tail of a shard that does not exist.
pub(crate) struct BrokenTail(pub LogError);

#[async_trait]
impl Tail for BrokenTail {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        Err(self.0.clone())
    }
}

fn unavailable(cause: impl Display) -> LogError {
    LogError::Unavailable(cause.to_string())
}
