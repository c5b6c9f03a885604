//! Rules that call rules, on other shards too.

use crate::harness::{Backend, SHARDS, Tenant, in_parallel, on_both_backends};
use serde_json::json;

on_both_backends!(a_child_on_another_shard_answers_or_fails_its_parent, a_kill_reaches_a_child_on_another_shard);

const PARENT: &str = "
steps:
  - id: ask
    call:
      rule: CHILD
      input: ${{ event }}
output: ${{ steps.ask }}
";

const CHILD: &str = "
input:
  type: object
  properties:
    n: { type: integer }
steps:
  - if: event.n == 0
    sleep: 1d
  - if: event.n < 0
    fail: negative
output: ${{ event.n * 2 }}
";

/// Saves `parent`, and a child whose name puts it on another shard. Gives that name.
fn put_rules(tenant: &Tenant) -> String {
    let shard = |rule: &str| {
        (murmur2::murmur2(format!("{}/{rule}", tenant.name).as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % SHARDS
    };
    let child = (0..).map(|number| format!("child{number}")).find(|child| shard(child) != shard("parent")).unwrap();
    let rules = [("parent", &*PARENT.replace("CHILD", &child)), (&child, CHILD)];
    in_parallel(&rules, |(id, source)| tenant.put_rule(id, source));
    child
}

fn a_child_on_another_shard_answers_or_fails_its_parent(backend: Backend) {
    let tenant = backend.tenant();
    put_rules(&tenant);

    in_parallel(&Vec::from_iter(1..=16), |n| assert_eq!(tenant.run("parent", json!({ "n": n }))["output"], n * 2));

    let error = tenant.run("parent", json!({ "n": -1 }))["error"].take();
    assert_eq!((&error["kind"], &error["response"]["message"]), (&json!("child"), &json!("negative")));
    let error = tenant.run("parent", json!({ "n": "two" }))["error"].take();
    assert!(error["kind"] == "child" && error.to_string().contains("event.n"), "{error}");
}

fn a_kill_reaches_a_child_on_another_shard(backend: Backend) {
    let tenant = backend.tenant();
    let child_rule = put_rules(&tenant);
    let parent = tenant.start("parent", json!({ "n": 0 }));
    let waiting = tenant.waiting(&parent)["waiting"][0].take();
    assert_eq!((&waiting["step"], &waiting["for"]), (&json!("ask"), &json!("child")));
    let child = waiting["child"].as_str().unwrap();
    let running = tenant.waiting(child);
    assert_eq!((&running["rule"], &running["parent"]), (&json!(child_rule), &json!(parent)));

    tenant.kill(&parent).expect(202);

    tenant.ends(&parent, "KILLED");
    assert_eq!(tenant.ends(child, "KILLED")["parent"], parent);
}
