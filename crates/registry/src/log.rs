//! A [`Log`] that speaks Confluent's framing on the public topics, and single-object encoding to its callers.

use std::sync::Arc;

use apache_avro::types::Value;
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use stepmill_ports::{Appended, Assignment, Entry, Log, LogError, Message, Offset, Shard, Tail, Topic};
use stepmill_wire::{Avro, Codec, DeadLetter, Outcome, Trigger};
use tokio::sync::watch;

use crate::framing::{self, SchemaId};
use crate::schemas::Need;
use crate::{Registry, SetupError, Unreadable};

struct PublicTopic {
    topic: Topic,
    codec: &'static Codec,
    schema_id: i32,
}

struct FramedLog {
    inner: Arc<dyn Log>,
    registry: Arc<Registry>,
    topics: Vec<PublicTopic>,
}

/// Registers the public topics' schemas, each under `{topic}-value`.
pub async fn with_registry(
    inner: Arc<dyn Log>,
    registry: Arc<Registry>,
    namespace: &str,
) -> Result<Arc<dyn Log>, SetupError> {
    let codecs = [
        (Topic::Triggers, Trigger::codec()),
        (Topic::Outcomes, Outcome::codec()),
        (Topic::DeadLetters, DeadLetter::codec()),
    ];
    let mut topics = Vec::new();
    for (topic, codec) in codecs {
        let schema_id = registry.register(format!("{namespace}.{}-value", topic.name()), codec.text).await?;
        topics.push(PublicTopic { topic, codec, schema_id });
    }
    Ok(Arc::new(FramedLog { inner, registry, topics }))
}

impl FramedLog {
    fn public(&self, topic: Topic) -> Option<&PublicTopic> {
        self.topics.iter().find(|public| public.topic == topic)
    }
}

#[async_trait]
impl Log for FramedLog {
    fn append(
        &self,
        topic: Topic,
        shard: Shard,
        mut messages: Vec<Message>,
    ) -> BoxFuture<'static, Result<Appended, LogError>> {
        // Only engines read `triggers`, and this way the server's own triggers never wait for the registry.
        if let Some(PublicTopic { codec, schema_id, .. }) = self.public(topic).filter(|_| topic != Topic::Triggers) {
            for message in &mut messages {
                if let Some(datum) = message.value.strip_prefix(&codec.header[..]) {
                    message.value = framing::frame(*schema_id, datum).into();
                }
            }
        }
        self.inner.append(topic, shard, messages)
    }

    fn tail(&self, topic: Topic, shard: Shard, from: Offset) -> Box<dyn Tail> {
        let inner = self.inner.tail(topic, shard, from);
        let Some(&PublicTopic { codec, .. }) = self.public(topic) else { return inner };
        let need = if topic == Topic::Triggers { Need::Trigger } else { Need::Value };
        Box::new(FramedTail { inner, registry: self.registry.clone(), need, codec, converting: None })
    }

    async fn check(&self) -> Result<(), LogError> {
        self.registry.check().map_err(LogError::Unavailable)?;
        self.inner.check().await
    }

    fn shards(&self) -> u32 {
        self.inner.shards()
    }

    async fn end_offset(&self, topic: Topic, shard: Shard) -> Result<Offset, LogError> {
        self.inner.end_offset(topic, shard).await
    }

    fn join(&self) -> Result<watch::Receiver<Assignment>, LogError> {
        self.inner.join()
    }

    async fn leave(&self) {
        self.inner.leave().await;
    }

    fn release(&self, topic: Topic, shard: Shard, before: Offset) {
        self.inner.release(topic, shard, before);
    }
}

struct FramedTail {
    inner: Box<dyn Tail>,
    registry: Arc<Registry>,
    need: Need,
    codec: &'static Codec,
    /// Holds the entries that were taken from `inner`, so that a cancelled call loses none.
    converting: Option<BoxFuture<'static, Vec<Entry>>>,
}

#[async_trait]
impl Tail for FramedTail {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        let converting = match &mut self.converting {
            Some(converting) => converting,
            idle => idle.insert(Box::pin(convert_all(
                self.registry.clone(),
                self.need,
                self.codec,
                self.inner.next().await?,
            ))),
        };
        let entries = converting.await;
        self.converting = None;
        Ok(entries)
    }
}

async fn convert_all(
    registry: Arc<Registry>,
    need: Need,
    codec: &'static Codec,
    mut entries: Vec<Entry>,
) -> Vec<Entry> {
    for entry in &mut entries {
        let Some((id, datum)) = framing::split(&entry.value) else { continue };
        match convert(&registry, need, codec, id, datum).await {
            Ok(value) => entry.value = value,
            Err(error) => entry.unreadable = Some(error.to_string().into()),
        }
    }
    entries
}

async fn convert(
    registry: &Registry,
    need: Need,
    codec: &Codec,
    id: SchemaId,
    datum: &[u8],
) -> Result<Bytes, Unreadable> {
    let writer = registry.schema(id, need).await?;
    if writer.has_header(&codec.header) {
        return Ok([&codec.header, datum].concat().into());
    }
    let mut value = writer.read(datum).map_err(|cause| Unreadable::Malformed { id, cause })?;
    drop_logical_types(&mut value);
    let unfit = |error| Unreadable::Schema { id, cause: format!("does not fit schemas/{}: {error}", codec.file) };
    codec.encode_value(value).map_err(unfit)
}

/// Avro lets a reader ignore a logical type, and the library does not. These two suit `id` and `time_us`.
fn drop_logical_types(value: &mut Value) {
    match value {
        Value::Record(fields) => fields.iter_mut().for_each(|(_, field)| drop_logical_types(field)),
        Value::Union(_, chosen) => drop_logical_types(chosen),
        Value::Uuid(uuid) => *value = Value::String(uuid.to_string()),
        Value::TimestampMicros(micros) => *value = Value::Long(*micros),
        _ => {}
    }
}
