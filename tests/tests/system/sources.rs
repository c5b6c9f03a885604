//! `source` documents: one webhook for many rules.

use crate::github::signature;
use crate::harness::senders::{SECRET, sign};
use crate::harness::{Backend, Deployment, Exchange, Reply, Tenant, eventually, on_both_backends, wait_until};
use reqwest::Method;
use serde_json::{Value, json};
use std::fs;

on_both_backends!(one_delivery_starts_every_rule_that_listens_once);

fn put_source(tenant: &Tenant, name: &str, document: &str) -> Reply {
    tenant.request(Method::PUT, &format!("/v1/sources/{name}")).body(document.to_owned()).reply()
}

fn listener(event_type: &str) -> String {
    format!("triggers:\n  - event: {event_type}\nsteps:\n  - set: {{ n: 1 }}\noutput: ${{{{ [event, trigger] }}}}\n")
}

/// Waits for the rule's only execution, and gives its output.
fn only_output(tenant: &Tenant, rule: &str) -> Value {
    let ids = eventually("the rule runs", || Some(tenant.list(&format!("rule={rule}"))).filter(|ids| !ids.is_empty()));
    assert_eq!(ids.len(), 1);
    tenant.output(&ids[0])
}

fn one_delivery_starts_every_rule_that_listens_once(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_secret("HOOK", SECRET);
    put_source(&tenant, "gh", "{ verify: github, secret: HOOK }").expect(200);
    tenant.put_rule("label", &listener("gh.issues.opened"));
    tenant.put_rule("greet", &listener("gh.issues.opened").replace("steps:", "  - event: gh.push\nsteps:"));
    let deliver = |secret: &str, id: &str, kind: &str, body: &'static str| {
        let request = tenant.source("gh").header("x-hub-signature-256", signature(secret, body)).body(body);
        let request = request.header("x-github-delivery", id).header("x-github-event", kind);
        request.header("content-type", "application/json").reply()
    };
    let routed = |id, kind, body| deliver(SECRET, id, kind, body).expect(202).json();
    let opened = r#"{"action": "opened"}"#;

    deliver("guess", "0", "issues", opened).refused(401, "is wrong");
    assert_eq!(routed("1", "ping", "{}"), json!({ "type": "gh.ping", "triggers": 0 }));
    assert_eq!(routed("2", "issues", opened), json!({ "type": "gh.issues.opened", "triggers": 2 }));
    for rule in ["label", "greet"] {
        let seen = only_output(&tenant, rule);
        assert_eq!((&seen[0]["action"], &seen[1]["id"]), (&json!("opened"), &json!("gh 2")));
        assert_eq!(seen[1]["headers"]["x-github-event"], "issues");
        assert!(!seen.to_string().contains("sha256="), "{seen}");
    }

    routed("2", "issues", opened);
    assert_eq!(routed("3", "push", "{}"), json!({ "type": "gh.push", "triggers": 1 }));
    let event_ids = || Vec::from_iter(tenant.list("rule=greet").iter().map(|id| tenant.output(id)[1]["id"].take()));
    wait_until("the push has started one more, and the redelivery none", || event_ids() == ["gh 3", "gh 2"]);
}

#[test]
fn each_provider_has_a_default_type() {
    let tenant = Backend::Embedded.tenant();
    tenant.put_secret("HOOK", SECRET);
    for scheme in ["stripe", "standard", "slack", "gitlab", "token"] {
        put_source(&tenant, scheme, &format!("{{ verify: {scheme}, secret: HOOK }}")).expect(200);
    }
    tenant.put_rule("command", &listener("slack.slash_command"));
    let [stripe, standard, mention, limited, command, verification] = sign([
        ("stripe", r#"{"id": "evt_1", "type": "invoice.paid"}"#, 0),
        ("standard", r#"{"type": "user.created"}"#, 0),
        ("slack", r#"{"type": "event_callback", "event": {"type": "app_mention"}}"#, 0),
        ("slack", r#"{"type": "app_rate_limited"}"#, 0),
        ("slack", "command=%2Fdeploy", 0),
        ("slack", r#"{"type": "url_verification", "challenge": "say this"}"#, 0),
    ]);
    let gitlab = tenant.source("gitlab").header("x-gitlab-token", SECRET).json(&json!({ "object_kind": "push" }));

    for (request, event_type) in [
        (stripe.on(tenant.source("stripe")), "stripe.invoice.paid"),
        (standard.on(tenant.source("standard")), "standard.user.created"),
        (mention.on(tenant.source("slack")), "slack.app_mention"),
        (limited.on(tenant.source("slack")), "slack.app_rate_limited"),
        (gitlab, "gitlab.push"),
        (tenant.source("token").bearer_auth(SECRET), "token"),
    ] {
        assert_eq!(request.reply().expect(202).json()["type"], event_type);
    }
    assert_eq!(verification.on(tenant.source("slack")).reply().expect(200).json()["challenge"], "say this");
    assert_eq!(command.on(tenant.source("slack")).reply().expect(200).text, "");
    assert_eq!(only_output(&tenant, "command")[0]["command"], "/deploy");
}

#[test]
fn a_delivery_whose_type_fails_is_a_dead_letter_that_a_mended_source_can_replay() {
    let tenant = Backend::Embedded.tenant();
    put_source(&tenant, "shop", "{ verify: none, type: event.knid }").expect(200);
    tenant.put_rule("thank", &listener("shop.paid"));

    let receipt = tenant.source("shop").json(&json!({ "kind": "paid" })).reply().expect(202).json();
    assert!(receipt["type"].is_null() && receipt["error"].as_str().unwrap().contains("knid"), "{receipt}");
    let listed = tenant.get("/v1/dead-letters").expect(200).json();
    let path = format!("/v1/dead-letters/{}", listed["items"][0]["id"].as_str().unwrap());
    assert_eq!(tenant.get(&path).expect(200).json()["event"], json!({ "kind": "paid" }));
    let replay = || tenant.request(Method::POST, &format!("{path}/replay")).reply();
    replay().refused(409, "knid");

    put_source(&tenant, "shop", "{ verify: none, type: event.kind }").expect(200);
    assert_eq!(replay().expect(202).json()["outcome"], "routed");
    assert_eq!(only_output(&tenant, "thank")[0], json!({ "kind": "paid" }));
}

#[test]
fn versions_count_from_one_and_go_on_after_a_deletion() {
    let (tenant, other_tenant) = (Backend::Embedded.tenant(), Backend::Embedded.tenant());
    let save = |document| put_source(&tenant, "shop", document).expect(200).json();
    let saved = |version, changed| json!({ "id": "shop", "version": version, "changed": changed });
    let delete = || tenant.request(Method::DELETE, "/v1/sources/shop").reply();

    assert_eq!(save("verify: none\n"), saved(1, true));
    assert_eq!(save("\u{feff}verify: none\r\n"), saved(1, false));
    assert_eq!(save("verify: none\ntype: event\n"), saved(2, true));
    put_source(&tenant, "shop", "verify: github").refused(422, "secret");
    put_source(&tenant, "shop", "{ source: other, verify: none }").expect(422);
    assert_eq!(tenant.get("/v1/sources/shop").expect(200).json()["source"], "verify: none\ntype: event\n");
    assert_eq!(tenant.source("shop").body("paid").reply().expect(202).json()["type"], "shop.paid");
    other_tenant.source("shop").reply().refused(404, "no source");

    delete().expect(204);
    delete().refused(404, "no source `shop`");
    tenant.source("shop").reply().refused(404, "no source");
    assert!(tenant.pages("/v1/sources").concat().is_empty());
    assert_eq!(save("verify: none\n"), saved(3, true));
}

#[test]
fn apply_and_the_rules_folder_take_sources_among_rules() {
    let deployment = Deployment::new(Backend::Embedded);
    let file = deployment.folder.join("shop.yaml");
    let documents = format!("source: shop\nverify: none\n---\nid: shop\n{}", listener("shop"));
    fs::write(&file, &documents).unwrap();
    let server = deployment.serve(&["--rules", file.to_str().unwrap()]);
    let (served, applied) = (server.tenant("default"), server.new_tenant());
    let printed = |arguments: &[&str]| {
        let output = applied.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };

    assert_eq!(printed(&["apply", file.to_str().unwrap()]), "shop: version 1\nsource shop: version 1\n");
    for tenant in [&served, &applied] {
        assert_eq!(tenant.source("shop").reply().expect(202).json()["triggers"], 1);
    }
    assert!(printed(&["sources", "list"]).contains("\nshop  1 "));
    assert_eq!(printed(&["sources", "show", "shop"]), "source: shop\nverify: none\n");
    assert_eq!(printed(&["sources", "delete", "shop"]), "shop: deleted\n");
    applied.source("shop").reply().expect(404);

    fs::write(&file, documents.replace("verify: none", "verify: token\nsecret: HOOK")).unwrap();
    wait_until("the change is applied", || served.source("shop").reply().status == 401);
}
