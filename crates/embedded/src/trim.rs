//! Drops the chunks that were released or have expired, a few with each group.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fjall::OwnedWriteBatch;
use stepmill_ports::Topic;

use crate::Fault;
use crate::folder::Keyspaces;
use crate::stream::Stream;

/// Only gateways read outcomes, as they arrive.
const OUTCOME_AGE: Duration = Duration::from_secs(3600);
const GROUP_CHUNKS: usize = 512;
const GROUP_BYTES: usize = 4 << 20;

pub(crate) struct Trimmer {
    retention: Duration,
    /// The streams that the current round has yet to finish. Counts on past the last one, and wraps around.
    round: Range<usize>,
    /// For each stream, a time no later than that of its oldest chunk. Saves looking while nothing can have expired.
    oldest_us: Vec<i64>,
}

impl Trimmer {
    pub fn new(streams: usize, retention: Duration) -> Self {
        Self { retention, round: 0..0, oldest_us: vec![i64::MIN; streams] }
    }

    /// Goes on from where it is, so that frequent rounds starve no stream.
    pub fn begin(&mut self) {
        self.round.end = self.round.start + self.oldest_us.len();
    }

    pub fn is_under_way(&self) -> bool {
        !self.round.is_empty()
    }

    pub fn advance(
        &mut self,
        keyspaces: &Keyspaces,
        streams: &[Arc<Stream>],
        now_us: i64,
        batch: &mut OwnedWriteBatch,
    ) -> Result<(), Fault> {
        let (mut chunks, mut bytes) = (0, 0);
        while self.is_under_way() {
            let index = self.round.start % streams.len();
            let stream = &streams[index];
            let span = stream.span();
            let (before, until_us) = if stream.topic.is_trimmed() {
                (stream.released().min(span.end), i64::MAX)
            } else {
                let age = if stream.topic == Topic::Outcomes { OUTCOME_AGE } else { self.retention };
                (span.end, now_us - i64::try_from(age.as_micros()).unwrap_or(i64::MAX))
            };
            if span.start < before && self.oldest_us[index] <= until_us {
                let mut start = span.start;
                let mut is_full = false;
                for chunk in stream.stored(keyspaces, span.start..before) {
                    let chunk = chunk?;
                    self.oldest_us[index] = chunk.time_us;
                    is_full = chunks >= GROUP_CHUNKS || bytes >= GROUP_BYTES;
                    if is_full || chunk.time_us > until_us {
                        break;
                    }
                    start = chunk.offsets.end;
                    batch.remove(keyspaces.of(stream.topic), stream.key(start));
                    (chunks, bytes) = (chunks + 1, bytes + chunk.bytes.len());
                }
                if start > span.start {
                    stream.move_start(keyspaces, start, batch);
                }
                if is_full {
                    return Ok(());
                }
            }
            self.round.start += 1;
        }
        Ok(())
    }
}
