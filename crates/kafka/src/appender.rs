//! The one producer of a process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, thread};

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message as _, Timestamp};
use stepmill_ports::{Appended, LogError, Message, Shard, Topic};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::context::Logging;
use crate::settings::{CALL_TIMEOUT, Cluster, REQUEST_TIMEOUT};
use crate::unavailable;

pub(crate) struct Appender {
    cluster: Arc<Cluster>,
    producer: RwLock<ThreadedProducer<Deliveries>>,
}

impl Appender {
    /// Blocks until the producer knows the partitions' leaders, so that the first append does not have to wait.
    pub fn start(cluster: Arc<Cluster>) -> KafkaResult<Self> {
        let producer: ThreadedProducer<Deliveries> = cluster.appender().create_with_context(Deliveries)?;
        for topic in Topic::ALL {
            producer.client().fetch_metadata(Some(cluster.topic(topic)), 5 * REQUEST_TIMEOUT)?;
        }
        Ok(Self { cluster, producer: RwLock::new(producer) })
    }

    pub fn append(
        &self,
        topic: Topic,
        shard: Shard,
        messages: &[Message],
    ) -> BoxFuture<'static, Result<Appended, LogError>> {
        let deadline = Instant::now() + CALL_TIMEOUT;
        let (reply, appended) = oneshot::channel();
        let batch = Arc::new(Batch { undelivered: AtomicUsize::new(messages.len()), reply: Mutex::new(Some(reply)) });
        if let Err(error) = self.queue(topic, shard, messages, &batch) {
            if error.rdkafka_error_code() == Some(RDKafkaErrorCode::Fatal) {
                self.replace_if_dead();
            }
            batch.finish(Err(unavailable(error)));
        }
        Box::pin(async move {
            match timeout_at(deadline, appended).await {
                Ok(result) => result.unwrap_or_else(|_| Err(unavailable("the producer has closed"))),
                Err(_) => Err(unavailable(format_args!("Kafka did not acknowledge within {CALL_TIMEOUT:?}"))),
            }
        })
    }

    fn queue(&self, topic: Topic, shard: Shard, messages: &[Message], batch: &Arc<Batch>) -> KafkaResult<()> {
        let producer = self.producer.read();
        for message in messages {
            let record = BaseRecord::with_opaque_to(self.cluster.topic(topic), batch.clone())
                .partition(shard as i32)
                .key(&*message.key)
                .payload(&*message.value);
            producer.send(record).map_err(|(error, _)| error)?;
        }
        Ok(())
    }

    /// An idempotent producer that has lost track of its sequence refuses every message from then on.
    fn replace_if_dead(&self) {
        let mut producer = self.producer.write();
        let Some((_, reason)) = producer.client().fatal_error() else { return };
        tracing::warn!("replacing the Kafka producer: {reason}");
        match self.cluster.appender().create_with_context(Deliveries) {
            Ok(new) => {
                let dead = mem::replace(&mut *producer, new);
                // Dropping it waits for its threads.
                thread::spawn(|| drop(dead));
            }
            Err(error) => tracing::error!("cannot start a Kafka producer: {error}"),
        }
    }
}

/// The messages of one append. It ends with the first failure or the last delivery.
struct Batch {
    undelivered: AtomicUsize,
    reply: Mutex<Option<oneshot::Sender<Result<Appended, LogError>>>>,
}

impl Batch {
    fn finish(&self, result: Result<Appended, LogError>) {
        if let Some(reply) = self.reply.lock().take() {
            reply.send(result).ok();
        }
    }
}

struct Deliveries;

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        Logging.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Arc<Batch>;

    fn delivery(&self, result: &DeliveryResult<'_>, batch: Arc<Batch>) {
        match result {
            // A partition's reports come in order, so the last one is of the last message.
            Ok(message) if batch.undelivered.fetch_sub(1, Ordering::Relaxed) == 1 => batch.finish(appended(message)),
            Ok(_) => {}
            Err((error, _)) => batch.finish(Err(unavailable(error))),
        }
    }
}

fn appended(message: &BorrowedMessage<'_>) -> Result<Appended, LogError> {
    if message.offset() < 0 {
        return Err(unavailable("Kafka acknowledged a repeated message without its offset"));
    }
    let log_time_us = match message.timestamp() {
        Timestamp::LogAppendTime(millis) => Some(millis * 1000),
        _ => None,
    };
    Ok(Appended { offset: message.offset(), log_time_us })
}
