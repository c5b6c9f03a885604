//! What a server that was killed with SIGKILL takes up again.

use crate::harness::{Answer, Backend, Deployment, Exchange, Service, heavy_work, on_both_backends};
use data_encoding::BASE64;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reqwest::Method;
use serde_json::json;

on_both_backends!(
    a_call_in_flight_is_repeated_with_its_key_unless_it_is_once,
    the_largest_event_and_large_vars_outlive_a_sleep_and_a_crash,
);

fn a_call_in_flight_is_repeated_with_its_key_unless_it_is_once(backend: Backend) {
    let (deployment, service) = (Deployment::new(backend), Service::start());
    let mut server = deployment.serve(&[]);
    let tenant = server.new_tenant();
    let plain = "
steps:
  - action: http.request
    with:
      url: http://service/${{ execution.rule }}/before
  - id: pay
    action: http.request
    with:
      method: POST
      url: http://service/${{ execution.rule }}/pay
";
    tenant.put_rule("plain", &service.named_in(plain));
    tenant.put_rule("once", &service.named_in(&format!("{plain}    once: true\n")));
    service.script("/plain/pay", [Answer::Never]);
    service.script("/once/pay", [Answer::Never]);
    let (plain, once) = (tenant.start("plain", json!({})), tenant.start("once", json!({})));
    service.first_call("/plain/pay");
    service.first_call("/once/pay");
    // The restarted server has to find a version that is no longer any rule's current one.
    tenant.request(Method::DELETE, "/v1/rules/plain").reply().succeeded();

    server.kill();
    server.restart();

    tenant.ends(&plain, "COMPLETED");
    let calls = service.calls("/plain/pay");
    assert_eq!(calls.len(), 2);
    assert_eq!(calls[0].idempotency_key(), calls[1].idempotency_key());

    let error = tenant.ends(&once, "FAILED")["error"].take();
    assert_eq!((&error["step"], &error["kind"]), (&json!("pay"), &json!("in_doubt")));
    assert_eq!(service.calls("/once/pay").len(), 1);

    assert_eq!((service.calls("/plain/before").len(), service.calls("/once/before").len()), (1, 1));
    assert_eq!(tenant.run("once", json!({}))["state"], "COMPLETED");
}

/// Text that compression cannot do much about.
fn noise(seed: u64, length: usize) -> String {
    let mut bytes = vec![0; length];
    StdRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    BASE64.encode(&bytes)[..length].into()
}

fn the_largest_event_and_large_vars_outlive_a_sleep_and_a_crash(backend: Backend) {
    let _turn = heavy_work();
    let (deployment, service) = (Deployment::new(backend), Service::start());
    let mut server = deployment.serve(&[]);
    let tenant = server.new_tenant();
    let rule = "
triggers:
  - webhook: { verify: none }
steps:
  - set:
      copy: ${{ 'copy of ' + event.front }}
  - id: nap
    sleep: 1s
  - action: http.request
    with: { url: http://service/gate }
  - action: http.request
    with:
      method: POST
      url: http://service/archive
      body: ${{ vars.copy }}
  - action: http.request
    with:
      method: POST
      url: http://service/archive
      body: ${{ event.back }}
";
    tenant.put_rule("archive", &service.named_in(rule));
    service.script("/gate", [Answer::Never]);
    service.script("/archive", [Answer::Empty, Answer::Empty]);
    let (front, back) = (noise(1, 5 << 20), noise(2, (3 << 20) - 64));
    let id = tenant.hook("archive").json(&json!({ "front": front, "back": back })).reply().started();
    service.first_call("/gate");

    server.kill();
    server.restart();

    tenant.ends(&id, "COMPLETED");
    let archived = service.calls("/archive").into_iter().map(|call| call.body);
    assert!(archived.eq([format!("copy of {front}"), back]), "the text has changed");
}
