//! Confluent's framing on the namespace's own topics, against a real registry.

use crate::ECHO;
use crate::harness::outsider::{self, Reader, home_partition, schema_file};
use crate::harness::published::{Published, shared_with_registry};
use crate::harness::registry::{self, Door};
use crate::harness::topic::{Record, Topic, record};
use crate::harness::{Backend, Deployment, SHARDS, eventually, shared, unique, wait_until};
use serde_json::{Value, json};

/// The four fields that have no default, in another order, and one that Stepmill does not know.
fn small_schema() -> Value {
    let fields = ["payload", "id", "rule", "tenant", "sender"].map(|name| json!({ "name": name, "type": "string" }));
    json!({ "type": "record", "name": "Trigger", "namespace": "stepmill", "doc": unique("doc"), "fields": fields })
}

fn trigger(rule: &str, id: &str) -> Value {
    json!({ "tenant": "default", "rule": rule, "id": id, "payload": json!(id).to_string(), "sender": "us" })
}

fn for_rule<'a>(rule: &str, value: &'a [u8]) -> Record<'a> {
    Record { partition: home_partition(&format!("default/{rule}")), ..record(value) }
}

#[test]
fn a_trigger_may_have_any_framing_and_any_schema_that_resolves() {
    let (server, deployment) = (&shared_with_registry().server, &shared_with_registry().deployment);
    let (tenant, triggers) = (server.tenant("default"), Topic::named(deployment, "triggers"));
    let mut outcomes = Published::on(deployment, "outcomes");
    tenant.put_rule("framings", ECHO);
    let (our_prefix, our_schema) = registry::latest(&format!("{}-value", triggers.name));
    let file: Value = serde_json::from_slice(&std::fs::read(schema_file("trigger")).unwrap()).unwrap();
    assert_eq!(our_schema["fields"].as_array().unwrap().len(), file["fields"].as_array().unwrap().len());
    let mut small = small_schema();
    small["fields"][1]["type"] = json!({ "type": "string", "logicalType": "uuid" });
    let small_prefix = registry::register(&unique("subject"), &small, &[]);
    let uuids = ["00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"];
    let ours = registry::encode(&our_prefix, &our_schema, &[trigger("framings", "ours")]);
    let bare = registry::encode(&[], &small, &uuids.map(|id| trigger("framings", id)));
    let single = outsider::encode("trigger", &[trigger("framings", "single")]);

    triggers.send([
        for_rule("framings", &ours[0]),
        for_rule("framings", &[&small_prefix[..], &bare[0]].concat()),
        Record { headers: &[("__value_schema_id", &small_prefix)], ..for_rule("framings", &bare[1]) },
        for_rule("framings", &single[0]),
    ]);

    assert_eq!(outcomes.outputs("framings", 4), ["ours", uuids[0], uuids[1], "single"]);
    assert_eq!(tenant.run("framings", json!("api"))["output"], "api");
}

#[test]
fn a_trigger_that_the_registry_cannot_explain_is_a_dead_letter() {
    let (server, deployment) = (&shared_with_registry().server, &shared_with_registry().deployment);
    let (mut outcomes, mut letters) =
        (Published::on(deployment, "outcomes"), Published::on(deployment, "dead-letters"));
    server.tenant("default").put_rule("after-poison", ECHO);
    let schema = small_schema();
    let prefix = registry::register(&unique("subject"), &schema, &[]);
    let good = registry::encode(&prefix, &schema, &[trigger("after-poison", "good")]).remove(0);
    let other = json!({ "type": "record", "name": "Trigger", "fields": [{ "name": "tenant", "type": "string" }] });
    let other = [&registry::register(&unique("subject"), &other, &[])[..], b"\x02a"].concat();
    let bad: [(&[u8], &str); 4] = [
        (b"\0\x7f\xff\xff\xffdatum", "schema 2147483647, which the schema registry does not have"),
        (b"\x010123456789abcdef", "schema 30313233-3435-3637-3839-616263646566, which the schema registry does not"),
        (&other, "does not fit schemas/trigger.avsc"),
        (&good[..good.len() - 1], "not a value of its schema"),
    ];

    let values = bad.iter().map(|(value, _)| *value).chain([&good[..]]);
    let positions = Topic::named(deployment, "triggers").send(values.map(|value| for_rule("after-poison", value)));

    assert_eq!(outcomes.outputs("after-poison", 1), ["good"]);
    for ((value, cause), at) in bad.iter().zip(positions) {
        let is_there = |letter: &Value| {
            letter["topic"] == "triggers" && letter["partition"] == at.partition && letter["offset"] == at.offset
        };
        let letter = letters.matching(1, is_there).remove(0);
        assert_eq!((&letter["reason"], &letter["record"]["data"]), (&json!("undecodable"), &json!(value)));
        assert!(letter["message"].as_str().unwrap().contains(cause), "{letter}");
    }
}

#[test]
fn without_a_registry_the_dead_letter_names_the_flag() {
    let deployment = &shared(Backend::Cluster).deployment;
    let (mut letters, value) = (Reader::new(deployment, "dead-letters"), b"\0\0\0\0\x07datum");

    Topic::named(deployment, "triggers").send([record(value)]);

    let is_ours = |letter: &&Value| letter["record"]["data"] == json!(value);
    let letter = eventually("it is set aside", || letters.records("dead-letter").iter().find(is_ours).cloned());
    assert!(letter["message"].as_str().unwrap().contains("--schema-registry"), "{letter}");
}

#[test]
fn triggers_wait_through_an_outage_of_the_registry() {
    let (deployment, door) = (Deployment::new(Backend::Cluster), Door::start());
    let server = deployment.serve(&["--schema-registry", &door.url, "--log", "debug"]);
    let mut outcomes = Published::on(&deployment, "outcomes");
    server.tenant("default").put_rule("patient", ECHO);
    let schema = small_schema();
    let prefix = registry::register(&unique("subject"), &schema, &[]);
    let values = registry::encode(&prefix, &schema, &["1", "2", "3"].map(|id| trigger("patient", id)));

    // A proxy's 404 does not say that the schema is unknown.
    for (status, value) in [503, 404, 401].into_iter().zip(&values) {
        door.close(Some(status));
        Topic::named(&deployment, "triggers").send([for_rule("patient", value)]);
        wait_until("it says why it is not ready", || {
            server.get("/readyz").text.contains(&format!("answered {status}"))
        });
    }
    door.close(None);

    assert_eq!(outcomes.outputs("patient", 3), ["1", "2", "3"]);
    server.get("/readyz").expect(200);
    assert!(server.log().contains("waiting for the schema registry"));
    assert!(!server.log().contains("sesame"));
}

#[test]
fn triggers_on_partitions_beyond_the_shards_are_forwarded() {
    let (server, deployment) = (&shared_with_registry().server, &shared_with_registry().deployment);
    let (triggers, mut outcomes) = (Topic::named(deployment, "triggers"), Published::on(deployment, "outcomes"));
    server.tenant("default").put_rule("beyond", ECHO);
    let ids = Vec::from_iter((0..20).map(|number| number.to_string()));
    let values = outsider::encode("trigger", &Vec::from_iter(ids.iter().map(|id| trigger("beyond", id))));
    let partition = SHARDS as i32 + (home_partition("default/beyond") + 1) % SHARDS as i32;

    triggers.grow_to(2 * SHARDS as usize);
    triggers.send(values.iter().map(|value| Record { partition, ..record(value) }));

    assert_eq!(outcomes.outputs("beyond", 20), ids);
    wait_until("its place is kept", || triggers.committed(&deployment.namespace, partition) == Some(20));
    assert!(server.log().contains("more partitions than the 4 shards"));
}
