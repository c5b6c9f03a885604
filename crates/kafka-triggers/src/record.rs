//! A record of a user's topic, and the event that it stands for.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use stepmill_core::candidate::public_headers;
use stepmill_core::{Field, Origin};
use stepmill_kafka::{headers_of, key_of, value_of};
use stepmill_rule::limits::{EVENT_BYTES, EVENT_ID_BYTES};
use stepmill_rule::{Format, Value};
use stepmill_triggers::Occurrence;

use crate::{Parts, cloud_event};

/// The key and the headers together. They are stored with every execution.
const DETAIL_BYTES: usize = 256 << 10;

/// Names in lower case.
pub(crate) type Headers = Vec<(String, Vec<u8>)>;

pub(crate) struct Record {
    pub partition: i32,
    pub offset: i64,
    /// `None` for a tombstone.
    pub value: Option<Bytes>,
    key: Option<Bytes>,
    headers: Headers,
    time_ms: Option<i64>,
}

/// Why a record is a dead letter.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub reason: &'static str,
    pub message: String,
}

/// `cause` follows "the record is".
pub(crate) fn undecodable(cause: impl Display) -> Refusal {
    Refusal { reason: "undecodable", message: format!("the record is {cause}") }
}

impl Record {
    pub fn of(message: &BorrowedMessage<'_>) -> Self {
        Self {
            partition: message.partition(),
            offset: message.offset(),
            value: value_of(message),
            key: key_of(message),
            headers: headers_of(message).map(|(name, value)| (name.to_lowercase(), value.to_vec())).collect(),
            time_ms: message.timestamp().to_millis(),
        }
    }

    pub fn size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len());
        self.key.iter().chain(&self.value).map(Bytes::len).chain(headers).sum()
    }

    /// Waits while the schema registry is needed and cannot be reached.
    pub async fn read(&self, parts: &Parts, topic: &str, format: Format) -> Result<Occurrence, Refusal> {
        within("the record's value", self.value.as_ref().map_or(0, Bytes::len), EVENT_BYTES)?;
        let (mut id, mut headers) = (format!("{topic}/{}/{}", self.partition, self.offset), self.headers.clone());
        let payload = match (format, self.value.as_deref()) {
            (Format::CloudEvents, value) if value.is_some() || cloud_event::is_binary(&headers) => {
                let payload = cloud_event::data(&mut headers, value.unwrap_or_default())?;
                id = cloud_event::identity(&headers)?;
                within("`source` with `id`", id.len(), EVENT_ID_BYTES)?;
                payload
            }
            (Format::Json, Some(value)) => text(value)?.to_owned(),
            (Format::Avro, Some(value)) => {
                let registry =
                    parts.access.registry().map_err(|cause| undecodable(format_args!("not read: {cause}")))?;
                registry.read_json(value).await.map_err(undecodable)?
            }
            _tombstone => "null".to_owned(),
        };
        within("the event, as JSON,", payload.len(), EVENT_BYTES)?;
        let event = parse(&payload)?;

        headers.retain(|(name, _)| !matches!(name.as_str(), "__key_schema_id" | "__value_schema_id"));
        // Brings the values of a repeated name together.
        headers.sort_by(|(one, _), (other, _)| one.cmp(other));
        let place =
            [("topic", topic.into()), ("partition", self.partition.to_string()), ("offset", self.offset.to_string())];
        let query = place.into_iter().chain(self.shown_key(parts, format).await);
        let origin = Origin {
            kind: "kafka".into(),
            id,
            time_us: self.time_ms.map_or_else(|| parts.clock.now_us(), |millis| millis.saturating_mul(1000)),
            headers: public_headers(headers.iter().map(|(name, value)| (name.as_str(), &value[..]))),
            query: query.map(|(name, value)| Field { name: name.into(), value: value.into() }).collect(),
        };
        let details = origin.headers.iter().chain(&origin.query).map(|field| field.name.len() + field.value.len());
        within("the record without its value", details.sum(), DETAIL_BYTES)?;
        Ok(Occurrence { origin, payload, event, depth: 0 })
    }

    /// A topic's keys have a serializer of their own, so those of an Avro topic may be Avro or anything else.
    async fn shown_key(&self, parts: &Parts, format: Format) -> Option<(&'static str, String)> {
        let key = self.key.as_deref()?;
        if let (Format::Avro, Ok(registry)) = (format, parts.access.registry())
            && let Ok(json) = registry.read_key_json(key).await
            && let Ok(value) = Value::from_json(&json)
        {
            return Some(("key", value.to_text()));
        }
        Some(match str::from_utf8(key).ok().filter(|text| !text.contains('\0')) {
            Some(text) => ("key", text.to_owned()),
            None => ("key_base64", BASE64_STANDARD.encode(key)),
        })
    }
}

pub(crate) fn text(bytes: &[u8]) -> Result<&str, Refusal> {
    let text = str::from_utf8(bytes).map_err(|error| undecodable(format_args!("not UTF-8: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

pub(crate) fn parse(json: &str) -> Result<Value, Refusal> {
    Value::from_json(json).map_err(|error| undecodable(format_args!("not valid JSON: {error}")))
}

fn within(what: &str, bytes: usize, most: usize) -> Result<(), Refusal> {
    let refusal = || Refusal { reason: "limit", message: format!("{what} has {bytes} bytes, and the limit is {most}") };
    (bytes <= most).then_some(()).ok_or_else(refusal)
}
