//! Rules that listen to users' own topics.

use crate::harness::published::{Published, shared_with_registry};
use crate::harness::registry::{self, Door};
use crate::harness::topic::{Record, Topic, record};
use crate::harness::{Backend, Deployment, Tenant, unique, wait_until};
use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::{Value, json};
use std::time::Duration;

fn listening(topic: &Topic, format: &str, output: &str) -> String {
    let trigger = json!({ "kafka": { "topic": topic.name, "format": format } });
    json!({ "triggers": [trigger], "steps": [{ "set": { "seen": true } }], "output": format!("${{{{ {output} }}}}") })
        .to_string()
}

fn group_of(deployment: &Deployment, topic: &Topic) -> String {
    format!("{}.read.{}", deployment.namespace, topic.name)
}

/// On the shared cluster. The test gives its rule and its topic the same name.
fn set_up(name: &str) -> (Tenant, Topic, Published, Published) {
    let (server, deployment) = (&shared_with_registry().server, &shared_with_registry().deployment);
    let (outcomes, letters) = (Published::on(deployment, "outcomes"), Published::on(deployment, "dead-letters"));
    (server.tenant("default"), Topic::named(deployment, name), outcomes, letters)
}

#[test]
fn a_rule_gets_the_records_written_after_it_was_saved() {
    let (tenant, topic, mut outcomes, _) = set_up("fresh");
    let topic = topic.create(1);
    // Times are the producer's to choose, so they say nothing about when a record was written.
    let ancient = |value| Record { time_ms: Some(1), ..record(value) };
    topic.send(std::iter::repeat_n(record("0"), 5000));

    tenant.put_rule("fresh", &listening(&topic, "json", "event"));
    topic.send([ancient("1")]);
    tenant.put_rule("fresh", &listening(&topic, "json", "(event)"));
    tenant.put_rule("fresher", &listening(&topic, "json", "event"));
    topic.send([ancient("2")]);

    assert_eq!(outcomes.outputs("fresh", 2), [1, 2]);
    assert_eq!(outcomes.outputs("fresher", 1), [2]);

    let source = listening(&topic, "json", "event");
    tenant.put_rule("fresher", &source.replacen('{', r#"{"enabled": false, "#, 1));
    topic.send([record("3")]);
    tenant.put_rule("fresher", &source);
    topic.send([record("4")]);

    assert_eq!(outcomes.outputs("fresh", 4), [1, 2, 3, 4]);
    assert_eq!(outcomes.outputs("fresher", 2), [2, 4]);
}

#[test]
fn a_topic_and_its_partitions_are_picked_up_when_they_appear() {
    let (tenant, topic, mut outcomes, _) = set_up("late");
    tenant.put_rule("late", &listening(&topic, "json", "event"));
    let missing = format!("{}: Broker: Unknown topic", topic.name);
    wait_until("it has looked for the topic", || shared_with_registry().server.log().contains(&missing));

    let topic = topic.create(1);
    topic.send([record("1")]);
    assert_eq!(outcomes.outputs("late", 1), [1]);
    topic.grow_to(2);
    topic.send([Record { partition: 1, ..record("2") }]);

    assert_eq!(outcomes.outputs("late", 2), [1, 2]);
}

#[test]
fn a_rule_sees_the_record_and_where_it_came_from() {
    let (tenant, topic, mut outcomes, _) = set_up("details");
    let topic = topic.create(2);
    tenant.put_rule("details", &listening(&topic, "json", "[event, trigger]"));
    let headers: [(&str, &[u8]); 4] = [("Via", b"a"), ("Authorization", b"hush"), ("Trace", b"7"), ("via", b"b")];
    let full =
        Record { partition: 1, key: Some("clé".as_bytes()), headers: &headers, time_ms: Some(1500), value: None };

    topic.send([
        Record { value: Some("\u{feff}{\"n\": 18446744073709551615}\r\n".as_bytes()), ..full },
        Record { key: Some(b"\xff\0"), ..full },
    ]);

    let [json, tombstone] = &outcomes.outputs("details", 2)[..] else { panic!("two went in") };
    let trigger = json!({
        "kind": "kafka",
        "id": format!("{}/1/0", topic.name),
        "time": "1970-01-01T00:00:01.500Z",
        "headers": { "trace": "7", "via": "a, b" },
        "query": { "topic": topic.name, "partition": "1", "offset": "0", "key": "clé" },
    });
    assert_eq!(*json, json!([{ "n": u64::MAX }, trigger]));
    assert_eq!((&tombstone[0], &tombstone[1]["query"]["key_base64"]), (&Value::Null, &json!("/wA=")));
}

#[test]
fn every_codec_is_read_in_order() {
    let (tenant, topic, mut outcomes, _) = set_up("codecs");
    let topic = topic.create(1);
    tenant.put_rule("codecs", &listening(&topic, "json", "event.n"));

    for (batch, codec) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().enumerate() {
        let event = |place| json!({ "n": batch * 50 + place, "padding": codec.repeat(100) }).to_string();
        topic.send_compressed(codec, Vec::from_iter((0..50).map(event)).iter().map(record));
    }

    assert_eq!(outcomes.outputs("codecs", 250), Vec::from_iter(0..250));
}

#[test]
fn avro_arrives_as_plain_values() {
    let (tenant, topic, mut outcomes, _) = set_up("avro");
    let topic = topic.create(1);
    tenant.put_rule("avro", &listening(&topic, "avro", "[event, trigger.query.?key.orValue('')]"));
    let currency = json!({ "type": "enum", "name": "shop.Currency", "symbols": ["EUR", "USD"] });
    let money = |currency: &Value| {
        let amount = json!({ "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2 });
        let fields = json!([{ "name": "amount", "type": amount }, { "name": "currency", "type": currency }]);
        json!({ "type": "record", "name": "Money", "namespace": "shop", "fields": fields })
    };
    let order = |money: Value| {
        json!({ "type": "record", "name": "Order", "namespace": "shop", "fields": [
            { "name": "at", "type": { "type": "long", "logicalType": "timestamp-millis" } },
            { "name": "note", "type": ["null", "string"] },
            { "name": "total", "type": money },
        ] })
    };
    let (currencies, moneys) = (unique("currency"), unique("money"));
    registry::register(&currencies, &currency, &[]);
    registry::register(&moneys, &money(&json!("shop.Currency")), &[("shop.Currency", &currencies)]);
    let prefix = registry::register(&unique("order"), &order(json!("shop.Money")), &[("shop.Money", &moneys)]);
    let key_schema = json!({ "type": "record", "name": "Key", "fields": [{ "name": "id", "type": "int" }] });
    let key = [&registry::register(&unique("key"), &key_schema, &[])[..], b"\x0e"].concat();
    // An amount is written as its bytes, and `avsc` gives a string the same ones.
    let mut inline = order(money(&currency));
    inline["fields"][2]["type"]["fields"][0]["type"] = json!("string");
    let written =
        json!({ "at": 1_000_000_000_250_i64, "note": "rush", "total": { "amount": "\u{4}\u{4c}", "currency": "USD" } });
    let bare = registry::encode(&[], &inline, &[written]).remove(0);

    topic.send([
        Record { key: Some(b"plain"), ..record(&[&prefix[..], &bare].concat()) },
        Record { headers: &[("__value_schema_id", &prefix)], ..record(&bare) },
        Record { key: Some(&key), ..Record::default() },
    ]);

    let event =
        json!({ "at": "2001-09-09T01:46:40.250Z", "note": "rush", "total": { "amount": "11.00", "currency": "USD" } });
    assert_eq!(
        outcomes.outputs("avro", 3),
        [json!([event, "plain"]), json!([event, ""]), json!([null, r#"{"id":7}"#])]
    );
}

#[test]
fn a_cloud_event_starts_a_rule_once_in_either_mode() {
    let (tenant, topic, mut outcomes, mut letters) = set_up("cloud");
    let topic = topic.create(1);
    tenant.put_rule("cloud", &listening(&topic, "cloudevents", "[event, trigger.headers.ce_type]"));
    let binary = |id: &'static str, content_type: &'static str| {
        [
            ("ce_specversion", "1.0"),
            ("ce_id", id),
            ("ce_source", "/shop"),
            ("ce_type", "paid"),
            ("content-type", content_type),
        ]
        .map(|(name, value)| (name, value.as_bytes()))
    };
    let structured = |source: &str, id: &str| {
        json!({ "specversion": "1.0", "id": id, "source": source, "type": "sent", "data": { "n": 2 } }).to_string()
    };
    let envelope: [(&str, &[u8]); 1] = [("content-type", b"application/cloudevents+json; charset=UTF-8")];

    topic.send([
        Record { headers: &binary("1", "application/json"), ..record(r#"{"n": 1}"#) },
        Record { headers: &envelope, ..record(&structured("/shop", "1")) },
        Record { headers: &envelope, ..record(&structured("/depot", "1")) },
        record(r#"{"specversion": "1.0", "source": "/shop", "type": "sent"}"#),
        Record { headers: &binary("2", "text/plain"), ..record("words") },
        Record { headers: &binary("3", "application/json"), ..Record::default() },
    ]);

    let expected = json!([[{ "n": 1 }, "paid"], [{ "n": 2 }, "sent"], ["words", "paid"], [null, "paid"]]);
    assert_eq!(json!(outcomes.outputs("cloud", 4)), expected);
    let letter = letters.matching(1, |letter| letter["rule"] == "cloud").remove(0);
    assert!(letter["offset"] == 3 && letter["message"].as_str().unwrap().contains("`id`"), "{letter}");
}

#[test]
fn bad_records_are_set_aside_and_the_partition_goes_on() {
    let (tenant, topic, mut outcomes, _) = set_up("poison");
    let topic = topic.create(1);
    tenant.put_rule("poison", &listening(&topic, "json", "event"));
    tenant.put_rule("poison-avro", &listening(&topic, "avro", "event"));
    let huge = format!("\"{}\"", "x".repeat(8 << 20));

    topic.send([
        record("{not json"),
        record(b"\0\x7f\xff\xff\xffdatum"),
        record(&huge),
        Record { key: Some(&huge.as_bytes()[..300_000]), ..Record::default() },
        Record::default(),
    ]);

    for rule in ["poison", "poison-avro"] {
        assert_eq!(outcomes.outputs(rule, 1), [Value::Null]);
    }
    let causes = [
        ("poison", 0, "undecodable", "not valid JSON"),
        ("poison", 1, "undecodable", "not UTF-8"),
        ("poison", 2, "limit", "the limit is 8388608"),
        ("poison", 3, "limit", "the limit is 262144"),
        ("poison-avro", 0, "undecodable", "not in Confluent's framing"),
        ("poison-avro", 1, "undecodable", "the schema registry does not have"),
    ];
    for (rule, offset, reason, cause) in causes {
        let letters = tenant.pages(&format!("/v1/dead-letters?rule={rule}")).concat();
        let letter =
            letters.iter().find(|letter| letter["offset"] == offset).expect("it was set aside before the last ran");
        assert_eq!(json!([letter["reason"], letter["topic"], letter["partition"]]), json!([reason, topic.name, 0]));
        assert!(letter["message"].as_str().unwrap().contains(cause), "{letter}");
    }
}

#[test]
fn a_rule_that_may_not_read_its_topic_is_refused() {
    let (operator, topic, ..) = set_up("private");
    let (rule, shared) = (listening(&topic, "json", "event"), shared_with_registry());

    Backend::Embedded.tenant().try_put_rule("private", &rule).refused(422, "embedded server");
    shared.server.new_tenant().try_put_rule("private", &rule).refused(422, "only the tenant `default`");
    for own in ["triggers", "commands", "steps", "outcomes", "dead-letters"] {
        let rule = listening(&Topic::named(&shared.deployment, own), "json", "event");
        operator.try_put_rule("private", &rule).refused(422, "Stepmill's own");
    }
    let without_registry = crate::harness::shared(Backend::Cluster).server.tenant("default");
    without_registry.try_put_rule("private", &listening(&topic, "avro", "event")).refused(422, "--schema-registry");
    operator.get("/v1/rules/private").expect(404);
}

#[test]
fn an_offset_moves_only_past_durable_triggers_and_a_replay_starts_nothing() {
    let (deployment, door) = (Deployment::new(Backend::Cluster), Door::start());
    let flags = |role| ["--schema-registry", &door.url, "--role", role];
    let (mut gateway, _engine) = (deployment.serve(&flags("gateway")), deployment.serve(&flags("engine")));
    let (topic, mut outcomes) = (Topic::named(&deployment, "orders").create(1), Published::on(&deployment, "outcomes"));
    let group = group_of(&deployment, &topic);
    gateway.tenant("default").put_rule("orders", &listening(&topic, "avro", "event.n"));
    let numbered = |numbers: std::ops::Range<i32>| {
        let schema = json!({ "type": "record", "name": unique("N"), "fields": [{ "name": "n", "type": "int" }] });
        let prefix = registry::register(&unique("subject"), &schema, &[]);
        registry::encode(&prefix, &schema, &Vec::from_iter(numbers.map(|n| json!({ "n": n }))))
    };
    let (first, second, third) = (numbered(0..10), numbered(10..20), numbered(20..30));
    topic.send(first.iter().map(record));
    wait_until("the offset moves", || topic.committed(&group, 0) == Some(10));

    // Held up for long enough to pause, it goes on where it was.
    door.close(Some(503));
    topic.send(second[..5].iter().map(record));
    wait_until("it waits for the registry", || gateway.log().matches("waiting for the schema registry").count() == 1);
    gateway.get("/readyz").expect(200);
    topic.send(second[5..].iter().map(record));
    std::thread::sleep(Duration::from_millis(2000));
    assert_eq!(topic.committed(&group, 0), Some(10));
    door.close(None);
    assert_eq!(outcomes.outputs("orders", 20).len(), 20);

    door.close(Some(503));
    topic.send(third.iter().map(record));
    wait_until("it waits for the registry", || gateway.log().matches("waiting for the schema registry").count() == 2);
    assert!(gateway.terminate().success());
    assert_eq!(topic.committed(&group, 0), Some(20));
    topic.rewind(&group, 0);
    door.close(None);
    gateway.restart();

    assert_eq!(outcomes.outputs("orders", 30), Vec::from_iter(0..30));
}

#[test]
fn a_gateway_is_not_ready_while_it_cannot_join_and_then_joins_by_itself() {
    let deployment = Deployment::new(Backend::Cluster);
    let server = deployment.serve(&["--schema-registry", &registry::url()]);
    let (tenant, mut outcomes) = (server.tenant("default"), Published::on(&deployment, "outcomes"));
    let topic = Topic::named(&deployment, "taken").create(1);
    // A group refuses a member that has no assignment strategy in common with it.
    let mut settings = topic.client.clone();
    settings.set("group.id", group_of(&deployment, &topic)).set("partition.assignment.strategy", "range");
    let squatter: BaseConsumer =
        settings.set("group.protocol", "classic").set("enable.auto.commit", "false").create().unwrap();
    squatter.subscribe(&[&topic.name]).unwrap();
    wait_until("the group is taken", || {
        squatter.poll(Duration::ZERO).is_none() && squatter.assignment().unwrap().count() > 0
    });

    tenant.put_rule("nowhere", &listening(&Topic::named(&deployment, "never-made"), "json", "event"));
    tenant.put_rule("taken", &listening(&topic, "json", "event"));
    topic.send([record("1")]);

    wait_until("it is not ready", || server.get("/readyz").status == 503);
    server.get("/readyz").refused(503, "consumer groups of 1 of the Kafka topics");
    drop(squatter);
    assert_eq!(outcomes.outputs("taken", 1), [1]);
    server.get("/readyz").expect(200);
}

#[test]
fn gateways_share_a_topic_and_one_takes_over_from_a_killed_one() {
    let (deployment, registry) = (Deployment::new(Backend::Cluster), registry::url());
    let survivor = deployment.serve(&["--schema-registry", &registry]);
    let mut victim = deployment.serve(&["--schema-registry", &registry, "--role", "gateway"]);
    let (topic, mut outcomes) = (Topic::named(&deployment, "shared").create(2), Published::on(&deployment, "outcomes"));
    survivor.tenant("default").put_rule("shared", &listening(&topic, "json", "event"));
    let members: BaseConsumer = topic.client.create().unwrap();
    wait_until("both have joined", || {
        let listed = members.fetch_group_list(Some(&group_of(&deployment, &topic)), Duration::from_secs(10)).unwrap();
        listed.groups().iter().any(|group| group.state() == "Stable" && group.members().len() == 2)
    });
    let values = Vec::from_iter((0..1000).map(|number| (number % 2, number.to_string())));
    let mut records = values.iter().map(|(partition, value)| Record { partition: *partition, ..record(value) });

    topic.send(records.by_ref().take(500));
    victim.kill();
    topic.send(records);

    let (even, odd): (Vec<_>, Vec<_>) = outcomes
        .outputs("shared", 1000)
        .iter()
        .map(|output| output.as_i64().unwrap())
        .partition(|number| number % 2 == 0);
    assert_eq!((even, odd), (0..1000).partition(|number| number % 2 == 0));
}
