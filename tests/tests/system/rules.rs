//! Saving rules, and which version an execution runs.

use crate::harness::{Answer, Backend, Exchange, Service, on_both_backends, shared};
use reqwest::Method;
use serde_json::json;

on_both_backends!(
    only_a_change_makes_a_new_version,
    an_execution_keeps_its_version_through_an_edit_and_a_deletion,
    a_bad_rule_is_refused_with_its_line_and_the_old_one_stays,
);

fn saying(word: &str) -> String {
    format!("steps:\n  - set: {{ said: true }}\noutput: {word}\n")
}

fn only_a_change_makes_a_new_version(backend: Backend) {
    let tenant = backend.tenant();

    assert_eq!(tenant.put_rule("greet", &saying("hello")), 1);
    assert_eq!(tenant.put_rule("greet", &saying("hello")), 1);
    assert_eq!(tenant.run("greet", json!({}))["output"], "hello");

    let as_json = json!({ "steps": [{ "set": { "said": true } }], "output": "goodbye" });
    let saved = tenant.request(Method::PUT, "/v1/rules/greet").json(&as_json).reply().succeeded();
    assert_eq!(saved.json()["version"], 2);
    assert_eq!(tenant.get("/v1/rules/greet").expect(200).json()["version"], 2);
    let execution = tenant.run("greet", json!({}));
    assert_eq!((&execution["version"], &execution["output"]), (&json!(2), &json!("goodbye")));
}

#[test]
fn the_next_trigger_on_another_gateway_runs_the_new_version() {
    let here = Backend::Cluster.tenant();
    let other_gateway = shared(Backend::Cluster).deployment.serve(&["--role", "gateway"]);
    let there = other_gateway.tenant(&here.name);
    there.run_request("greet", json!({})).reply().expect(404);

    for word in ["one", "two", "three"] {
        here.put_rule("greet", &saying(word));
        assert_eq!(there.run("greet", json!({}))["output"], word);
    }

    here.request(Method::DELETE, "/v1/rules/greet").reply().succeeded();
    there.run_request("greet", json!({})).reply().expect(404);
}

fn an_execution_keeps_its_version_through_an_edit_and_a_deletion(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    let first_version = "
steps:
  - action: http.request
    with: { url: http://service/gate }
    retry: { attempts: 1000, backoff: 100ms, max_backoff: 100ms }
";
    let added_step = "
  - action: http.request
    with: { url: http://service/added }
";
    service.script("/gate", (0..1000).map(|_| Answer::Status(503)));
    tenant.put_rule("job", &service.named_in(first_version));
    let id = tenant.start("job", json!({}));
    service.first_call("/gate");

    assert_eq!(tenant.put_rule("job", &service.named_in(&[first_version, added_step].concat())), 2);
    tenant.request(Method::DELETE, "/v1/rules/job").reply().succeeded();
    tenant.get("/v1/rules/job").expect(404);
    tenant.run_request("job", json!({})).reply().expect(404);
    assert_eq!(tenant.execution(&id)["state"], "PROCESSING");
    service.script("/gate", []);

    assert_eq!(tenant.ends(&id, "COMPLETED")["version"], 1);
    assert!(service.calls("/added").is_empty());
    assert!(!tenant.history(&id).is_empty());
}

fn a_bad_rule_is_refused_with_its_line_and_the_old_one_stays(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("greet", &saying("hello"));

    for (source, line) in [
        ("steps:\n  - set: { a: 1 }\n  - slepe: 1s\n", 3),
        ("steps:\n  - set: { a: 1 }\n\n  - condition: event.a ==\n", 4),
        ("steps:\n  - set: { a: 1 }\nsteps:\n  - set: { a: 2 }\n", 3),
        ("description: x\nid: another\nsteps:\n  - set: { a: 1 }\n", 2),
    ] {
        let problem = tenant.try_put_rule("greet", source).refused(422, "");
        assert_eq!(problem["problems"][0]["line"], line, "{problem}");
    }
    tenant.try_put_rule("greet", &saying(&"x".repeat(1 << 20))).refused(413, "1 MiB");

    assert_eq!(tenant.run("greet", json!({}))["version"], 1);
}
