//! Workers that answer later, at a signed URL.

use crate::harness::{Answer, Backend, Exchange, Reply, Service, Tenant, eventually, link, on_both_backends};
use reqwest::Method;
use serde_json::{Value, json};
use std::time::Duration;

on_both_backends!(
    a_parked_step_takes_only_a_good_report_at_its_own_url,
    a_result_may_come_before_the_202,
    heartbeats_keep_a_step_alive_and_silence_fails_it,
    a_workers_error_is_retried_only_if_it_asks,
    a_kill_closes_the_url_and_a_resume_opens_it_at_once,
);

const JOB: &str = "
steps:
  - id: work
    action: http.request
    with:
      method: POST
      url: http://service/work
      json:
        reply_to: ${{ callback.url }}
    callback: { timeout: 10m }
output: ${{ steps.work.body }}
";

struct Job {
    tenant: Tenant,
    worker: Service,
    id: String,
}

impl Job {
    fn start(backend: Backend, rule: &str, answers: impl IntoIterator<Item = Answer>) -> Self {
        let (tenant, worker) = (backend.tenant(), Service::start());
        tenant.put_rule("job", &worker.named_in(rule));
        worker.script("/work", answers);
        Self { id: tenant.start("job", json!({})), tenant, worker }
    }

    /// Waits for the worker's call of this number, from 0.
    fn url(&self, call: usize) -> String {
        let call = eventually("the worker is called", || self.worker.calls("/work").into_iter().nth(call));
        call.json()["reply_to"].as_str().unwrap().to_owned()
    }

    fn parked(&self) -> Value {
        let waiting = || Some(self.tenant.execution(&self.id)["waiting"][0].take());
        eventually("the step is parked", || waiting().filter(|wait| wait["for"] == "callback"))
    }
}

fn report(url: &str, body: Value) -> Reply {
    link(Method::POST, url).json(&body).reply()
}

fn a_parked_step_takes_only_a_good_report_at_its_own_url(backend: Backend) {
    let job = Job::start(backend, JOB, [Answer::Status(202)]);
    let (url, waiting) = (job.url(0), job.parked());
    assert!(waiting["step"] == "work" && waiting["until"].is_string(), "{waiting}");

    report(&url[..url.len() - 1], json!({})).refused(404, "link");
    assert_eq!(link(Method::POST, &url.replace("/callbacks/", "/signals/")).reply().status, 404);
    report(&url, json!({ "result": 7 })).refused(400, "output");
    report(&url, json!({ "output": "x".repeat(8 << 20) })).refused(413, "8 MiB");
    let output = json!({ "name": "Zoë", "scan": "x".repeat(2 << 20) });
    report(&url, json!({ "output": output })).expect(202);

    assert!(job.tenant.output(&job.id) == output);
    report(&url, json!({ "output": "again" })).refused(410, "over");
    let history = job.tenant.history(&job.id);
    assert_eq!(history[0]["input"]["json"]["reply_to"], "***");
    assert_eq!((&history[0]["type"], &history[0]["action"]), (&json!("action"), &json!("http.request")));
}

fn a_result_may_come_before_the_202(backend: Backend) {
    let job = Job::start(backend, JOB, [Answer::Never]);

    report(&job.url(0), json!({ "output": "early" })).expect(202);

    assert_eq!(job.tenant.output(&job.id), "early");
}

fn heartbeats_keep_a_step_alive_and_silence_fails_it(backend: Backend) {
    let job = Job::start(backend, &JOB.replace("timeout: 10m", "heartbeat: 2s"), [Answer::Status(202)]);
    let url = job.url(0);

    for _ in 0..10 {
        report(&url, json!({})).expect(202);
        std::thread::sleep(Duration::from_millis(250));
    }

    assert_eq!(job.tenant.execution(&job.id)["state"], "PROCESSING");
    assert_eq!(job.tenant.ends(&job.id, "FAILED")["error"]["kind"], "timeout");
    report(&url, json!({})).refused(410, "over");
}

fn a_workers_error_is_retried_only_if_it_asks(backend: Backend) {
    let rule = JOB.replace("    callback:", "    retry: { attempts: 5, backoff: 10ms }\n    callback:");
    let job = Job::start(backend, &rule, [Answer::Status(202), Answer::Status(202)]);

    report(&job.url(0), json!({ "error": { "message": "busy", "retry": true } })).expect(202);
    assert_eq!(job.url(1), job.url(0));
    report(&job.url(1), json!({ "error": { "message": "no such loan" } })).expect(202);

    let error = job.tenant.ends(&job.id, "FAILED")["error"].take();
    assert!(error["kind"] == "worker" && error["message"].as_str().unwrap().contains("no such loan"), "{error}");
    assert_eq!(job.worker.calls("/work").len(), 2);
}

fn a_kill_closes_the_url_and_a_resume_opens_it_at_once(backend: Backend) {
    let job = Job::start(backend, JOB, [Answer::Status(202), Answer::Status(202)]);
    job.parked();

    job.tenant.kill(&job.id).expect(202);
    report(&job.url(0), json!({ "output": "too late" })).refused(410, "cancelled");

    // The worker answers while the row still shows the kill.
    std::thread::scope(|scope| {
        scope.spawn(|| job.tenant.order(&job.id, "resume").reply().expect(202));
        report(&job.url(1), json!({ "output": "resumed" })).expect(202);
    });
    assert_eq!(job.tenant.output(&job.id), "resumed");
}
