//! Another program starts rules through `triggers`, and reads what comes of them, with nothing of ours but the schemas.

use crate::ECHO;
use crate::harness::outsider::{Producer, Reader, encode, home_partition, select_blobs};
use crate::harness::{Backend, Deployment, SHARDS, Service, Tenant, eventually, shared, wait_until};
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn cluster() -> &'static Deployment {
    &shared(Backend::Cluster).deployment
}

/// The four fields that have no default.
fn trigger(tenant: &Tenant, rule: &str, id: &str, payload: &str) -> Value {
    json!({ "tenant": tenant.name, "rule": rule, "id": id, "payload": payload })
}

/// Waits for `count` of the tenant's outcomes, and gives all that there are by then.
fn outcomes_of(tenant: &Tenant, outcomes: &mut Reader, count: usize) -> Vec<Value> {
    eventually("the outcomes are published", || {
        let ours = outcomes.records("outcome").iter().filter(|outcome| outcome["tenant"] == tenant.name);
        Some(ours.cloned().collect::<Vec<_>>()).filter(|ours| ours.len() >= count)
    })
}

fn output_of(outcome: &Value) -> Value {
    serde_json::from_str(outcome["output"].as_str().unwrap()).unwrap()
}

#[test]
fn either_partitioner_starts_a_rule_and_a_duplicate_starts_nothing() {
    let (tenant, service) = (Backend::Cluster.tenant(), Service::start());
    let mut outcomes = Reader::new(cluster(), "outcomes");
    let java = Producer::new(cluster(), &[("partitioner", "murmur2_random")]);
    let librdkafka = Producer::new(cluster(), &[]);
    let rule = (0..).map(|number| format!("rule-{number}")).find(|rule| {
        let key = format!("{}/{rule}", tenant.name);
        let mut crc = flate2::Crc::new();
        crc.update(key.as_bytes());
        (crc.sum() % SHARDS) as i32 != home_partition(&key)
    });
    let rule = rule.expect("the partitioners disagree on most keys");
    let key = format!("{}/{rule}", tenant.name);
    let source = "
steps:
  - action: http.request
    with: { url: http://service/ran }
output: ${{ trigger.id }} carried ${{ event.number }}
";
    tenant.put_rule(&rule, &service.named_in(source));
    let triggers =
        (0..21).map(|number| trigger(&tenant, &rule, &format!("e{number}"), &format!(r#"{{"number":{number}}}"#)));
    let values = encode("trigger", &triggers.collect::<Vec<_>>());
    let records = |numbers: std::ops::Range<usize>| values[numbers].iter().map(|value| (&*key, Some(&value[..])));

    assert_eq!(java.send(records(0..10))[0].partition, home_partition(&key));
    assert_ne!(librdkafka.send(records(10..20))[0].partition, home_partition(&key));
    java.send(records(0..20));
    // The last of these follows every duplicate, whichever way that one went.
    librdkafka.send(records(0..21));

    let ended = outcomes_of(&tenant, &mut outcomes, 21);
    assert_eq!(ended.len(), 21);
    let outputs = BTreeMap::from_iter(ended.iter().map(|outcome| (output_of(outcome).to_string(), outcome)));
    for number in 0..21 {
        let outcome = outputs[&format!("\"e{number} carried {number}\"")];
        assert_eq!((&outcome["rule"], &outcome["state"]), (&json!(rule), &json!("COMPLETED")));
        assert_eq!(tenant.output(outcome["execution"].as_str().unwrap()), output_of(outcome));
    }
    assert_eq!(service.calls("/ran").len(), 21);
}

#[test]
fn every_compression_codec_is_read() {
    let tenant = Backend::Cluster.tenant();
    let mut outcomes = Reader::new(cluster(), "outcomes");
    tenant.put_rule("echo", ECHO);
    let key = format!("{}/echo", tenant.name);
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    // librdkafka sends a batch as it is unless compression makes it smaller.
    let events = codecs.map(|codec| json!(codec.repeat(1000)));
    let triggers = codecs.iter().zip(&events).map(|(codec, event)| trigger(&tenant, "echo", codec, &event.to_string()));

    for (codec, value) in codecs.iter().zip(encode("trigger", &triggers.collect::<Vec<_>>())) {
        let producer = Producer::new(cluster(), &[("compression.type", codec), ("partitioner", "murmur2_random")]);
        producer.send([(&*key, Some(&value[..]))]);
    }

    assert_eq!(Vec::from_iter(outcomes_of(&tenant, &mut outcomes, codecs.len()).iter().map(output_of)), events);
}

#[test]
fn bad_records_are_set_aside_and_later_ones_run() {
    let tenant = Backend::Cluster.tenant();
    let (mut outcomes, mut dead_letters) = (Reader::new(cluster(), "outcomes"), Reader::new(cluster(), "dead-letters"));
    let producer = Producer::new(cluster(), &[("partitioner", "murmur2_random")]);
    tenant.put_rule("echo", ECHO);
    let key = format!("{}/echo", tenant.name);
    let mut names = (0..).map(|number| format!("missing-{number}"));
    let missing =
        names.find(|rule| home_partition(&format!("{}/{rule}", tenant.name)) == home_partition(&key)).unwrap();
    let triggers = [
        trigger(&tenant, &missing, "1", "{}"),
        trigger(&tenant, "echo", "2", "{not json"),
        trigger(&tenant, "echo", "3", "\"fine\""),
    ];
    let [unknown_rule, not_json, good] = &encode("trigger", &triggers)[..] else { panic!("three went in") };
    let bad: [(Option<&[u8]>, &str); 5] = [
        (Some(b"garbage"), "undecodable"),
        (None, "undecodable"),
        (Some(&good[..good.len() / 2]), "undecodable"),
        (Some(unknown_rule), "unknown_rule"),
        (Some(not_json), "invalid"),
    ];

    let positions = producer.send(bad.iter().map(|(value, _)| (&*key, *value)).chain([(&*key, Some(&good[..]))]));

    assert_eq!(Vec::from_iter(outcomes_of(&tenant, &mut outcomes, 1).iter().map(output_of)), ["fine"]);
    for ((value, reason), position) in bad.iter().zip(positions) {
        let is_at_position =
            |letter: &&Value| letter["partition"] == position.partition && letter["offset"] == position.offset;
        let letter =
            eventually("it is set aside", || dead_letters.records("dead-letter").iter().find(is_at_position).cloned());
        assert_eq!(letter["topic"], "triggers");
        assert_eq!(letter["reason"], *reason, "{letter}");
        assert_ne!(letter["message"], "");
        assert_eq!(letter["record"]["data"], json!(value.unwrap_or_default()));
    }
}

#[test]
fn each_step_is_a_message_and_each_fork_a_row() {
    let deployment = Deployment::new(Backend::Cluster);
    let server = deployment.serve(&[]);
    let (tenant, mut steps) = (server.new_tenant(), Reader::new(&deployment, "steps"));
    let rule = "
steps:
  - { id: a, set: { a: 1 } }
  - { id: b, set: { b: 2 } }
  - id: both
    parallel:
      left:
        - { id: c, set: { c: 3 } }
        - { id: d, set: { d: 4 } }
      right:
        - { id: e, set: { e: 5 } }
  - { id: f, set: { f: 6 } }
";
    tenant.put_rule("fork", rule);
    assert!(select_blobs(&deployment, "SELECT * FROM joins").is_empty());

    let id = tenant.start("fork", json!({}));

    tenant.ends(&id, "COMPLETED");
    let records = steps.records("step");
    let steps_named_by = |path: &str| {
        let pointer = format!("/body/stepmill.Advanced/transition/stepmill.{path}/id");
        let mut steps = Vec::from_iter(records.iter().filter_map(|record| record.pointer(&pointer)?.as_str()));
        steps.sort();
        steps
    };
    assert_eq!(steps_named_by("NextStep"), ["a", "b", "both", "c", "f"], "{records:#?}");
    assert_eq!(steps_named_by("BranchJoin/last"), ["d", "e"], "{records:#?}");
    wait_until("the fork has its row", || !select_blobs(&deployment, "SELECT * FROM joins").is_empty());
}
