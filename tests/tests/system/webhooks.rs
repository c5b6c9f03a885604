//! Which deliveries a webhook lets in, and what they start.

use crate::github::signature;
use crate::harness::outsider::Reader;
use crate::harness::{Backend, Exchange, eventually, on_both_backends, shared, wait_until};
use crate::{ECHO, SLEEPER};
use serde_json::{Value, json};

on_both_backends!(
    a_github_signature_is_held_against_the_raw_body,
    a_token_comes_in_a_header_or_the_query_and_the_rule_never_sees_it,
    the_first_matching_trigger_names_the_object_and_the_event,
    only_a_rule_with_a_webhook_has_one,
);

fn a_github_signature_is_held_against_the_raw_body(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("echo", &ECHO.replace("verify: none", "verify: github, secret: HOOK"));
    let deliver = |body: &'static str, signature: &str| {
        tenant.hook("echo").header("content-type", "text/plain").header("x-hub-signature-256", signature).body(body)
    };
    // The example in GitHub's documentation.
    let (secret, body) = ("It's a Secret to Everybody", "Hello, World!");
    let genuine = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    let before_the_secret_is_set = deliver(body, &signature("", body)).reply();
    assert!(before_the_secret_is_set.status >= 400, "{}", before_the_secret_is_set.text);
    tenant.put_secret("HOOK", secret);
    tenant.hook("echo").body(body).reply().expect(401);
    deliver(body, "sha256=").reply().refused(401, "");
    deliver(body, &signature("another secret", body)).reply().refused(401, "");
    deliver("Hello, World! ", genuine).reply().refused(401, "");
    let id = deliver(body, genuine).reply().started();

    assert_eq!(tenant.output(&id), body);
    wait_until("only the genuine one is listed", || tenant.list("") == [&*id]);

    tenant.put_secret("HOOK", "a new secret");
    deliver(body, genuine).reply().expect(401);
}

fn a_token_comes_in_a_header_or_the_query_and_the_rule_never_sees_it(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
triggers:
  - webhook: { verify: token, secret: HOOK }
steps:
  - condition: trigger.kind == 'webhook'
output: ${{ trigger }}
";
    tenant.put_secret("HOOK", "open-sesame");
    tenant.put_rule("door", rule);
    let knock = || tenant.hook("door").header("X-Sender", "ci").query(&[("floor", "2 & 3")]);

    knock().reply().refused(401, "");
    knock().bearer_auth("open-sesame!").reply().refused(401, "");
    knock().query(&[("token", "open")]).reply().refused(401, "");

    for request in [knock().bearer_auth("open-sesame"), knock().query(&[("token", "open-sesame")])] {
        let trigger = tenant.output(&request.reply().started());
        assert_eq!(trigger["kind"], "webhook");
        assert_eq!(trigger["headers"]["x-sender"], "ci");
        assert_eq!(trigger["query"]["floor"], "2 & 3");
        assert!(!trigger.to_string().contains("open-sesame"), "{trigger}");
    }
}

fn the_first_matching_trigger_names_the_object_and_the_event(backend: Backend) {
    let tenant = backend.tenant();
    let rule = "
object: ${{ event.number }}
triggers:
  - webhook: { verify: none }
    if: event.action == 'opened'
    id: opened-${{ event.number }}
  - webhook: { verify: none }
    if: event.action != 'ignored'
    object: other-${{ event.number }}
steps:
  - set: { seen: true }
output: ${{ trigger.id }}
";
    tenant.put_rule("issues", rule);
    let deliver = |action: &str| tenant.hook("issues").json(&json!({ "action": action, "number": 7 }));

    assert_eq!(deliver("ignored").reply().expect(202).json()["execution"], Value::Null);

    let opened = deliver("opened").header("idempotency-key", "a").reply().started();
    assert_eq!(deliver("opened").header("idempotency-key", "b").reply().started(), opened);
    let execution = tenant.ends(&opened, "COMPLETED");
    assert_eq!((&execution["object"], &execution["output"]), (&json!("7"), &json!("opened-7")));

    let closed = deliver("closed").header("idempotency-key", "c").reply().started();
    let execution = tenant.ends(&closed, "COMPLETED");
    assert_eq!((&execution["object"], &execution["output"]), (&json!("other-7"), &json!("c")));

    let unnamed = [(); 2].map(|()| deliver("closed").reply().started());
    wait_until("those four are listed", || tenant.list("") == [&*unnamed[1], &*unnamed[0], &*closed, &*opened]);
}

#[test]
fn a_trigger_whose_condition_fails_starts_nothing_and_leaves_a_dead_letter() {
    let tenant = Backend::Cluster.tenant();
    let mut dead_letters = Reader::new(&shared(Backend::Cluster).deployment, "dead-letters");
    tenant.put_rule("echo", &ECHO.replace("verify: none }", "verify: none }\n    if: event.action == 'opened'"));

    let reply = tenant.hook("echo").json(&json!({ "zen": "No action here" })).reply().expect(202);

    assert_eq!(reply.json()["execution"], Value::Null);
    let letter = eventually("it is set aside", || {
        dead_letters.records("dead-letter").iter().find(|letter| letter["tenant"] == tenant.name).cloned()
    });
    assert_eq!((&letter["rule"], &letter["reason"]), (&json!("echo"), &json!("expression")));
    assert!(letter["message"].as_str().unwrap().contains("event.action"), "{letter}");
}

fn only_a_rule_with_a_webhook_has_one(backend: Backend) {
    let (tenant, other_tenant) = (backend.tenant(), backend.tenant());
    tenant.put_rule("sleeper", SLEEPER);
    other_tenant.put_rule("echo", ECHO);

    tenant.hook("sleeper").reply().refused(404, "");
    tenant.hook("echo").reply().refused(404, "");
    other_tenant.hook("echo").reply().expect(202);
}
