//! How the bytes of a delivery become an event.

use crate::ECHO;
use crate::github::signature;
use crate::harness::{Backend, Exchange, Service, Tenant, on_both_backends};
use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use std::io::Write;

on_both_backends!(
    the_content_type_decides_what_the_rule_sees,
    a_form_from_github_is_verified_and_unwrapped,
    a_bad_body_is_refused_with_its_cause,
    big_integers_keep_every_digit,
    an_event_of_exactly_the_limit_is_taken,
);

const EVENT_LIMIT: usize = 8 << 20;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn delivery(tenant: &Tenant, content_type: &str, body: impl Into<Vec<u8>>) -> RequestBuilder {
    tenant.hook("echo").header("content-type", content_type).body(body.into())
}

fn the_content_type_decides_what_the_rule_sees(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);
    let event_of = |request: RequestBuilder| tenant.output(&request.reply().started());
    let (text, parsed) = (r#"{"city": "Köln"}"#, json!({ "city": "Köln" }));

    assert_eq!(event_of(delivery(&tenant, "application/json", text)), parsed);
    assert_eq!(event_of(delivery(&tenant, "application/json", format!("\u{feff}{text}\r\n"))), parsed);
    assert_eq!(event_of(delivery(&tenant, "application/cloudevents+json; charset=utf-8", text)), parsed);
    let zipped = delivery(&tenant, "application/json", gzip(text.as_bytes())).header("content-encoding", "gzip");
    assert_eq!(event_of(zipped), parsed);

    let form = delivery(&tenant, "application/x-www-form-urlencoded", "command=%2Fdeploy&text=K%C3%B6ln+now");
    assert_eq!(event_of(form), json!({ "command": "/deploy", "text": "Köln now" }));

    assert_eq!(event_of(delivery(&tenant, "application/xml", "<city>Köln</city>")), "<city>Köln</city>");
    assert_eq!(event_of(tenant.hook("echo").body("no type")), "no type");
    assert_eq!(event_of(tenant.hook("echo")), Value::Null);
    assert_eq!(event_of(delivery(&tenant, "application/json", "")), Value::Null);
}

fn a_form_from_github_is_verified_and_unwrapped(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_secret("HOOK", "shared with GitHub");
    tenant.put_rule("echo", &ECHO.replace("verify: none", "verify: github, secret: HOOK"));
    let form = "payload=%7B%22zen%22%3A+%22Keep+it+simple%22%7D";

    let request = delivery(&tenant, "application/x-www-form-urlencoded", form);
    let id = request.header("x-hub-signature-256", signature("shared with GitHub", form)).reply().started();

    assert_eq!(tenant.output(&id), json!({ "zen": "Keep it simple" }));
}

fn a_bad_body_is_refused_with_its_cause(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", ECHO);
    let json = |body: Vec<u8>| delivery(&tenant, "application/json", body);
    let too_long = format!("\"{}\"", "x".repeat(EVENT_LIMIT - 1));
    let bomb = gzip(&vec![b' '; 4 * EVENT_LIMIT]);

    json(b"{\n\"a\": tru }".into()).reply().refused(400, "line 2");
    json([b"[".repeat(100_000), b"]".repeat(100_000)].concat()).reply().refused(400, "128");
    json(b"{}".into()).header("content-encoding", "gzip").reply().refused(400, "gzip");
    json(b"{}".into()).header("content-encoding", "compress").reply().refused(415, "compress");
    json(bomb).header("content-encoding", "gzip").reply().refused(413, "8 MiB");
    json(too_long.clone().into()).reply().refused(413, "8 MiB");
    tenant.run_request("echo", Value::Null).body(too_long).reply().refused(413, "8 MiB");

    let id = json(b"\"fine\"".into()).reply().started();
    assert_eq!(tenant.output(&id), "fine");
}

/// Otherwise a client's pool, or a proxy's, sends its next request down a connection that is being closed.
#[test]
fn a_refusal_that_leaves_the_body_unread_says_that_the_connection_closes() {
    let tenant = Backend::Embedded.tenant();
    tenant.put_rule("echo", ECHO);

    let too_long = delivery(&tenant, "text/plain", vec![b'x'; EVENT_LIMIT + 1]).reply().expect(413);

    assert_eq!(too_long.header("connection"), "close");
}

fn an_event_of_exactly_the_limit_is_taken(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
triggers:
  - webhook: { verify: none }
steps:
  - condition: size(event) > 0
output: ${{ event }}
";
    tenant.put_rule("echo", rule);
    let event = json!("x".repeat(EVENT_LIMIT - 2));

    let id = tenant.hook("echo").json(&event).reply().started();

    assert!(tenant.output(&id) == event, "the text has changed");
}

fn big_integers_keep_every_digit(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    let rule = "
object: ${{ event.id }}
triggers:
  - webhook: { verify: none }
    if: event.id == 9007199254740993001 && event.id != 9007199254740993000
steps:
  - set:
      kept: ${{ event }}
  - sleep: 10ms
  - action: http.request
    with:
      method: POST
      url: http://service/pass-on
      json: ${{ vars.kept }}
output: ${{ vars.kept }}
";
    tenant.put_rule("numbers", &service.named_in(rule));
    let event = json!({ "id": 9_007_199_254_740_993_001_i64, "least": i64::MIN, "most": u64::MAX });

    let id = tenant.hook("numbers").json(&event).reply().started();

    let execution = tenant.ends(&id, "COMPLETED");
    assert_eq!((&execution["object"], &execution["output"]), (&json!("9007199254740993001"), &event));
    assert_eq!(service.first_call("/pass-on").body, event.to_string());

    let past_64_bits = r#"{"id": 9007199254740993001, "huge": 123456789012345678901234567890}"#;
    let request = tenant.hook("numbers").header("content-type", "application/json").body(past_64_bits);
    request.reply().refused(400, "64 bits");
}
