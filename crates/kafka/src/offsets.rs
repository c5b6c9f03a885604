//! Asks where partitions end. One thread does the asking, with one request for all the callers that are waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use stepmill_ports::{LogError, Offset, Shard, Topic};
use tokio::sync::oneshot;

use crate::context::{Logging, log_events};
use crate::settings::{CALL_TIMEOUT, Cluster, REQUEST_TIMEOUT};
use crate::unavailable;

const IDLE: Duration = Duration::from_secs(1);

struct Question {
    topic: Topic,
    shards: Range<Shard>,
    reply: oneshot::Sender<Result<Vec<Offset>, LogError>>,
}

/// The thread ends when this is dropped.
pub(crate) struct EndOffsets(mpsc::Sender<Question>);

impl EndOffsets {
    pub fn start(cluster: Arc<Cluster>) -> KafkaResult<Self> {
        let consumer = cluster.offsets().create_with_context(Logging)?;
        let (sender, questions) = mpsc::channel();
        thread::spawn(move || {
            loop {
                match questions.recv_timeout(IDLE) {
                    Ok(first) => answer(&cluster, &consumer, [first].into_iter().chain(questions.try_iter()).collect()),
                    Err(RecvTimeoutError::Timeout) => log_events(&consumer),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Ok(Self(sender))
    }

    /// One offset for each shard.
    pub async fn get(&self, topic: Topic, shards: Range<Shard>) -> Result<Vec<Offset>, LogError> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Question { topic, shards, reply }).map_err(unavailable)?;
        match tokio::time::timeout(CALL_TIMEOUT, answer).await {
            Ok(answer) => answer.map_err(unavailable)?,
            Err(_) => Err(unavailable(format_args!("Kafka did not answer within {CALL_TIMEOUT:?}"))),
        }
    }
}

fn answer(cluster: &Cluster, consumer: &BaseConsumer<Logging>, questions: Vec<Question>) {
    let mut topics: BTreeMap<Topic, Vec<Question>> = BTreeMap::new();
    for question in questions.into_iter().filter(|question| !question.reply.is_closed()) {
        topics.entry(question.topic).or_default().push(question);
    }
    for (topic, questions) in topics {
        let topic = cluster.topic(topic);
        let shards: BTreeSet<Shard> = questions.iter().flat_map(|question| question.shards.clone()).collect();
        let ends = look_up(consumer, topic, shards, rdkafka::Offset::End, REQUEST_TIMEOUT);
        let end_of = |shard| match ends.as_ref().map(|ends| ends.get(&shard)) {
            Ok(Some(Ok(Some(end)))) => Ok(*end),
            Ok(Some(Err(error))) | Err(error) => Err(unavailable(format_args!("cannot look up {topic}: {error}"))),
            Ok(_) => Err(unavailable(format_args!("partition {shard} of {topic} has no leader"))),
        };
        let mut gone = None;
        for Question { shards, reply, .. } in questions {
            let mut answer: Result<Vec<Offset>, LogError> = shards.map(end_of).collect();
            if answer.is_err() && *gone.get_or_insert_with(|| is_gone(consumer, topic)) {
                answer = Err(LogError::Gap(format!("{topic} is gone")));
            }
            reply.send(answer).ok();
        }
    }
}

/// A failed lookup does not tell a deleted topic from one without leaders. Asking also renews the client's list of
/// leaders, which it would not do by itself.
fn is_gone(consumer: &BaseConsumer<Logging>, topic: &str) -> bool {
    log_events(consumer);
    let metadata = consumer.fetch_metadata(Some(topic), CALL_TIMEOUT - REQUEST_TIMEOUT).ok();
    let error = metadata.and_then(|metadata| metadata.topics().first()?.error());
    error.map(RDKafkaErrorCode::from) == Some(RDKafkaErrorCode::UnknownTopicOrPartition)
}

/// Where each partition of any topic ends. A topic that does not exist has none.
pub async fn topic_ends(cluster: Arc<Cluster>, topic: String) -> Result<Vec<Offset>, LogError> {
    let asking = tokio::task::spawn_blocking(move || {
        let consumer = cluster.offsets().create_with_context(Logging).map_err(unavailable)?;
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        loop {
            match partition_ends(&consumer, &topic) {
                // A new partition is listed a moment before its leader serves it.
                Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(50)),
                ends => return ends.map_err(|error| unavailable(format_args!("cannot look up {topic}: {error}"))),
            }
        }
    });
    asking.await.map_err(unavailable)?
}

fn partition_ends(consumer: &BaseConsumer<Logging>, topic: &str) -> KafkaResult<Vec<Offset>> {
    let metadata = consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT)?;
    let Some(listed) = metadata.topics().first() else { return Ok(Vec::new()) };
    match listed.error().map(RDKafkaErrorCode::from) {
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(Vec::new()),
        Some(code) => Err(KafkaError::MetadataFetch(code)),
        None => {
            let partitions = 0..listed.partitions().len() as Shard;
            let ends = look_up(consumer, topic, partitions, rdkafka::Offset::End, REQUEST_TIMEOUT)?;
            ends.into_values()
                .map(|end| end?.ok_or(KafkaError::MetadataFetch(RDKafkaErrorCode::LeaderNotAvailable)))
                .collect()
        }
    }
}

/// Each shard's end, or its first offset at or after a time in milliseconds, if it has one. Blocks.
pub(crate) fn look_up(
    consumer: &BaseConsumer<Logging>,
    topic: &str,
    shards: impl IntoIterator<Item = Shard>,
    time: rdkafka::Offset,
    timeout: Duration,
) -> KafkaResult<BTreeMap<Shard, KafkaResult<Option<Offset>>>> {
    let mut list = TopicPartitionList::new();
    for shard in shards {
        list.add_partition(topic, shard as i32).set_offset(time)?;
    }
    let list = consumer.offsets_for_times(list, timeout)?;
    let offsets = list.elements().into_iter().map(|element| {
        let offset = element.offset().to_raw().filter(|&offset| offset >= 0);
        (element.partition() as Shard, element.error().map(|()| offset))
    });
    Ok(offsets.collect())
}
