//! What cannot be reached through `Log`. The rest is in the system tests.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use stepmill_ports::{Clock, LogError, Message, SystemClock, Topic};

use crate::appender::Appender;
use crate::connect;
use crate::releases::Releases;
use crate::settings::Cluster;

fn one() -> Vec<Message> {
    vec![Message { key: "key".into(), value: "value".into() }]
}

#[tokio::test]
async fn trimming_keeps_what_is_recent_or_not_released() {
    let brokers = std::env::var("STEPMILL_TEST_KAFKA").unwrap_or_else(|_| "127.0.0.1:19092".into());
    let namespace = format!("trim_{}", SystemClock.now_us());
    let log = connect(&brokers, &namespace, 1).await.expect("`make servers-start` starts Kafka");
    let mut times_ms = Vec::new();
    for _ in 0..4 {
        times_ms.push(log.append(Topic::Steps, 0, one()).await.unwrap().log_time_us.unwrap() / 1000);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    for (keep_from_ms, first_kept) in [(times_ms[1], 1), (times_ms[3], 2), (times_ms[3] + 1, 2)] {
        let cluster = Cluster::new(&brokers, &namespace, 1);
        let releases = Releases::new(1);
        releases.note(Topic::Steps, 0, 2);
        tokio::task::spawn_blocking(move || releases.trim(&cluster, keep_from_ms)).await.unwrap().unwrap();

        assert!(matches!(log.tail(Topic::Steps, 0, first_kept - 1).next().await, Err(LogError::Gap(_))));
        assert_eq!(log.tail(Topic::Steps, 0, first_kept).next().await.unwrap()[0].offset, first_kept);
    }
}

/// A real broker cannot be made to give this error on demand.
#[tokio::test]
async fn appends_go_on_after_a_fatal_producer_error() {
    let broker = MockCluster::new(1).unwrap();
    let cluster = Arc::new(Cluster::new(&broker.bootstrap_servers(), "fatal", 1));
    for topic in Topic::ALL {
        broker.create_topic(cluster.topic(topic), 1, 1).unwrap();
    }
    let appender = Appender::start(cluster).unwrap();
    let append = || appender.append(Topic::Steps, 0, &one());
    append().await.unwrap();

    broker.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER]);
    append().await.unwrap_err();
    assert!(append().await.unwrap_err().to_string().contains("Fatal"));

    assert_eq!(append().await.unwrap().offset, 1);
}
