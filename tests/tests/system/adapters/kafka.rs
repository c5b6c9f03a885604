//! What only Kafka has: other members, other producers, and an operator.

use super::{SHARDS, assigned, connect_kafka, messages, read, read_values, run};
use crate::harness::{Backend, Deployment, wait_until};
use futures_util::future::join_all;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use std::time::{Duration, Instant};
use stepmill_ports::{LogError, Topic};

const TIMEOUT: Duration = Duration::from_secs(60);

fn client(deployment: &Deployment) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &deployment.kafka);
    config
}

fn admin(deployment: &Deployment) -> AdminClient<DefaultClientContext> {
    client(deployment).create().unwrap()
}

fn name(deployment: &Deployment, topic: Topic) -> String {
    format!("{}.{}", deployment.namespace, topic.name())
}

#[test]
fn processes_that_start_together_create_durable_topics() {
    let deployment = Deployment::new(Backend::Cluster);
    run(async {
        for log in join_all([(); 3].map(|()| connect_kafka(&deployment))).await {
            log.append(Topic::Triggers, 1, messages(["hello"])).await.unwrap();
        }

        let admin = admin(&deployment);
        for (topic, retention) in [(Topic::Triggers, "-1"), (Topic::Steps, "-1"), (Topic::Outcomes, "604800000")] {
            let name = name(&deployment, topic);
            let configs = admin.describe_configs(&[ResourceSpecifier::Topic(&name)], &AdminOptions::new()).await;
            let config = configs.unwrap().remove(0).unwrap();
            let setting = |name| config.get(name).unwrap().value.clone().unwrap();
            assert_eq!(setting("retention.ms"), retention);
            assert!(setting("flush.messages") == "1" || setting("min.insync.replicas") == "2");
        }

        let refusal = stepmill_kafka::connect(&deployment.kafka, &deployment.namespace, 3).await.err().unwrap();
        assert!(refusal.to_string().contains("has 2 partitions, fewer than the 3 shards"), "{refusal}");
    });
}

#[test]
fn a_second_member_takes_a_shard_and_hands_it_back() {
    let deployment = Deployment::new(Backend::Cluster);
    run(async {
        let (first_log, second_log) = tokio::join!(connect_kafka(&deployment), connect_kafka(&deployment));
        let mut first = first_log.join().unwrap();
        assigned(&mut first, SHARDS).await;

        let mut second = second_log.join().unwrap();
        let moved = assigned(&mut second, 1).await[0];
        assert_eq!(*first.borrow(), Some([1 - moved].into()));
        first_log.append(Topic::Triggers, moved, messages(["0", "1"])).await.unwrap();
        assert_eq!(read_values(&mut second_log.tail(Topic::Triggers, moved, 1), 1).await, ["1"]);

        let leaving = Instant::now();
        second_log.leave().await;
        assigned(&mut first, SHARDS).await;
        assert!(leaving.elapsed() < Duration::from_secs(5), "it waited out the session: {:?}", leaving.elapsed());
        assert_eq!(read_values(&mut first_log.tail(Topic::Triggers, moved, 0), 2).await, ["0", "1"]);
    });
}

#[test]
fn partitions_beyond_the_shards_are_not_assigned() {
    let deployment = Deployment::new(Backend::Cluster);
    run(async {
        stepmill_kafka::connect(&deployment.kafka, &deployment.namespace, SHARDS + 2).await.unwrap();
        let log = connect_kafka(&deployment).await;
        let shards = log.join().unwrap().wait_for(Option::is_some).await.unwrap().clone();
        assert_eq!(shards, Some([0, 1].into()));
    });
}

#[test]
fn released_triggers_show_as_the_groups_offsets_and_move_no_tail() {
    let deployment = Deployment::new(Backend::Cluster);
    let log = run(connect_kafka(&deployment));
    run(async {
        assigned(&mut log.join().unwrap(), SHARDS).await;
        log.append(Topic::Triggers, 1, messages(["0", "1", "2"])).await.unwrap();
    });
    log.release(Topic::Triggers, 1, 2);

    let monitor: BaseConsumer = client(&deployment).set("group.id", &deployment.namespace).create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition(&name(&deployment, Topic::Triggers), 1);
    wait_until("the offset is committed", || {
        monitor.committed_offsets(partitions.clone(), TIMEOUT).unwrap().elements()[0].offset() == Offset::Offset(2)
    });
    assert_eq!(run(read_values(&mut log.tail(Topic::Triggers, 1, 0), 3)), ["0", "1", "2"]);
}

#[test]
fn outside_producers_may_compress_abort_and_send_null() {
    let deployment = Deployment::new(Backend::Cluster);
    let log = run(connect_kafka(&deployment));
    run(assigned(&mut log.join().unwrap(), SHARDS));
    let topic = name(&deployment, Topic::Triggers);
    let send = |producer: &BaseProducer, value: Option<&str>| {
        let record = BaseRecord { payload: value, ..BaseRecord::<(), str>::to(&topic).partition(0) };
        producer.send(record).map_err(|(error, _)| error).unwrap();
        producer.flush(TIMEOUT).unwrap();
    };
    let mut tail = log.tail(Topic::Triggers, 0, 0);

    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        // Long and repetitive, or the producer would send it as it is.
        let value = codec.repeat(1000);
        send(&client(&deployment).set("compression.type", codec).create().unwrap(), Some(&value));
        assert_eq!(run(read_values(&mut tail, 1)), [value]);
    }

    let producer: BaseProducer = client(&deployment).set("transactional.id", &deployment.namespace).create().unwrap();
    producer.init_transactions(TIMEOUT).unwrap();
    producer.begin_transaction().unwrap();
    send(&producer, Some("aborted"));
    let ours = run(async { log.append(Topic::Triggers, 0, messages(["ours"])).await }).unwrap();
    assert!(run(log.end_offset(Topic::Triggers, 0)).unwrap() > ours.offset);
    producer.abort_transaction(TIMEOUT).unwrap();
    producer.begin_transaction().unwrap();
    send(&producer, Some("committed"));
    send(&producer, None);
    producer.commit_transaction(TIMEOUT).unwrap();

    assert_eq!(run(read_values(&mut tail, 3)), ["ours", "committed", ""]);
}

#[test]
fn a_deleted_topic_is_a_gap() {
    let deployment = Deployment::new(Backend::Cluster);
    run(async {
        let log = connect_kafka(&deployment).await;
        log.append(Topic::Steps, 0, messages(["step"])).await.unwrap();
        let mut tail = log.tail(Topic::Steps, 0, 0);
        read(&mut tail, 1).await;

        let deleted = admin(&deployment).delete_topics(&[&name(&deployment, Topic::Steps)], &AdminOptions::new()).await;
        deleted.unwrap().remove(0).unwrap();

        assert!(matches!(tail.next().await, Err(LogError::Gap(_))));
        assert!(matches!(log.tail(Topic::Steps, 0, 0).next().await, Err(LogError::Gap(_))));
        assert!(matches!(log.end_offset(Topic::Steps, 0).await, Err(LogError::Gap(_))));
        assert!(log.append(Topic::Steps, 0, messages(["step"])).await.is_err());
    });
}
