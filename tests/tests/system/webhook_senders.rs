//! Each kind of sender: its proof, its delivery id and its handshake. None of it depends on the back end.

use crate::github::signature;
use crate::harness::senders::{SECRET, Signed, sign};
use crate::harness::{Backend, Exchange, Tenant, wait_until};
use serde_json::json;

/// Signed as it stands: writing the JSON out again would change it.
const BODY: &str = "{ \"id\": \"evt_1\",\r\n  \"event_id\": \"Ev1\", \"text\": \"caf\\u00e9 ☕\", \"n\": 1.0 }\n";

/// Has a rule for each scheme, of that name, whose output is `trigger`. `hmac` and such take further keys.
fn tenant_with(schemes: &[&str]) -> Tenant {
    let tenant = Backend::Embedded.tenant();
    tenant.put_secret("HOOK", SECRET);
    for scheme in schemes {
        tenant.put_rule(scheme.split(',').next().unwrap(), &rule(&format!("verify: {scheme}, secret: HOOK")));
    }
    tenant
}

fn rule(webhook: &str) -> String {
    format!("triggers:\n  - webhook: {{ {webhook} }}\nsteps:\n  - set: {{ n: 1 }}\noutput: ${{{{ trigger }}}}\n")
}

#[test]
fn what_the_senders_libraries_sign_is_accepted_unless_it_is_altered_or_stale() {
    let tenant = tenant_with(&["github", "stripe", "slack", "standard", "gitlab"]);
    let [github, timed @ ..] = sign::<13>(std::array::from_fn(|index| match index.checked_sub(1) {
        None => ("github", BODY, 0),
        Some(index) => (["stripe", "slack", "standard"][index / 4], BODY, [200, -200, 301, -400][index % 4]),
    }));
    let check_genuine = |rule: &str, signed: &Signed| {
        let altered = Signed { body: signed.body.replace("1.0", "1"), ..signed.clone() };
        altered.on(tenant.hook(rule)).reply().refused(401, "is wrong");
        for name in signed.headers.keys() {
            let mut altered = signed.clone();
            altered.headers.get_mut(name).unwrap().push('0');
            altered.on(tenant.hook(rule)).reply().refused(401, "");
        }
        tenant.hook(rule).body(BODY).reply().refused(401, "is missing");
        let trigger = tenant.output(&signed.on(tenant.hook(rule)).reply().started());
        assert!(!trigger.to_string().contains("signature"), "{trigger}");
    };

    check_genuine("github", &github);
    for (rule, first) in [("stripe", 0), ("slack", 4), ("standard", 8), ("gitlab", 8)] {
        timed[first..][..2].iter().for_each(|fresh| check_genuine(rule, fresh));
        for stale in &timed[first..][2..4] {
            stale.on(tenant.hook(rule)).reply().refused(401, "more than 300 s");
        }
    }
}

#[test]
fn a_redelivery_names_the_first_execution() {
    let tenant = tenant_with(&["stripe", "slack", "standard", "gitlab", "basic"]);
    let other = BODY.replace('1', "2");
    // Stripe and Slack sign each attempt anew.
    let [stripe, stripe_again, stripe_other, slack, slack_again, slack_other, standard, standard_other] = sign([
        ("stripe", BODY, 60),
        ("stripe", BODY, 0),
        ("stripe", &other, 0),
        ("slack", BODY, 60),
        ("slack", BODY, 0),
        ("slack", &other, 0),
        ("standard", BODY, 60),
        ("standard", BODY, 0),
    ]);
    let signed = |rule, deliveries: [&Signed; 3]| deliveries.map(|delivery| delivery.on(tenant.hook(rule)));
    let gitlab = |key| tenant.hook("gitlab").header("x-gitlab-token", SECRET).header("idempotency-key", key);
    let jenkins = |phase| {
        let build = json!({ "full_url": "https://ci.example/job/app/7/", "number": 7, "phase": phase });
        tenant.hook("basic").basic_auth("jenkins", Some(SECRET)).json(&json!({ "name": "app", "build": build }))
    };
    let cases = [
        ("evt_1", signed("stripe", [&stripe, &stripe_again, &stripe_other])),
        ("Ev1", signed("slack", [&slack, &slack_again, &slack_other])),
        (&standard.headers["webhook-id"], signed("standard", [&standard, &standard, &standard_other])),
        ("a", ["a", "a", "b"].map(gitlab)),
        ("https://ci.example/job/app/7/#STARTED", ["STARTED", "STARTED", "COMPLETED"].map(jenkins)),
    ];

    for (event_id, requests) in cases {
        let [first, again, other] = requests.map(|request| request.reply().started());
        assert!(first == again && first != other, "{event_id}");
        assert_eq!(tenant.output(&first)["id"], event_id);
    }
    wait_until("two of each are listed", || tenant.list("").len() == 10);
}

#[test]
fn handshakes_are_answered_and_start_nothing() {
    let tenant = tenant_with(&["slack", "standard"]);
    let [verification, command, expected] = sign([
        ("slack", r#"{"type": "url_verification", "challenge": "say this"}"#, 0),
        ("slack", "command=%2Fdeploy&text=ssl_check%3D1", 0),
        ("challenge", "c2F5IHRoaXM=", 0),
    ]);

    assert_eq!(verification.on(tenant.hook("slack")).reply().expect(200).json(), json!({ "challenge": "say this" }));
    Signed { headers: [].into(), ..verification }.on(tenant.hook("slack")).reply().expect(401);
    let ssl_check = Signed { headers: [].into(), body: "token=old&ssl_check=1".into() };
    assert_eq!(ssl_check.on(tenant.hook("slack")).reply().expect(200).text, "");
    ssl_check.on(tenant.hook("standard")).reply().expect(401);
    let answer = tenant.hook("standard").header("webhook-challenge", &expected.body).reply().expect(204);
    assert_eq!(answer.header("webhook-challenge-response"), expected.headers["webhook-challenge-response"]);

    let receipt = command.on(tenant.hook("slack")).reply().expect(200);
    assert_eq!(receipt.text, "");
    let id = receipt.header("location").rsplit('/').next().unwrap();
    tenant.ends(id, "COMPLETED");
    wait_until("only the command is listed", || tenant.list("") == [id]);
}

#[test]
fn during_a_rotation_either_secret_will_do_and_an_unset_or_empty_one_will_not() {
    let tenant = Backend::Embedded.tenant();
    tenant.put_rule("hook", &rule("verify: github, secret: [NEW, OLD]"));
    let deliver =
        |secret| tenant.hook("hook").header("x-hub-signature-256", signature(secret, BODY)).body(BODY).reply();
    let statuses = || ["old", "new", ""].map(|secret| deliver(secret).status);

    deliver("old").refused(401, "secret is not set");
    tenant.put_secret("OLD", "old");
    assert_eq!(statuses(), [202, 401, 401]);
    tenant.put_secret("NEW", "new");
    assert_eq!(statuses(), [202, 202, 401]);
    tenant.put_secret("OLD", "");
    assert_eq!(statuses(), [401, 202, 401]);
}

#[test]
fn a_rule_sees_no_password_token_or_custom_signature() {
    let tenant = tenant_with(&["basic, user: ci", "gitlab", "hmac, header: X-Proof, prefix: sha256="]);
    let refusal = tenant.hook("basic").basic_auth("someone", Some(SECRET)).reply().expect(401);
    assert!(refusal.header("www-authenticate").starts_with("Basic realm="));
    tenant.hook("gitlab").header("x-gitlab-token", "guess").reply().expect(401);
    tenant.hook("hmac").header("x-proof", signature("guess", BODY)).body(BODY).reply().expect(401);

    for request in [
        tenant.hook("basic").basic_auth("ci", Some(SECRET)),
        tenant.hook("gitlab").header("x-gitlab-token", SECRET),
        tenant.hook("hmac").header("x-proof", signature(SECRET, BODY)),
    ] {
        let trigger = tenant.output(&request.body(BODY).reply().started());
        let mut names = Vec::from_iter(trigger["headers"].as_object().unwrap().keys());
        names.retain(|name| !name.starts_with("accept"));
        names.sort();
        assert_eq!(names, ["content-length", "host"]);
    }
}
