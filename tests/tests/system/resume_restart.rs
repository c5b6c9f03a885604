//! Taking ended executions up again, one at a time and all that match.

use crate::harness::{
    Answer, Backend, Deployment, Exchange, Service, Tenant, in_parallel, on_both_backends, wait_until,
};
use crate::{ECHO, SLEEPER};
use reqwest::Method;
use serde_json::{Value, json};

on_both_backends!(
    a_resume_goes_on_from_the_failed_step_of_the_same_version,
    after_an_undo_only_a_restart_is_left,
    a_forced_kill_cuts_finally_short,
    a_restart_runs_the_same_trigger_on_the_newest_version,
    all_that_match_are_killed_resumed_and_restarted_page_by_page,
);

const SHIP: &str = "
steps:
  - action: http.request
    with: { url: http://service/pack }
  - id: send
    action: http.request
    with: { url: http://service/send }
output: first
";

fn a_resume_goes_on_from_the_failed_step_of_the_same_version(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    tenant.put_rule("ship", &service.named_in(SHIP));
    service.script("/send", [Answer::Status(400), Answer::Status(403)]);
    let id = tenant.start("ship", json!({}));
    tenant.ends(&id, "FAILED");
    tenant.put_rule("ship", ECHO);

    tenant.order(&id, "resume").reply().expect(202);
    let again = tenant.ends(&id, "FAILED");
    assert_eq!((&again["resumes"], &again["error"]["response"]["status"]), (&json!(1), &json!(403)));
    tenant.order(&id, "resume").reply().expect(202);

    let ended = tenant.ends(&id, "COMPLETED");
    assert_eq!(
        json!([ended["output"], ended["version"], ended["resumes"], ended["error"]]),
        json!(["first", 1, 2, null])
    );
    assert_eq!((service.calls("/pack").len(), service.calls("/send").len()), (1, 3));
    tenant.order(&id, "resume").reply().refused(409, "FAILED or KILLED");
}

fn after_an_undo_only_a_restart_is_left(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("saga", "steps:\n  - set: { n: 1 }\n    undo: [{ id: refund, fail: stuck }]\n  - fail: sold out\n");
    let id = tenant.start("saga", json!({}));

    assert!(tenant.ends(&id, "FAILED")["reason"].as_str().unwrap().contains("refund"));
    tenant.order(&id, "resume").reply().refused(409, "undo");
    assert_ne!(tenant.order(&id, "restart").reply().started(), id);
}

fn a_forced_kill_cuts_finally_short(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
steps:
  - try: [{ sleep: 1d }]
    finally:
      - wait: { signal: tidied }
      - { id: linger, sleep: 1d }
";
    tenant.put_rule("tidy", rule);
    let id = tenant.start("tidy", json!({}));
    tenant.waiting(&id);

    tenant.kill(&id).expect(202);
    tenant.order(&id, "signals/tidied").reply().expect(202);
    wait_until("`finally` has had its signal", || tenant.execution(&id)["waiting"][0]["step"] == "linger");
    tenant.order(&id, "resume").reply().refused(409, "FAILED or KILLED");
    tenant.order(&id, "restart").reply().refused(409, "PROCESSING");
    tenant.order(&id, "kill?force=true").reply().expect(202);

    assert_eq!(tenant.execution(&id)["state"], "KILLED");
}

fn a_restart_runs_the_same_trigger_on_the_newest_version(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("job", &format!("object: ${{{{ event.key }}}}{ECHO}"));
    let event = json!({ "key": "SUP-1", "large": "x".repeat(400_000) });
    let old = tenant.hook("job").query(&[("floor", "2")]).header("x-colour", "red").json(&event).reply().started();
    tenant.output(&old);
    let seen = "${{ [size(event.large), trigger.kind, trigger.query.floor, trigger.headers['x-colour']] }}";
    let newer = ECHO.replace("${{ event }}", seen);
    tenant.put_rule("job", &newer);
    let restart = |key: &str| tenant.order(&old, "restart").header("idempotency-key", key).reply();

    let new = restart("a").started();

    let ended = tenant.ends(&new, "COMPLETED");
    assert_eq!(ended["output"], json!([400_000, "webhook", "2", "red"]));
    assert_eq!((&ended["object"], &ended["version"]), (&json!("SUP-1"), &json!(2)));
    assert_eq!(restart("a").started(), new);
    assert!(![&old, &new].contains(&&restart("b").started()));
    tenant.put_rule("job", &format!("enabled: false{newer}"));
    restart("c").refused(409, "disabled");
    tenant.request(Method::DELETE, "/v1/rules/job").reply().expect(204);
    restart("c").refused(409, "deleted");
}

/// Follows `next` to the end. Gives each page's counts of accepted and refused.
fn order_all(tenant: &Tenant, order: &str) -> Value {
    let (mut counts, mut cursor) = (Vec::new(), None);
    loop {
        let request = tenant.request(Method::POST, &format!("/v1/executions/{order}")).query(&[("cursor", cursor)]);
        let page = request.header("idempotency-key", "the same").reply().expect(202).json();
        counts.push(json!([page["accepted"], page["refused"]]));
        let Some(next) = page["next"].as_str() else { return counts.into() };
        cursor = Some(next.to_owned());
    }
}

fn all_that_match_are_killed_resumed_and_restarted_page_by_page(backend: Backend) {
    let tenant = backend.tenant();
    in_parallel(&[("sleeper", SLEEPER), ("other", SLEEPER), ("echo", ECHO)], |(id, rule)| tenant.put_rule(id, rule));
    let ids = in_parallel(&[(); 5], |()| tenant.start("sleeper", json!({})));
    let spared = tenant.start("other", json!({}));
    in_parallel(&[(); 3], |()| tenant.run("echo", json!({})));
    wait_until("all are listed", || tenant.list("").len() == 9);
    let states = || Value::from_iter(ids.iter().map(|id| tenant.execution(id)["state"].take()));

    tenant.request(Method::POST, "/v1/executions/kill?rule=&limit=5").reply().refused(400, "at least one");
    assert_eq!(order_all(&tenant, "kill?rule=sleeper&limit=2"), json!([[2, 0], [2, 0], [1, 0]]));
    assert_eq!((states(), &tenant.execution(&spared)["state"]), (json!(vec!["KILLED"; 5]), &json!("PROCESSING")));

    assert_eq!(order_all(&tenant, "resume?rule=echo"), json!([[0, 3]]));
    assert_eq!(order_all(&tenant, "resume?state=KILLED&limit=3"), json!([[3, 0], [2, 0]]));
    assert_eq!(states(), json!(vec!["PROCESSING"; 5]));
    wait_until("they are listed as running again", || tenant.list("state=PROCESSING").len() == 6);

    assert_eq!(order_all(&tenant, "restart?rule=echo&limit=1"), json!([[1, 0], [1, 0], [1, 0]]));
    wait_until("the new ones have ended", || tenant.list("rule=echo&state=COMPLETED").len() == 6);
    assert_eq!(order_all(&tenant, "restart?rule=echo"), json!([[3, 0]]));
    tenant.run("echo", json!({}));
    wait_until("the repeat has started nothing", || tenant.list("rule=echo").len() == 7);
}

/// One gateway hears of each end before the store does, and the other is asked to act on it.
#[test]
fn what_one_gateway_has_said_holds_on_another() {
    let deployment = Deployment::new(Backend::Cluster);
    let servers = [deployment.serve(&[]), deployment.serve(&["--role", "gateway"])];
    let [here, there] = servers.each_ref().map(|server| server.tenant("acme"));
    here.put_rule("flaky", "steps:\n  - wait: { signal: go }\n  - sleep: 1ms\n  - fail: again\n");
    let id = here.start("flaky", json!({}));
    here.order(&id, "signals/go").reply().expect(202);

    for resumes in 0..6 {
        let (listener, actor) = if resumes % 2 == 0 { (&here, &there) } else { (&there, &here) };
        assert_eq!(listener.ends(&id, "FAILED")["resumes"], resumes);
        actor.order(&id, "resume").reply().expect(202);
        assert_eq!(listener.execution(&id)["resumes"], resumes + 1);
    }

    here.put_rule("brief", "steps:\n  - sleep: 400ms\n");
    let ended = here.run("brief", json!({}));
    there.order(ended["id"].as_str().unwrap(), "restart").reply().expect(202);
}
