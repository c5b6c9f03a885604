//! Calls to a real HTTP service: what is sent, what is retried, and what the history shows of it.

use crate::harness::{Answer, Backend, Deployment, Service, on_both_backends};
use serde_json::{Value, json};
use std::time::Duration;

on_both_backends!(
    attempts_share_a_key_and_each_is_in_the_history,
    a_post_that_may_have_happened_is_not_repeated,
    private_addresses_are_refused_by_default,
);

fn attempts_share_a_key_and_each_is_in_the_history(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    let rule = "
steps:
  - id: post
    action: http.request
    with:
      method: POST
      url: http://service/flaky
      json:
        text: Hello ${{ event.name }}
    timeout: 2s
    retry: { attempts: 4, backoff: 50ms }
output: ${{ steps.post.status }}
";
    tenant.put_rule("greet", &service.named_in(rule));
    service.script("/flaky", [Answer::Status(503), Answer::After(Duration::from_secs(30)), Answer::Status(201)]);
    let name = "\"Ann\"\n\\ ${{ secrets.KEY }}";

    let id = tenant.start("greet", json!({ "name": name }));

    assert_eq!(tenant.output(&id), 201);
    let calls = service.calls("/flaky");
    assert_eq!(calls.len(), 3);
    for call in &calls {
        assert_eq!(call.json(), json!({ "text": format!("Hello {name}") }));
        assert_eq!(call.idempotency_key(), calls[0].idempotency_key());
    }

    let attempts: Vec<_> = tenant.history(&id).into_iter().filter(|item| item["step"] == "post").collect();
    let column = |pointer| Value::from_iter(attempts.iter().map(|item| item.pointer(pointer).cloned()));
    assert_eq!(column("/attempt"), json!([1, 2, 3]), "{attempts:#?}");
    assert_eq!(column("/error/kind"), json!(["http", "timeout", null]));
    assert_eq!(column("/output/status"), json!([null, null, 201]));
    for attempt in &attempts {
        assert_eq!(attempt["input"]["json"], calls[0].json());
        assert!(attempt["started_at"].as_str().unwrap() <= attempt["ended_at"].as_str().unwrap(), "{attempt}");
    }

    tenant.run("greet", json!({ "name": name }));
    assert_ne!(service.calls("/flaky")[3].idempotency_key(), calls[0].idempotency_key());
}

const CHARGE: &str = "
steps:
  - id: charge
    action: http.request
    with:
      method: POST
      url: ${{ event }}/charge
";

fn a_post_that_may_have_happened_is_not_repeated(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    tenant.put_rule("charge", CHARGE);
    service.script("/charge", [Answer::Status(500)]);

    let id = tenant.start("charge", json!(service.url));

    let error = tenant.ends(&id, "FAILED")["error"].take();
    assert_eq!((&error["kind"], &error["response"]["status"]), (&json!("http"), &json!(500)));
    assert_eq!(service.calls("/charge").len(), 1);
}

fn private_addresses_are_refused_by_default(backend: Backend) {
    let (deployment, service) = (Deployment::new(backend), Service::start());
    let server = deployment.serve_guarded(&[]);
    let tenant = server.new_tenant();
    tenant.put_rule("charge", CHARGE);

    for url in [service.url.clone(), service.url.replace("127.0.0.1", "localhost")] {
        let id = tenant.start("charge", json!(url));
        let error = tenant.ends(&id, "FAILED")["error"].take();
        assert_eq!(error["kind"], "egress");
        assert!(error["message"].as_str().unwrap().contains("--allow-egress"), "{error}");
    }

    assert!(service.calls("/charge").is_empty());
}
