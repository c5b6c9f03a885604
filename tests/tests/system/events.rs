//! Events: by the API, from `stepmill.emit`, and about failures.

use crate::harness::{Backend, Exchange, Tenant, on_both_backends};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

on_both_backends!(
    the_three_modes_give_the_same_and_a_bad_batch_starts_nothing,
    an_event_reaches_the_rules_that_listen_now,
    a_loop_of_rules_stops_at_the_depth_limit,
    a_failure_is_an_event_for_other_rules,
);

const BATCH: &str = "application/cloudevents-batch+json";

fn listener(triggers: &str, output: &str) -> String {
    format!("triggers: {triggers}\nsteps: [{{ set: {{ n: 1 }} }}]\noutput: ${{{{ {output} }}}}")
}

fn post(tenant: &Tenant, content_type: &str, body: Value) -> RequestBuilder {
    tenant.request(Method::POST, "/v1/events").header("content-type", content_type).body(body.to_string())
}

fn the_three_modes_give_the_same_and_a_bad_batch_starts_nothing(backend: Backend) {
    let tenant = backend.tenant();
    let seen = "[trigger.id, trigger.kind, event.n, trigger.headers['ce-subject'], trigger.headers['ce-partitionkey']]";
    tenant.put_rule("paid", &listener("[{ event: order.paid }]", seen));
    let event = |id: &str, member: &str, value: Value| {
        let mut event = json!({ "specversion": "1.0", "id": id, "source": "/shop", "type": "order.paid",
            "subject": "Zoë 100%", "partitionkey": 7 });
        event[member] = value;
        event
    };
    let with_data = |id| event(id, "data", json!({ "n": 5 }));

    post(&tenant, BATCH, json!([with_data("lost"), event("x", "source", Value::Null)]))
        .reply()
        .refused(400, "index 1: the required attribute `source`");
    tenant.event("order.paid", "", json!({})).reply().refused(400, "`id`");
    post(&tenant, "application/json", json!({})).reply().refused(400, "not a CloudEvent");

    let binary = tenant.event("order.paid", "a", json!({ "n": 5 })).header("ce-partitionkey", "7");
    binary.header("ce-subject", "Zo%C3%AB%20100%25").reply().expect(202);
    post(&tenant, "application/cloudevents+json; charset=utf-8", with_data("b")).reply().expect(202);
    let batch = json!([with_data("a"), with_data("b"), event("c", "data_base64", json!("eyJuIjo1fQ=="))]);
    assert_eq!(post(&tenant, BATCH, batch).reply().expect(202).json(), json!({ "events": 3, "triggers": 3 }));

    let mut outputs = tenant.outputs("paid", 3);
    outputs.sort_by_key(Value::to_string);
    assert_eq!(outputs, ["a", "b", "c"].map(|id| json!([format!("/shop {id}"), "event", 5, "Zoë 100%", "7"])));
}

fn an_event_reaches_the_rules_that_listen_now(backend: Backend) {
    let tenant = backend.tenant();
    let matches = |tenant: &Tenant, n: u32| {
        tenant.event("paid", &n.to_string(), json!(n)).reply().expect(202).json()["triggers"].take()
    };
    tenant.put_rule("all", &listener("[{ event: paid }]", "event"));
    assert_eq!(matches(&tenant, 1), 1);
    tenant.put_rule("large", &listener("[{ event: sent }, { event: paid, if: event > 10 }]", "event"));
    assert_eq!([matches(&tenant, 2), matches(&tenant, 20), matches(&backend.tenant(), 30)], [1, 2, 0]);
    tenant.put_rule("all", &listener("[{ event: sent }]", "event"));
    assert_eq!(matches(&tenant, 40), 1);

    assert_eq!(tenant.outputs("large", 2), [20, 40]);
    assert_eq!(tenant.outputs("all", 3).len(), 3);
}

fn a_loop_of_rules_stops_at_the_depth_limit(backend: Backend) {
    let tenant = backend.tenant();
    let relay = "
triggers: [{ event: FROM }]
steps:
  - action: stepmill.emit
    with: { type: TO, data: '${{ event + 1 }}' }
output: ${{ event }}
";
    tenant.put_rule("ping", &relay.replace("FROM", "ping").replace("TO", "pong"));
    tenant.put_rule("pong", &relay.replace("FROM", "pong").replace("TO", "ping"));

    tenant.event("ping", "1", json!(0)).reply().expect(202);

    let letters = tenant.items("/v1/dead-letters", 1);
    let letter = tenant.get(&format!("/v1/dead-letters/{}", letters[0]["id"].as_str().unwrap())).json();
    assert_eq!(
        json!([letters.len(), letter["rule"], letter["reason"], letter["event"]]),
        json!([1, "pong", "depth", 17])
    );
    assert_eq!(tenant.outputs("ping", 9), Vec::from_iter((0..=16).step_by(2)));
    assert_eq!(tenant.outputs("pong", 8), Vec::from_iter((1..16).step_by(2)));
}

fn a_failure_is_an_event_for_other_rules(backend: Backend) {
    let tenant = backend.tenant();
    let on_failure = "[{ event: stepmill.execution.failed }]";
    tenant.put_rule("alarm", &listener(on_failure, "event"));
    tenant.put_rule("job", &format!("object: order-7\ntriggers: {on_failure}\nsteps: [{{ fail: no stock }}]"));

    let failed = tenant.run("job", json!({}));

    let expected = json!({ "execution": failed["id"], "rule": "job", "version": 1, "object": "order-7", "error": failed["error"] });
    assert_eq!(tenant.outputs("alarm", 1), [expected]);
    assert_eq!(tenant.list("rule=job").len(), 1);
}
