//! Every librdkafka setting and every deadline.

use std::time::Duration;

use rdkafka::ClientConfig;
use stepmill_ports::{MAX_MESSAGE_BYTES, Topic};

/// When the caller of an append or a lookup gets an error, whatever the client is doing.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_millis(2400);
/// When the client gives up. It is earlier, so that the client's more exact error usually arrives in time.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// Leaves room for the key and the framing.
pub(crate) const MAX_BATCH_BYTES: usize = MAX_MESSAGE_BYTES + (1 << 20);
/// What the shards of one topic prefetch together. Each may overshoot its share by one fetch.
const PREFETCH_KIB: u32 = 16 << 10;

/// A namespace on a set of brokers.
pub struct Cluster {
    pub brokers: String,
    pub shards: u32,
    namespace: String,
    topics: [String; Topic::ALL.len()],
}

impl Cluster {
    pub fn new(brokers: &str, namespace: &str, shards: u32) -> Self {
        let topics = Topic::ALL.map(|topic| format!("{namespace}.{}", topic.name()));
        Self { brokers: brokers.to_owned(), shards, namespace: namespace.to_owned(), topics }
    }

    pub fn topic(&self, topic: Topic) -> &str {
        &self.topics[topic as usize]
    }

    pub fn client(&self, job: &str) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("client.id", format!("stepmill-{job}"))
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false")
            .set("reconnect.backoff.max.ms", "500")
            .set("socket.connection.setup.timeout.ms", "5000")
            .set("socket.timeout.ms", "10000")
            // How long a topic may be unknown before it counts as deleted.
            .set("topic.metadata.propagation.max.ms", "5000");
        config
    }

    pub fn appender(&self) -> ClientConfig {
        let mut config = self.client("appender");
        config
            .set("enable.idempotence", "true")
            // A lone message leaves at once. Under load, messages gather while the few requests are in flight.
            .set("linger.ms", "0")
            .set("max.in.flight.requests.per.connection", "2")
            .set("message.timeout.ms", REQUEST_TIMEOUT.as_millis().to_string())
            .set("message.max.bytes", MAX_BATCH_BYTES.to_string())
            .set("queue.buffering.max.messages", "1000000")
            .set("queue.buffering.max.kbytes", (256 << 10).to_string())
            .set("retry.backoff.ms", "50")
            .set("retry.backoff.max.ms", "500");
        config
    }

    pub fn reader(&self) -> ClientConfig {
        let share_kib = (PREFETCH_KIB / self.shards).clamp(64, 1024);
        // librdkafka assigns partitions only to a consumer that names a group, although this one never joins it.
        let mut config = self.consumer("reader");
        config
            .set("auto.offset.reset", "error")
            .set("isolation.level", "read_committed")
            // A new tail, or one that has room again, waits for the fetch in flight to end.
            .set("fetch.wait.max.ms", "50")
            .set("fetch.queue.backoff.ms", "5")
            .set("fetch.error.backoff.ms", "100")
            .set("fetch.max.bytes", (8 << 20).to_string())
            .set("max.partition.fetch.bytes", (share_kib << 10).to_string())
            .set("queued.max.messages.kbytes", share_kib.to_string())
            // A queued message costs a few hundred bytes more than its value.
            .set("queued.min.messages", (share_kib * 8).to_string());
        config
    }

    pub fn group(&self) -> ClientConfig {
        let mut config = self.consumer("group");
        config
            // Notices partitions that are added, and reads them from their start.
            .set("topic.metadata.refresh.interval.ms", "2000")
            .set("auto.offset.reset", "earliest")
            .set("queued.max.messages.kbytes", PREFETCH_KIB.to_string())
            .set("fetch.queue.backoff.ms", "5")
            .set("group.protocol", "classic")
            .set("partition.assignment.strategy", "cooperative-sticky")
            .set("session.timeout.ms", "6000")
            .set("heartbeat.interval.ms", "500");
        config
    }

    /// A member of the group that reads one of the users' topics. It commits only the offsets that it is told to store.
    pub fn topic_reader(&self, topic: &str) -> ClientConfig {
        let mut config = self.group();
        config
            .set("client.id", "stepmill-topic-reader")
            .set("group.id", format!("{}.read.{topic}", self.namespace))
            .set("enable.auto.commit", "true")
            .set("auto.commit.interval.ms", "1000")
            .set("isolation.level", "read_committed")
            .set("queued.max.messages.kbytes", "4096")
            .set("fetch.max.bytes", (8 << 20).to_string())
            .set("fetch.wait.max.ms", "100")
            // Only these tell whether it is in its group.
            .set("statistics.interval.ms", "1000");
        config
    }

    pub fn offsets(&self) -> ClientConfig {
        let mut config = self.client("offsets");
        // Otherwise an outside producer's open transaction hides the entries acknowledged since it began.
        config.set("isolation.level", "read_uncommitted");
        config
    }

    fn consumer(&self, job: &str) -> ClientConfig {
        let mut config = self.client(job);
        config
            .set("group.id", &self.namespace)
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false");
        config
    }
}
