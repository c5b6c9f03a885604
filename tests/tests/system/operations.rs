//! What an operator sees and sets.

use crate::harness::{Backend, Deployment, Exchange, Server, Service, on_both_backends, shared, wait_until};
use crate::{ECHO, SLEEPER};
use serde_json::json;

on_both_backends!(
    health_and_metrics_need_no_key_and_name_no_tenant,
    retention_expires_ended_executions_only,
    every_step_can_wait_for_its_predecessors_message,
);

fn health_and_metrics_need_no_key_and_name_no_tenant(backend: Backend) {
    let (server, tenant) = (&shared(backend).server, backend.tenant());
    tenant.put_rule("a-telling-name", ECHO);
    server.get("/healthz").expect(200);
    server.get("/readyz").expect(200);
    assert!(server.get("/openapi.json").expect(200).json()["paths"]["/v1/rules/{rule}/runs"].is_object());
    let ended = |server: &Server| server.metric("stepmill_executions_ended_total");
    let ended_before = ended(server);

    tenant.run("a-telling-name", json!({}));

    wait_until("the execution is counted", || ended(server) > ended_before);
    let metrics = server.get("/metrics").expect(200).text;
    assert!(!metrics.contains(&tenant.name) && !metrics.contains("a-telling-name"), "{metrics}");
    assert!(metrics.lines().all(|line| line.starts_with('#') || line.starts_with("stepmill_")), "{metrics}");
}

fn retention_expires_ended_executions_only(backend: Backend) {
    let deployment = Deployment::new(backend);
    let server = deployment.serve(&["--retention", "2s"]);
    let tenant = server.new_tenant();
    tenant.put_rule("echo", ECHO);
    tenant.put_rule("sleeper", SLEEPER);
    let run = |event: &str| tenant.run_request("echo", json!(event)).header("idempotency-key", "order-7").reply();
    let sleeper = tenant.start("sleeper", json!({}));
    tenant.waiting(&sleeper);
    let id = run("first").started();
    assert_eq!(tenant.output(&id), "first");

    wait_until("the ended one is gone", || tenant.get(&format!("/v1/executions/{id}")).status == 404);

    tenant.get(&format!("/v1/executions/{id}/history")).expect(404);
    assert_eq!(tenant.list(""), [&*sleeper]);
    assert_eq!(tenant.output(&run("second").started()), "second");
    tenant.kill(&sleeper).expect(202);
    tenant.ends(&sleeper, "KILLED");
}

fn every_step_can_wait_for_its_predecessors_message(backend: Backend) {
    let (deployment, service) = (Deployment::new(backend), Service::start());
    let server = deployment.serve(&["--steps-ahead", "0"]);
    let rule = "
steps:
  - parallel:
      square:
        - id: squares
          for_each:
            in: ${{ event }}
            concurrency: 3
            steps:
              - condition: item != 3
            output: ${{ item * item }}
      tell:
        - sleep: 50ms
        - id: told
          action: http.request
          with: { url: http://service/tell }
  - switch:
      - if: steps.told.status != 200
        steps: [{ fail: not told }]
      - steps: [{ set: { told: true } }]
output:
  squares: ${{ steps.squares }}
  told: ${{ vars.told }}
";

    for tenant in [server.new_tenant(), backend.tenant()] {
        tenant.put_rule("mixed", &service.named_in(rule));
        let id = tenant.start("mixed", json!([1, 2, 3, 4, 5]));
        assert_eq!(tenant.output(&id), json!({ "squares": [1, 4, null, 16, 25], "told": true }));
    }

    assert_eq!(service.calls("/tell").len(), 2);
}
