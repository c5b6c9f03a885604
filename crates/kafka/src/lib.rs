//! The [`Log`] on Apache Kafka.
//!
//! Kafka answers a connection's requests one after the other, so each job has a client of its own:
//!
//! | Client | Job |
//! |---|---|
//! | `appender` | Produces every message |
//! | `reader`, twice | Fetches the triggers, and the other topics, from offsets that the caller names |
//! | `group` | Learns which shards are this engine's, and fetches only `surplus` partitions |
//! | `offsets` | Asks where partitions end |

mod appender;
mod context;
mod group;
mod log;
mod offsets;
mod reader;
mod record;
mod releases;
mod settings;
mod surplus;
mod topics;

#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::sync::Arc;

use stepmill_ports::{Log, LogError};

pub use context::Logging;
pub use offsets::topic_ends;
pub use record::{headers_of, key_of, value_of};
pub use settings::Cluster;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot reach Kafka at {brokers}: {cause}")]
    Unreachable { brokers: String, cause: String },
    #[error("cannot set up the Kafka topic {topic}: {cause}")]
    Topic { topic: String, cause: String },
    #[error("the Kafka topic {topic} has {partitions} partitions, fewer than the {shards} shards")]
    TooFewPartitions { topic: String, partitions: usize, shards: u32 },
    #[error("cannot start a Kafka client: {0}")]
    Client(String),
}

/// Connects to `brokers` (`host:port,...`), and creates the namespace's topics where they are missing.
pub async fn connect(brokers: &str, namespace: &str, shards: u32) -> Result<Arc<dyn Log>, ConnectError> {
    let cluster = Arc::new(Cluster::new(brokers, namespace, shards));
    let log = tokio::task::spawn_blocking(move || {
        topics::create(&cluster)?;
        log::KafkaLog::start(cluster).map_err(client_failed)
    });
    let log = log.await.map_err(client_failed)??;
    log.await_leaders().await;
    Ok(Arc::new(log))
}

fn client_failed(cause: impl Display) -> ConnectError {
    ConnectError::Client(cause.to_string())
}

fn unavailable(cause: impl Display) -> LogError {
    LogError::Unavailable(cause.to_string())
}
