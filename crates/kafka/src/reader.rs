//! Tails: partitions assigned by hand, each with a queue of its own, which its tail empties on the caller's thread.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::error::RDKafkaErrorCode::{
    AutoOffsetReset, LogTruncation, UnknownPartition, UnknownTopic, UnknownTopicOrPartition,
};
use rdkafka::{Message, TopicPartitionList};
use stepmill_ports::{Entry, LogError, Offset, Shard, Tail, Topic};
use tokio::sync::Notify;

use crate::context::{Logging, log_events};
use crate::record::value_of;
use crate::settings::Cluster;
use crate::unavailable;

const BATCH_ENTRIES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Reader {
    cluster: Arc<Cluster>,
    consumer: Arc<BaseConsumer<Logging>>,
    partitions: Mutex<HashMap<(Topic, Shard), Arc<Partition>>>,
}

impl Reader {
    pub fn start(cluster: Arc<Cluster>) -> KafkaResult<Self> {
        let consumer = Arc::new(cluster.reader().create_with_context(Logging)?);
        Ok(Self { cluster, consumer, partitions: Mutex::default() })
    }

    pub fn tail(&self, topic: Topic, shard: Shard, from: Offset) -> Box<dyn Tail> {
        let new_partition = || Partition {
            topic: self.cluster.topic(topic).to_owned(),
            number: shard as i32,
            consumer: self.consumer.clone(),
            changed: Arc::default(),
            leases: Mutex::default(),
        };
        let partition = self.partitions.lock().entry((topic, shard)).or_insert_with(|| new_partition().into()).clone();
        Box::new(PartitionTail { lease: partition.lease(from) })
    }

    pub fn log_events(&self) {
        log_events(&self.consumer);
    }
}

struct Partition {
    topic: String,
    number: i32,
    consumer: Arc<BaseConsumer<Logging>>,
    changed: Arc<Notify>,
    leases: Mutex<Leases>,
}

#[derive(Default)]
struct Leases {
    newest: u64,
    /// Present while the partition is assigned. Each lease gets it anew, because librdkafka may forget an unassigned
    /// partition. The old handle has to go first: dropping one clears the wake-up callback of all.
    queue: Option<PartitionQueue<Logging>>,
}

impl Partition {
    fn lease(self: Arc<Self>, from: Offset) -> Result<Lease, LogError> {
        let mut leases = self.leases.lock();
        leases.newest += 1;
        self.changed.notify_waiters();
        self.unassign(&mut leases).map_err(unavailable)?;
        if from < 0 {
            return Err(self.gap(from));
        }
        let mut queue = self.consumer.split_partition_queue(&self.topic, self.number).ok_or_else(|| self.gap(from))?;
        let changed = self.changed.clone();
        queue.set_nonempty_callback(move || changed.notify_waiters());
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic, self.number, rdkafka::Offset::Offset(from)).map_err(unavailable)?;
        self.consumer.incremental_assign(&list).map_err(unavailable)?;
        leases.queue = Some(queue);
        Ok(Lease { partition: self.clone(), number: leases.newest, position: from })
    }

    fn unassign(&self, leases: &mut Leases) -> KafkaResult<()> {
        let Some(queue) = &leases.queue else { return Ok(()) };
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.topic, self.number);
        self.consumer.incremental_unassign(&list)?;
        // Frees what was prefetched, and drops errors that would otherwise reach the next tail.
        while queue.poll(Duration::ZERO).is_some() {}
        leases.queue = None;
        Ok(())
    }

    fn gap(&self, offset: Offset) -> LogError {
        LogError::Gap(format!("partition {} of {} has no offset {offset}", self.number, self.topic))
    }
}

/// The right to read a partition, until a newer lease is taken.
struct Lease {
    partition: Arc<Partition>,
    number: u64,
    position: Offset,
}

impl Lease {
    /// Adds the entries that have been fetched. Those that came before an error are added too.
    fn take(&mut self, entries: &mut Vec<Entry>) -> Result<(), LogError> {
        let partition = &self.partition;
        let leases = partition.leases.lock();
        let Some(queue) = leases.queue.as_ref().filter(|_| leases.newest == self.number) else {
            return Err(unavailable("a newer tail has replaced this one"));
        };
        let mut bytes = 0;
        while entries.len() < BATCH_ENTRIES && bytes <= BATCH_BYTES {
            match queue.poll(Duration::ZERO) {
                None => break,
                Some(Ok(message)) => {
                    let value = value_of(&message).unwrap_or_default();
                    bytes += value.len();
                    self.position = message.offset() + 1;
                    entries.push(Entry { offset: message.offset(), value, unreadable: None });
                }
                Some(Err(error)) => match error.rdkafka_error_code() {
                    Some(AutoOffsetReset | LogTruncation) => {
                        return Err(partition.gap(self.position));
                    }
                    Some(UnknownPartition | UnknownTopic | UnknownTopicOrPartition) => {
                        return Err(LogError::Gap(format!("{} is gone", partition.topic)));
                    }
                    // The context has logged it, and librdkafka fetches again.
                    _ => {}
                },
            }
        }
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut leases = self.partition.leases.lock();
        if leases.newest == self.number
            && let Err(error) = self.partition.unassign(&mut leases)
        {
            tracing::warn!("cannot stop reading {}: {error}", self.partition.topic);
        }
    }
}

struct PartitionTail {
    lease: Result<Lease, LogError>,
}

#[async_trait]
impl Tail for PartitionTail {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        let mut entries = Vec::new();
        while entries.is_empty() {
            let lease = self.lease.as_mut().map_err(|error| error.clone())?;
            let notify = lease.partition.changed.clone();
            let changed = notify.notified();
            match lease.take(&mut entries) {
                Ok(()) if entries.is_empty() => changed.await,
                Ok(()) => {}
                Err(error) => self.lease = Err(error),
            }
        }
        Ok(entries)
    }
}
