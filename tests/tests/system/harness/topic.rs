//! Any Kafka topic, in the hands of its operator and its producers.

use super::outsider::Position;
use super::{Deployment, PATIENCE, RUNTIME, wait_until};
use futures_util::future::join_all;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

const LARGEST_RECORD: &str = "10000000";

pub struct Topic {
    pub name: String,
    pub client: ClientConfig,
}

#[derive(Clone, Copy, Default)]
pub struct Record<'a> {
    pub partition: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [(&'a str, &'a [u8])],
    pub time_ms: Option<i64>,
}

pub fn record(value: &(impl AsRef<[u8]> + ?Sized)) -> Record<'_> {
    Record { value: Some(value.as_ref()), ..Record::default() }
}

impl Topic {
    /// `{namespace}.{name}`, which need not exist.
    pub fn named(deployment: &Deployment, name: &str) -> Self {
        let mut client = ClientConfig::new();
        client.set("bootstrap.servers", &deployment.kafka).set("message.max.bytes", LARGEST_RECORD);
        Self { name: format!("{}.{name}", deployment.namespace), client }
    }

    pub fn create(self, partitions: usize) -> Self {
        let topic = NewTopic::new(&self.name, partitions as i32, TopicReplication::Fixed(1));
        let topics = [topic.set("max.message.bytes", LARGEST_RECORD)];
        RUNTIME.block_on(self.admin().create_topics(&topics, &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
        self
    }

    pub fn grow_to(&self, partitions: usize) {
        let growth = [NewPartitions::new(&self.name, partitions)];
        RUNTIME.block_on(self.admin().create_partitions(&growth, &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client.create().unwrap()
    }

    fn await_partitions(&self, partitions: usize) {
        let consumer: BaseConsumer = self.client.create().unwrap();
        wait_until("the broker lists the partitions", || {
            consumer.fetch_metadata(Some(&self.name), PATIENCE).unwrap().topics()[0].partitions().len() == partitions
        });
    }

    pub fn send<'a>(&self, records: impl IntoIterator<Item = Record<'a>>) -> Vec<Position> {
        self.send_compressed("none", records)
    }

    pub fn send_compressed<'a>(&self, codec: &str, records: impl IntoIterator<Item = Record<'a>>) -> Vec<Position> {
        let producer: FutureProducer =
            self.client.clone().set("compression.type", codec).set("enable.idempotence", "true").create().unwrap();
        let deliveries = records.into_iter().map(|Record { partition, key, value, headers, time_ms }| {
            let add = |all: OwnedHeaders, &(key, value): &(&str, &[u8])| all.insert(Header { key, value: Some(value) });
            let record = FutureRecord { key, payload: value, timestamp: time_ms, ..FutureRecord::to(&self.name) };
            let record = record.partition(partition).headers(headers.iter().fold(OwnedHeaders::new(), add));
            producer.send_result(record).unwrap()
        });
        let delivered = RUNTIME.block_on(join_all(deliveries)).into_iter().map(|result| result.unwrap().unwrap());
        delivered.map(|delivery| Position { partition: delivery.partition, offset: delivery.offset }).collect()
    }

    /// As an operator resets a group that has no members.
    pub fn rewind(&self, group: &str, partition: i32) {
        let consumer: BaseConsumer = self.client.clone().set("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, partition, Offset::Offset(0)).unwrap();
        consumer.commit(&list, CommitMode::Sync).unwrap();
    }

    /// Where a consumer group would go on reading a partition.
    pub fn committed(&self, group: &str, partition: i32) -> Option<i64> {
        let consumer: BaseConsumer = self.client.clone().set("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.name, partition);
        let offset = consumer.committed_offsets(list, PATIENCE).unwrap().elements()[0].offset();
        offset.to_raw().filter(|&offset| offset >= 0)
    }
}
