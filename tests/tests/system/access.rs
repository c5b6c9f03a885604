//! Who may use the API, and what one tenant sees of another.

use crate::harness::{Backend, Exchange, on_both_backends, shared, wait_until};
use crate::{ECHO, SLEEPER};
use reqwest::Method;
use serde_json::json;

on_both_backends!(every_api_call_needs_the_key, tenants_are_kept_apart, errors_are_problem_documents);

fn every_api_call_needs_the_key(backend: Backend) {
    let (server, tenant) = (&shared(backend).server, backend.tenant());
    tenant.put_rule("sleeper", SLEEPER);
    let id = tenant.start("sleeper", json!({}));

    for (method, path) in [
        (Method::PUT, "/v1/rules/sleeper"),
        (Method::GET, "/v1/rules/sleeper"),
        (Method::DELETE, "/v1/rules/sleeper"),
        (Method::POST, "/v1/rules/sleeper/runs"),
        (Method::PUT, "/v1/secrets/TOKEN"),
        (Method::GET, "/v1/executions"),
        (Method::GET, &format!("/v1/executions/{id}")),
        (Method::GET, &format!("/v1/executions/{id}/history")),
        (Method::POST, &format!("/v1/executions/{id}/kill")),
    ] {
        let request = || server.request(method.clone(), path).header("stepmill-tenant", &tenant.name);
        request().reply().refused(401, "Authorization");
        request().bearer_auth("not-the-key").reply().refused(401, "key");
    }

    assert_eq!(tenant.waiting(&id)["state"], "PROCESSING");
    tenant.get("/v1/rules/sleeper").expect(200);
}

fn tenants_are_kept_apart(backend: Backend) {
    let (ours, theirs) = (backend.tenant(), backend.tenant());
    ours.put_rule("job", SLEEPER);
    theirs.run_request("job", json!({})).reply().refused(404, "job");
    assert_eq!(theirs.put_rule("job", ECHO), 1);

    let our_id = ours.run_request("job", json!({})).header("idempotency-key", "same").reply().started();
    let their_id = theirs.run_request("job", json!("theirs")).header("idempotency-key", "same").reply().started();
    assert_ne!(our_id, their_id);
    assert_eq!(theirs.output(&their_id), "theirs");
    ours.waiting(&our_id);

    theirs.get(&format!("/v1/executions/{our_id}")).expect(404);
    theirs.get(&format!("/v1/executions/{our_id}/history")).expect(404);
    ours.get(&format!("/v1/executions/{their_id}?wait=1s")).expect(404);
    theirs.kill(&our_id).expect(404);
    wait_until("each lists only its own", || ours.list("") == [&*our_id] && theirs.list("") == [&*their_id]);
    assert_eq!(ours.execution(&our_id)["state"], "PROCESSING");
}

fn errors_are_problem_documents(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);

    tenant.get("/v1/nothing").refused(404, "");
    tenant.get("/v1/rules/missing").refused(404, "missing");
    tenant.request(Method::PATCH, "/v1/rules/echo").reply().refused(405, "");
    tenant.get("/v1/executions?state=SLEEPY").refused(400, "SLEEPY");
    tenant.get("/v1/executions?cursor=%21%21").refused(400, "cursor");
    tenant.run_request("echo", json!({})).query(&[("wait", "soon")]).reply().refused(400, "wait");
    tenant.run_request("echo", json!({})).body("{\n  \"cut\": ").reply().refused(400, "line 2");
}
