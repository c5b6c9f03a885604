//! What the clients do with the errors that belong to no call.

use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

pub struct Logging;

impl ClientContext for Logging {
    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            // Every client repeats these all through an outage, which the failing calls report anyway.
            Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::BrokerTransportFailure) => {
                tracing::debug!("Kafka: {reason}");
            }
            _ => tracing::warn!("Kafka: {reason}"),
        }
    }
}

impl ConsumerContext for Logging {}

/// A consumer keeps its errors and log lines until it is polled.
pub(crate) fn log_events(consumer: &BaseConsumer<Logging>) {
    while consumer.poll(Duration::from_millis(1)).is_some() {}
}
