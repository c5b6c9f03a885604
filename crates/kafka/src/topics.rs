//! Creates the namespace's topics. Everything here blocks.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::metadata::Metadata;
use stepmill_ports::Topic;
use tokio::runtime::Handle;

use crate::context::Logging;
use crate::settings::{Cluster, MAX_BATCH_BYTES};
use crate::{ConnectError, client_failed};

const METADATA_TIMEOUT: Duration = Duration::from_secs(10);
const CREATION_TIMEOUT: Duration = Duration::from_secs(30);
const WEEK_MS: &str = "604800000";

pub(crate) fn create(cluster: &Cluster) -> Result<(), ConnectError> {
    let admin = cluster.client("admin").create_with_context(Logging).map_err(client_failed)?;
    let mut missing = Vec::new();
    let mut brokers = 0;
    for topic in Topic::ALL {
        let metadata = describe(&admin, cluster, topic)?;
        brokers = metadata.brokers().len();
        if partitions(cluster, topic, &metadata)?.is_none() {
            missing.push(topic);
        }
    }
    if !missing.is_empty() {
        request(&admin, cluster, &missing, brokers)?;
    }
    // Brokers hear of a new topic a moment after the controller has created it.
    let deadline = Instant::now() + CREATION_TIMEOUT;
    for topic in missing {
        while partitions(cluster, topic, &describe(&admin, cluster, topic)?)?.is_none() {
            if Instant::now() > deadline {
                return Err(failed(cluster.topic(topic), "it was created, but the brokers do not list it"));
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(())
}

fn describe(admin: &AdminClient<Logging>, cluster: &Cluster, topic: Topic) -> Result<Metadata, ConnectError> {
    admin
        .inner()
        .fetch_metadata(Some(cluster.topic(topic)), METADATA_TIMEOUT)
        .map_err(|cause| ConnectError::Unreachable { brokers: cluster.brokers.clone(), cause: cause.to_string() })
}

/// `None` if the topic does not exist yet.
fn partitions(cluster: &Cluster, topic: Topic, metadata: &Metadata) -> Result<Option<usize>, ConnectError> {
    let name = cluster.topic(topic);
    let Some(listed) = metadata.topics().first() else { return Ok(None) };
    let partitions = listed.partitions().len();
    match listed.error().map(RDKafkaErrorCode::from) {
        Some(RDKafkaErrorCode::UnknownTopicOrPartition | RDKafkaErrorCode::LeaderNotAvailable) => Ok(None),
        Some(code) => Err(failed(name, code)),
        None if partitions < cluster.shards as usize => {
            Err(ConnectError::TooFewPartitions { topic: name.to_owned(), partitions, shards: cluster.shards })
        }
        None => Ok(Some(partitions)),
    }
}

fn request(
    admin: &AdminClient<Logging>,
    cluster: &Cluster,
    topics: &[Topic],
    brokers: usize,
) -> Result<(), ConnectError> {
    let max_bytes = MAX_BATCH_BYTES.to_string();
    // An acknowledged message is on two brokers, or else on disk.
    let (replicas, durability) =
        if brokers >= 3 { (3, ("min.insync.replicas", "2")) } else { (1, ("flush.messages", "1")) };
    let new_topic = |&topic: &Topic| {
        NewTopic::new(cluster.topic(topic), cluster.shards as i32, TopicReplication::Fixed(replicas))
            .set(durability.0, durability.1)
            .set("cleanup.policy", "delete")
            .set("retention.ms", if topic.is_trimmed() { "-1" } else { WEEK_MS })
            .set("retention.bytes", "-1")
            .set("max.message.bytes", &max_bytes)
            .set("message.timestamp.type", if topic == Topic::Steps { "LogAppendTime" } else { "CreateTime" })
    };
    let new_topics: Vec<NewTopic> = topics.iter().map(new_topic).collect();
    let options = AdminOptions::new().request_timeout(Some(CREATION_TIMEOUT)).operation_timeout(Some(CREATION_TIMEOUT));
    let results = Handle::current().block_on(admin.create_topics(&new_topics, &options));
    for result in results.map_err(|cause| failed(cluster.topic(topics[0]), cause))? {
        match result {
            // Another process got there first.
            Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((name, code)) => return Err(failed(&name, code)),
        }
    }
    Ok(())
}

fn failed(topic: &str, cause: impl ToString) -> ConnectError {
    ConnectError::Topic { topic: topic.to_owned(), cause: cause.to_string() }
}
