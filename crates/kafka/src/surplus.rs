//! Partitions that were added to `triggers` beyond the shard count. Producers write to them, and no engine reads them.
//!
//! The group's member that is assigned one copies its records to a shard, whose engine forwards each to its rule's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message as _, TopicPartitionList};
use stepmill_ports::{MAX_MESSAGE_BYTES, Message, Offset, Shard, Topic};
use tokio::runtime::Handle;

use crate::appender::Appender;
use crate::record::value_of;
use crate::settings::Cluster;

const COPY_INTERVAL: Duration = Duration::from_millis(50);
const BATCH_BYTES: usize = 1 << 20;
/// What a record counts for at least, which bounds a batch of empty ones.
const RECORD_BYTES: usize = 1024;

pub(crate) struct Surplus {
    cluster: Arc<Cluster>,
    appender: Arc<Appender>,
    runtime: Handle,
    /// By partition: the records that are still to be copied, and the offset after them.
    held: BTreeMap<Shard, (Vec<Message>, Offset)>,
    held_bytes: usize,
    copied_at: Instant,
    is_paused: bool,
}

impl Surplus {
    pub fn new(cluster: Arc<Cluster>, appender: Arc<Appender>, runtime: Handle) -> Self {
        Self {
            cluster,
            appender,
            runtime,
            held: BTreeMap::new(),
            held_bytes: 0,
            copied_at: Instant::now(),
            is_paused: false,
        }
    }

    /// Passes over a shard's own records, a few of which may be fetched before its partition is paused.
    pub fn hold(&mut self, record: &BorrowedMessage<'_>) {
        let partition = record.partition() as Shard;
        if partition < self.cluster.shards {
            return;
        }
        // Compression may have let in one that is too large to append. What is left of it becomes a dead letter.
        let mut value = value_of(record).unwrap_or_default();
        value.truncate(MAX_MESSAGE_BYTES);
        self.held_bytes += value.len().max(RECORD_BYTES);
        let (messages, next) = self.held.entry(partition).or_default();
        messages.push(Message { key: Bytes::new(), value });
        *next = record.offset() + 1;
    }

    pub fn is_due(&self) -> bool {
        !self.held.is_empty() && (self.held_bytes >= BATCH_BYTES || self.copied_at.elapsed() >= COPY_INTERVAL)
    }

    /// Commits only what has been copied. After a failure it keeps the records, and fetches no more. Blocks.
    pub fn copy(&mut self, consumer: &BaseConsumer<impl ConsumerContext>) -> KafkaResult<()> {
        let (mut ends, mut appends) = (TopicPartitionList::new(), Vec::new());
        for (&partition, (messages, next)) in &self.held {
            let next = rdkafka::Offset::Offset(*next);
            ends.add_partition_offset(self.cluster.topic(Topic::Triggers), partition as i32, next)?;
            appends.push(self.appender.append(Topic::Triggers, partition % self.cluster.shards, messages));
        }
        let copied = self.runtime.block_on(try_join_all(appends));
        self.copied_at = Instant::now();
        if let Err(error) = copied {
            tracing::warn!("cannot forward the triggers of a partition that is no shard: {error}");
            self.is_paused = true;
            return consumer.pause(&ends);
        }
        (self.held, self.held_bytes) = Default::default();
        if std::mem::take(&mut self.is_paused) {
            consumer.resume(&ends)?;
        }
        consumer.commit(&ends, CommitMode::Async)
    }
}
