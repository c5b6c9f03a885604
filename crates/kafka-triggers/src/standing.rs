//! Whether a reader is in its group. The client rejoins by itself, and says nothing while it cannot.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::error::RDKafkaErrorCode::{TopicAuthorizationFailed, UnknownTopic, UnknownTopicOrPartition};
use rdkafka::{ClientContext, Statistics};
use stepmill_kafka::Logging;

/// Longer than the rebalance after another member's crash.
const GRACE: Duration = Duration::from_secs(10);

pub(crate) struct Standing {
    last_seen_in: Mutex<Instant>,
}

impl Standing {
    pub fn new() -> Self {
        Self { last_seen_in: Mutex::new(Instant::now()) }
    }

    pub fn confirm(&self) {
        *self.last_seen_in.lock() = Instant::now();
    }

    pub fn is_out(&self) -> bool {
        self.unconfirmed_for() > GRACE
    }

    pub fn unconfirmed_for(&self) -> Duration {
        self.last_seen_in.lock().elapsed()
    }
}

/// Hears the client's reports.
pub(crate) struct Watcher {
    standing: Arc<Standing>,
    /// Then the client does not join. One rule's mistake must not take every gateway out of service.
    lacks_topic: AtomicBool,
}

impl Watcher {
    pub fn new(standing: Arc<Standing>) -> Self {
        Self { standing, lacks_topic: AtomicBool::new(false) }
    }
}

impl ClientContext for Watcher {
    fn stats(&self, statistics: Statistics) {
        let Some(group) = statistics.cgrp else { return };
        if group.state == "up" && (group.join_state == "steady" || self.lacks_topic.load(Relaxed)) {
            self.standing.confirm();
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if let Some(UnknownTopic | UnknownTopicOrPartition | TopicAuthorizationFailed) = error.rdkafka_error_code() {
            self.lacks_topic.store(true, Relaxed);
        }
        Logging.error(error, reason);
    }
}

impl ConsumerContext for Watcher {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if matches!(rebalance, Rebalance::Assign(added) if added.count() > 0) {
            self.lacks_topic.store(false, Relaxed);
        }
    }
}
