use super::{ACKNOWLEDGE_WITHIN, Sender, Trigger};
use crate::ledger::SharedLedger;
use crate::options::Options;
use crate::workload::TENANT;
use anyhow::{Context, Result, ensure};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext};
use stepmill_wire::Avro;

pub struct KafkaSender {
    producer: ThreadedProducer<Refusals>,
    topic: String,
    rules: Vec<String>,
}

struct Refusals(SharedLedger);

impl ClientContext for Refusals {}

impl ProducerContext for Refusals {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        if let Err((error, _)) = result {
            self.0.lock().refuse(number, error.to_string());
        }
    }
}

impl KafkaSender {
    pub fn connect(options: &Options, rules: &[String], ledger: SharedLedger) -> Result<Self> {
        let brokers = options.kafka.as_deref().context("--via kafka needs --kafka")?;
        let producer: ThreadedProducer<Refusals> = ClientConfig::new()
            .set("bootstrap.servers", brokers)
            .set("partitioner", "murmur2_random")
            .set("enable.idempotence", "true")
            .set("allow.auto.create.topics", "false")
            .set("socket.nagle.disable", "true")
            .set("message.timeout.ms", ACKNOWLEDGE_WITHIN.as_millis().to_string())
            .create_with_context(Refusals(ledger))?;
        let topic = format!("{}.triggers", options.namespace);
        let metadata = producer.client().fetch_metadata(Some(&topic), ACKNOWLEDGE_WITHIN);
        let metadata = metadata.with_context(|| format!("cannot reach Kafka at {brokers}"))?;
        let exists = metadata.topics().iter().any(|found| !found.partitions().is_empty());
        ensure!(exists, "there is no topic {topic}; is --namespace the server's?");
        // Records go to the hosts that the brokers advertise, not to the ones that were given.
        metadata.brokers().iter().try_for_each(|broker| options.check_host(broker.host()))?;
        Ok(Self { producer, topic, rules: rules.to_vec() })
    }
}

impl Sender for KafkaSender {
    fn send(&self, trigger: Trigger) {
        let rule = &self.rules[trigger.rule];
        let key = format!("{TENANT}/{rule}");
        let value = stepmill_wire::Trigger {
            tenant: TENANT.into(),
            rule: rule.as_str().into(),
            id: trigger.event_id,
            payload: trigger.event,
            kind: "kafka".into(),
            ..Default::default()
        }
        .encode();
        let record = BaseRecord::with_opaque_to(&self.topic, trigger.number).key(&key).payload(&value[..]);
        if let Err((error, _)) = self.producer.send(record) {
            self.producer.context().0.lock().refuse(trigger.number, error.to_string());
        }
    }
}
