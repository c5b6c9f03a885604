//! One topic's reader: this process's member of the topic's group.
//!
//! It delivers one batch at a time, so a partition keeps its order. An offset is stored only after its batch is durable.
//! Whoever reads the partition next may deliver a batch again, and the engine drops those triggers by their ids.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};
use stepmill_rule::Name;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Parts;
use crate::delivery::{self, Audience};
use crate::record::Record;
use crate::standing::{Standing, Watcher};

const BATCH_RECORDS: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;
/// A delivery that takes longer is back-pressure. Pausing costs a refetch, so it is not done for every batch.
const SLOW: Duration = Duration::from_secs(1);
/// A client that has been out of its group for this long is replaced.
const PATIENCE: Duration = Duration::from_secs(30);
const REPLACEMENT_PAUSE: Duration = Duration::from_secs(1);
const SEEK_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) async fn run(parts: Arc<Parts>, topic: Name, standing: Arc<Standing>, stop: CancellationToken) {
    tracing::info!(%topic, "reading a Kafka topic");
    while !stop.is_cancelled() {
        if let Err(error) = take_part(&parts, &topic, &standing, &stop).await {
            tracing::warn!(%topic, "replacing the topic's reader: {error}");
        }
        stop.run_until_cancelled(sleep(REPLACEMENT_PAUSE)).await;
    }
}

async fn take_part(parts: &Parts, topic: &str, standing: &Arc<Standing>, stop: &CancellationToken) -> KafkaResult<()> {
    let consumer = parts.access.cluster.topic_reader(topic).create_with_context(Watcher::new(standing.clone()))?;
    let mut reader = Reader { parts, topic, standing, consumer: Arc::new(consumer), waiting: Vec::new() };
    let result = tokio::select! {
        result = reader.read() => result,
        () = lost(standing) => Err(KafkaError::Subscription("it cannot join its consumer group".into())),
        () = stop.cancelled() => Ok(()),
    };
    // Closing commits the stored offsets and leaves the group, which blocks. On a thread of its own, because the
    // runtime waits for its blocking tasks when the process stops.
    let (closed, closing) = tokio::sync::oneshot::channel::<()>();
    let consumer = reader.consumer;
    std::thread::spawn(move || drop((consumer, closed)));
    timeout(PATIENCE, closing).await.ok();
    result
}

async fn lost(standing: &Standing) {
    sleep(PATIENCE).await;
    while let Some(left) = PATIENCE.checked_sub(standing.unconfirmed_for()) {
        sleep(left).await;
    }
}

struct Reader<'a> {
    parts: &'a Parts,
    topic: &'a str,
    standing: &'a Standing,
    consumer: Arc<StreamConsumer<Watcher>>,
    /// Taken from the client, and in no batch yet.
    waiting: Vec<Record>,
}

impl Reader<'_> {
    async fn read(&mut self) -> KafkaResult<()> {
        self.consumer.subscribe(&[self.topic])?;
        let (parts, topic) = (self.parts, self.topic);
        loop {
            let batch = self.next_batch().await?;
            let audience = self.while_polling(delivery::deliver(parts, topic, &batch)).await?;
            let lasts = BTreeMap::from_iter(batch.iter().map(|record| (record.partition, record.offset)));
            for (partition, last) in lasts {
                // Fails if the partition has moved to another member, which then delivers these records again.
                self.consumer.store_offset(topic, partition, last).ok();
                self.skip_past(partition, last, &audience).await;
            }
        }
    }

    async fn next_batch(&mut self) -> KafkaResult<Vec<Record>> {
        while self.waiting.is_empty() {
            self.waiting.extend(take(self.consumer.recv().await)?);
        }
        let mut bytes: usize = self.waiting.iter().map(Record::size).sum();
        while self.waiting.len() < BATCH_RECORDS
            && bytes < BATCH_BYTES
            && let Some(polled) = self.consumer.recv().now_or_never()
        {
            self.waiting.extend(take(polled)?.inspect(|record| bytes += record.size()));
        }
        // Under a backlog, the client's reports queue behind the records.
        self.standing.confirm();
        Ok(std::mem::take(&mut self.waiting))
    }

    /// A member that does not poll holds up its group's rebalances, and is then put out.
    async fn while_polling<T>(&mut self, work: impl Future<Output = T>) -> KafkaResult<T> {
        let mut work = pin!(work);
        if let Ok(done) = timeout(SLOW, &mut work).await {
            return Ok(done);
        }
        let mut paused = Vec::new();
        let done = loop {
            // Again after each record, which shows that a rebalance has brought another partition.
            let assigned = self.consumer.assignment()?;
            self.consumer.pause(&assigned)?;
            paused.push(assigned);
            tokio::select! {
                done = &mut work => break done,
                record = next_record(&self.consumer) => self.waiting.push(record?),
            }
        };
        // Also those that have moved away, because a pause outlasts the assignment.
        paused.iter().try_for_each(|partitions| self.consumer.resume(partitions))?;
        Ok(done)
    }

    /// Jumps over the part of a partition that is older than every rule. That only saves time, so it may fail.
    async fn skip_past(&self, partition: i32, last: i64, audience: &Audience) {
        let Some(start) = audience.earliest_start(partition).filter(|&start| start > last + 1) else { return };
        let (consumer, topic) = (self.consumer.clone(), self.topic.to_owned());
        let seek = move || {
            let (_, end) = consumer.fetch_watermarks(&topic, partition, SEEK_TIMEOUT)?;
            if end < start {
                tracing::error!(
                    topic,
                    "partition {partition} ends at {end}, and its rules start at {start}, so they get none of its \
                     records. If the topic was made anew, disable and enable its rules"
                );
                return Ok(());
            }
            let mut list = TopicPartitionList::new();
            list.add_partition_offset(&topic, partition, Offset::Offset(start))?;
            consumer.seek_partitions(list, SEEK_TIMEOUT).map(drop)
        };
        if let Ok(Err(error)) = spawn_blocking(seek).await {
            tracing::debug!(topic = self.topic, partition, "cannot skip the topic's past: {error}");
        }
    }
}

async fn next_record(consumer: &StreamConsumer<Watcher>) -> KafkaResult<Record> {
    loop {
        if let Some(record) = take(consumer.recv().await)? {
            return Ok(record);
        }
    }
}

/// The client gets over every error but a fatal one, and has logged it.
fn take(polled: KafkaResult<BorrowedMessage<'_>>) -> KafkaResult<Option<Record>> {
    match polled {
        Ok(message) => Ok(Some(Record::of(&message))),
        Err(error @ KafkaError::MessageConsumptionFatal(_)) => Err(error),
        Err(error) if error.rdkafka_error_code() == Some(RDKafkaErrorCode::Fatal) => Err(error),
        Err(_) => Ok(None),
    }
}
