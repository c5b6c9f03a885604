//! Reaches Kafka and the CQL server as another program would: with stock clients and `schemas/*.avsc`, and none of
//! Stepmill's code.

use super::{Deployment, PATIENCE, RUNTIME, SHARDS, npm_package, project_file, unique};
use data_encoding::BASE64;
use futures_util::future::join_all;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use scylla::client::session_builder::SessionBuilder;
use serde_json::Value;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The partition that Java's producer picks for a key.
pub fn home_partition(key: &str) -> i32 {
    ((murmur2::murmur2(key.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % SHARDS) as i32
}

pub fn encode(schema: &str, records: &[Value]) -> Vec<Vec<u8>> {
    let lines = convert("encode", &schema_file(schema), records.iter().map(Value::to_string));
    lines.lines().map(|line| BASE64.decode(line.as_bytes()).unwrap()).collect()
}

fn decode(schema: &str, records: &[Vec<u8>]) -> Vec<Value> {
    let lines = convert("decode", &schema_file(schema), records.iter().map(|record| BASE64.encode(record)));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn schema_file(name: &str) -> PathBuf {
    project_file(&format!("schemas/{name}.avsc"))
}

pub(super) fn convert(direction: &str, schema: &Path, lines: impl Iterator<Item = String>) -> String {
    npm_package("avsc");
    let mut input = tempfile::tempfile().unwrap();
    lines.for_each(|line| writeln!(input, "{line}").unwrap());
    input.rewind().unwrap();
    let mut node = Command::new("node");
    node.arg(project_file("tests/avro.js")).arg(direction).arg(schema);
    let output = node.stdin(input).output().expect("Node.js is needed: install version 20 or later");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub partition: i32,
    pub offset: i64,
}

/// Writes to `triggers`.
pub struct Producer {
    client: FutureProducer,
    topic: String,
}

impl Producer {
    pub fn new(deployment: &Deployment, settings: &[(&str, &str)]) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &deployment.kafka);
        for (name, value) in settings {
            config.set(*name, *value);
        }
        Self { client: config.create().unwrap(), topic: format!("{}.triggers", deployment.namespace) }
    }

    /// Sends keys and values, in order, and gives where each landed.
    pub fn send<'a>(&self, records: impl IntoIterator<Item = (&'a str, Option<&'a [u8]>)>) -> Vec<Position> {
        let deliveries = records.into_iter().map(|(key, payload)| {
            let record = FutureRecord { payload, ..FutureRecord::to(&self.topic).key(key) };
            self.client.send_result(record).unwrap()
        });
        let delivered = RUNTIME.block_on(join_all(deliveries)).into_iter().map(|result| result.unwrap().unwrap());
        delivered.map(|delivery| Position { partition: delivery.partition, offset: delivery.offset }).collect()
    }
}

/// Reads every partition of a topic, from where it ended when the reader was made.
pub struct Reader {
    client: BaseConsumer,
    topic: String,
    next_offsets: Vec<i64>,
    decoded: Vec<Value>,
}

impl Reader {
    pub fn new(deployment: &Deployment, topic: &str) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &deployment.kafka).set("group.id", unique("reader"));
        config.set("enable.auto.commit", "false").set("fetch.wait.max.ms", "50");
        let topic = format!("{}.{topic}", deployment.namespace);
        let mut reader = Self { client: config.create().unwrap(), topic, next_offsets: vec![], decoded: vec![] };
        reader.next_offsets = reader.end_offsets();
        let mut partitions = TopicPartitionList::new();
        for (partition, offset) in (0..).zip(&reader.next_offsets) {
            partitions.add_partition_offset(&reader.topic, partition, Offset::Offset(*offset)).unwrap();
        }
        reader.client.assign(&partitions).unwrap();
        reader
    }

    fn end_offsets(&self) -> Vec<i64> {
        let end_of = |partition| self.client.fetch_watermarks(&self.topic, partition, PATIENCE).unwrap().1;
        (0..SHARDS as i32).map(end_of).collect()
    }

    /// The values that have come since the last call.
    pub fn new_values(&mut self) -> Vec<Vec<u8>> {
        let end_offsets = self.end_offsets();
        let mut values = Vec::new();
        while self.next_offsets.iter().zip(&end_offsets).any(|(next, end)| next < end) {
            let message = self.client.poll(PATIENCE).expect("the topic ends early").unwrap();
            self.next_offsets[message.partition() as usize] = message.offset() + 1;
            values.push(message.payload().unwrap_or_default().to_vec());
        }
        values
    }

    /// All the records so far, decoded with `schemas/{schema}.avsc`.
    pub fn records(&mut self, schema: &str) -> &[Value] {
        let values = self.new_values();
        if !values.is_empty() {
            self.decoded.extend(decode(schema, &values));
        }
        &self.decoded
    }
}

/// Runs `query`, in the deployment's keyspace, and gives every cell that holds bytes.
pub fn select_blobs(deployment: &Deployment, query: &str) -> Vec<Vec<u8>> {
    RUNTIME.block_on(async {
        let builder = SessionBuilder::new().known_nodes(deployment.scylla.split(','));
        let session = builder.use_keyspace(&deployment.namespace, false).build().await.unwrap();
        let result = session.query_unpaged(query, ()).await.unwrap().into_rows_result().unwrap();
        let cells = result.rows::<scylla::value::Row>().unwrap().flat_map(|row| row.unwrap().columns);
        cells.filter_map(|cell| cell?.into_blob()).collect()
    })
}
