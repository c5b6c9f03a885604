//! Every example payload that Octokit publishes, delivered as GitHub would to `examples/rules/triage.yaml`.

use crate::harness::{
    Backend, Exchange, Tenant, heavy_work, in_parallel, npm_package, on_both_backends, project_file, wait_until,
};
use data_encoding::HEXLOWER;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::Sha256;
use std::collections::BTreeSet;

on_both_backends!(every_example_payload_is_triaged_once);

const SECRET: &str = "shared with GitHub";

/// The value of `X-Hub-Signature-256`.
pub fn signature(secret: &str, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", HEXLOWER.encode(&mac.finalize().into_bytes()))
}

struct Delivery {
    id: String,
    kind: String,
    body: String,
    expected: Value,
}

/// The package has a folder for github.com, and one for each of several releases of GitHub Enterprise Server.
fn example_deliveries() -> Vec<Delivery> {
    #[derive(Deserialize)]
    struct Kind {
        name: String,
        examples: Vec<Value>,
    }
    let mut deliveries = Vec::new();
    let entries = npm_package("@octokit/webhooks-examples").read_dir().unwrap().map(Result::unwrap);
    for folder in entries.filter(|entry| entry.path().is_dir()) {
        let index = std::fs::read(folder.path().join("index.json")).unwrap();
        for kind in serde_json::from_slice::<Vec<Kind>>(&index).unwrap() {
            deliveries.extend(kind.examples.iter().enumerate().map(|(number, payload)| Delivery {
                id: format!("{}-{}-{number}", folder.file_name().display(), kind.name),
                kind: kind.name.clone(),
                body: payload.to_string(),
                expected: triage(&kind.name, payload),
            }));
        }
    }
    deliveries
}

/// What the rule should conclude.
fn triage(kind: &str, payload: &Value) -> Value {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let (queue, findings) = if let Some(ticket) = payload.get("issue").or(payload.get("pull_request")) {
        let labels: Vec<_> = items(&ticket["labels"]).iter().map(name).collect();
        let queue = if labels.iter().any(|label| label == "bug") { "bugs" } else { "review" };
        (queue, labels.iter().map(|label| format!("labelled {label}")).collect())
    } else if let Some(job) = payload.get("workflow_job") {
        let unsuccessful = items(&job["steps"]).into_iter().filter(|step| step["conclusion"] != "success");
        ("builds", unsuccessful.map(|step| format!("{} did not succeed", name(&step))).collect())
    } else {
        ("other", Vec::new())
    };
    json!({
        "kind": kind,
        "repository": payload["repository"]["full_name"].as_str().unwrap_or("none"),
        "from_bot": payload["sender"]["type"] == "Bot",
        "queue": queue,
        "findings": findings,
    })
}

fn deliver(tenant: &Tenant, id: &str, delivery: &Delivery) -> String {
    let request = tenant.hook("triage").header("content-type", "application/json");
    let request = request.header("x-github-event", &delivery.kind).header("x-github-delivery", id);
    let request = request.header("x-hub-signature-256", signature(SECRET, &delivery.body));
    request.body(delivery.body.clone()).reply().started()
}

fn every_example_payload_is_triaged_once(backend: Backend) {
    let _turn = heavy_work();
    let tenant = backend.tenant();
    tenant.put_secret("GITHUB_HOOK", SECRET);
    tenant.put_rule("triage", &std::fs::read_to_string(project_file("examples/rules/triage.yaml")).unwrap());
    let deliveries = example_deliveries();
    let queues = BTreeSet::from_iter(deliveries.iter().map(|delivery| delivery.expected["queue"].as_str().unwrap()));
    assert_eq!(queues, ["bugs", "builds", "other", "review"].into(), "the payloads should take every path");

    let ids = in_parallel(&deliveries, |delivery| deliver(&tenant, &delivery.id, delivery));
    let ended = in_parallel(&ids, |id| tenant.ends(id, "COMPLETED"));
    for (delivery, execution) in deliveries.iter().zip(&ended) {
        assert_eq!(execution["output"], delivery.expected, "{}", delivery.id);
    }

    let redelivered = in_parallel(&deliveries, |delivery| deliver(&tenant, &delivery.id, delivery));
    assert!(redelivered == ids, "a redelivery names another execution");
    // A rule takes its triggers in order, so once this one is listed, all the redeliveries have been dealt with.
    let last = deliver(&tenant, "last", &deliveries[0]);
    wait_until("the last one is listed", || tenant.get("/v1/executions?limit=1").json()["items"][0]["id"] == last);
    assert_eq!(tenant.list("rule=triage").len(), deliveries.len() + 1);
    for (before, now) in ended.iter().zip(in_parallel(&ids, |id| tenant.execution(id))) {
        assert!(before["ended_at"].is_string() && before["ended_at"] == now["ended_at"], "{before} ran again: {now}");
    }
    println!("{} payloads", deliveries.len());
}
