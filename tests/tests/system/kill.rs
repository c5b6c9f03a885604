//! Killing an execution, wherever it is.

use crate::SLEEPER;
use crate::harness::{Answer, Backend, Deployment, Service, in_parallel, on_both_backends};
use serde_json::json;

on_both_backends!(
    a_sleeping_execution_is_killed_once,
    a_kill_cuts_a_call_short_and_nothing_runs_after_it,
    a_kill_straight_after_the_start_is_not_lost,
);

fn a_sleeping_execution_is_killed_once(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("sleeper", SLEEPER);
    let id = tenant.start("sleeper", json!({}));
    tenant.waiting(&id);

    tenant.kill(&id).expect(202);

    assert_eq!(tenant.ends(&id, "KILLED")["waiting"], json!([]));
    tenant.kill(&id).refused(409, "KILLED");
}

fn a_kill_cuts_a_call_short_and_nothing_runs_after_it(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    let rule = "
steps:
  - action: http.request
    with: { url: http://service/slow }
    timeout: 10m
  - action: http.request
    with: { url: http://service/after }
";
    tenant.put_rule("job", &service.named_in(rule));
    service.script("/slow", [Answer::Never]);
    let id = tenant.start("job", json!({}));
    service.first_call("/slow");

    tenant.kill(&id).expect(202);
    tenant.ends(&id, "KILLED");

    let unkilled = tenant.run("job", json!({}));
    assert_eq!((service.calls("/slow").len(), service.calls("/after").len()), (2, 1));
    tenant.kill(unkilled["id"].as_str().unwrap()).refused(409, "COMPLETED");
}

fn a_kill_straight_after_the_start_is_not_lost(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("sleeper", SLEEPER);

    let ids = in_parallel(&[(); 32], |()| {
        let id = tenant.start("sleeper", json!({}));
        tenant.kill(&id).expect(202);
        id
    });

    for id in ids {
        tenant.ends(&id, "KILLED");
    }
}

/// With no engine, every start and every kill waits in its topic, and the engine finds them in no given order.
#[test]
fn a_kill_may_overtake_a_backlog_of_starts() {
    let deployment = Deployment::new(Backend::Cluster);
    let gateway = deployment.serve(&["--role", "gateway"]);
    let tenant = gateway.new_tenant();
    tenant.put_rule("sleeper", SLEEPER);
    let ids = in_parallel(&[(); 200], |()| tenant.start("sleeper", json!({})));
    let (spared, doomed) = ids.split_at(184);
    assert_eq!(tenant.execution(&doomed[0])["state"], "QUEUED");
    in_parallel(doomed, |id| tenant.kill(id).expect(202));

    let _engine = deployment.serve(&["--role", "engine"]);

    in_parallel(doomed, |id| tenant.ends(id, "KILLED"));
    in_parallel(spared, |id| tenant.waiting(id));
}
