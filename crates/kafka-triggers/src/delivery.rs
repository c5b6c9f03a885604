//! Makes a batch durable: for each rule that listens, every record becomes a trigger, a miss or a dead letter.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::{StreamExt, stream};
use stepmill_definitions::RuleVersion;
use stepmill_rule::limits::EVENT_BYTES;
use stepmill_rule::{Format, TriggerSource};
use stepmill_triggers::Occurrence;
use stepmill_wire::DeadLetter;

use crate::Parts;
use crate::access::reads;
use crate::record::{Record, Refusal};

/// A small record may decode to a large event, so a batch is delivered in parts of about this size.
const DECODED_BYTES: usize = 4 << 20;

/// Each has a copy of the part while it is routed.
const CONCURRENT_RULES: usize = 16;

/// The rules that listened to a topic when a batch was delivered.
pub(crate) struct Audience(Vec<Listener>);

struct Listener {
    rule: Arc<RuleVersion>,
    format: Format,
    starts: Vec<i64>,
}

impl Listener {
    /// A partition that is newer than the rule is read from its beginning.
    fn start(&self, partition: i32) -> i64 {
        self.starts.get(partition as usize).copied().unwrap_or_default()
    }

    fn wants(&self, record: &Record) -> bool {
        record.offset >= self.start(record.partition)
    }
}

impl Audience {
    async fn of(parts: &Parts, topic: &str) -> Self {
        // A rule that this process cannot serve holds the batch back, until the supervisor stops the reader.
        let servable = || async {
            let mut all = parts.definitions.kafka_listeners().await.map_err(|error| error.to_string())?;
            let rules = all.remove(topic).unwrap_or_default();
            parts.access.check_formats(topic, &rules).map(|()| rules)
        };
        let rules = persistently(topic, servable).await;
        let permitted = rules.iter().filter(|rule| parts.access.permit(rule.key.tenant(), topic).is_ok());
        let mut listeners = Vec::new();
        for rule in permitted {
            for format in [Format::Avro, Format::Json, Format::CloudEvents] {
                if rule.rule.triggers.iter().any(|trigger| reads(&trigger.source, topic, format)) {
                    let starts = rule.topic_starts.get(topic).cloned().unwrap_or_default();
                    listeners.push(Listener { rule: rule.clone(), format, starts });
                }
            }
        }
        Self(listeners)
    }

    pub fn earliest_start(&self, partition: i32) -> Option<i64> {
        self.0.iter().map(|listener| listener.start(partition)).min()
    }
}

/// Waits through outages. The rules are read after the records, so a rule is among them if its save had been answered
/// when a record was written.
pub(crate) async fn deliver(parts: &Parts, topic: &str, batch: &[Record]) -> Audience {
    let audience = Audience::of(parts, topic).await;
    for format in [Format::Avro, Format::Json, Format::CloudEvents] {
        let listeners = Vec::from_iter(audience.0.iter().filter(|listener| listener.format == format));
        let (mut readings, mut bytes) = (Vec::new(), 0);
        for record in batch {
            if !listeners.iter().any(|listener| listener.wants(record)) {
                continue;
            }
            let reading = record.read(parts, topic, format).await;
            bytes += reading.as_ref().map_or(0, decoded_size);
            readings.push((record, reading));
            if bytes >= DECODED_BYTES {
                deliver_to_all(parts, topic, &listeners, &readings).await;
                (readings, bytes) = (Vec::new(), 0);
            }
        }
        deliver_to_all(parts, topic, &listeners, &readings).await;
    }
    audience
}

/// The key, which is decoded too, is in the query.
fn decoded_size(occurrence: &Occurrence) -> usize {
    occurrence.payload.len() + occurrence.origin.query.iter().map(|field| field.value.len()).sum::<usize>()
}

async fn deliver_to_all(
    parts: &Parts,
    topic: &str,
    listeners: &[&Listener],
    readings: &[(&Record, Result<Occurrence, Refusal>)],
) {
    let deliveries = Vec::from_iter(listeners.iter().map(|listener| deliver_to(parts, topic, listener, readings)));
    stream::iter(deliveries).buffer_unordered(CONCURRENT_RULES).collect::<()>().await;
}

async fn deliver_to(
    parts: &Parts,
    topic: &str,
    listener: &Listener,
    readings: &[(&Record, Result<Occurrence, Refusal>)],
) {
    let (mut occurrences, mut letters) = (Vec::new(), Vec::new());
    for (record, reading) in readings.iter().filter(|(record, _)| listener.wants(record)) {
        match reading {
            Ok(occurrence) => occurrences.push(occurrence),
            Err(Refusal { reason, message }) => letters.push(DeadLetter {
                tenant: Some(listener.rule.key.tenant().into()),
                rule: Some(listener.rule.key.rule().into()),
                reason: (*reason).into(),
                message: message.clone(),
                topic: Some(topic.into()),
                partition: Some(record.partition),
                offset: Some(record.offset),
                time_us: parts.clock.now_us(),
                record: record
                    .value
                    .as_ref()
                    .map(|value| value.slice(..value.len().min(EVENT_BYTES)))
                    .unwrap_or_default(),
            }),
        }
    }
    if !occurrences.is_empty() {
        let accepts = |source: &TriggerSource| reads(source, topic, listener.format);
        let copies = || occurrences.iter().copied().cloned().collect();
        persistently(topic, || parts.router.route_to_rule(&listener.rule, &accepts, copies())).await;
    }
    if !letters.is_empty() {
        persistently(topic, || parts.router.set_aside(letters.clone())).await;
    }
}

async fn persistently<T, E: Display, Try>(topic: &str, attempt: impl FnMut() -> Try) -> T
where
    Try: Future<Output = Result<T, E>>,
{
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
    let retried = attempt
        .retry(backoff.with_max_delay(Duration::from_secs(3)).without_max_times())
        .notify(|error, _| tracing::warn!(topic, "the topic's records are waiting: {error}"));
    retried.await.unwrap_or_else(|_| unreachable!("the attempts have no end"))
}
