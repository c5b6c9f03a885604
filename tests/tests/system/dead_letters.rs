//! What started nothing: dead letters and their replay, and a rule's misses.

use crate::harness::{Backend, Exchange, Tenant, on_both_backends};
use reqwest::Method;
use serde_json::{Value, json};

on_both_backends!(a_dead_letter_runs_once_when_its_rule_is_mended, a_rule_says_why_it_did_not_run);

const TICKET: &str = "
object: ${{ event.number }}
triggers:
  - { webhook: { verify: token, secret: HOOK }, if: event.open }
  - { event: opened, if: event.open }
input: { type: object, required: [number] }
steps: [{ set: { n: 1 } }]
output: ${{ [trigger.kind, execution.object] }}
";

fn with_ticket_rule(backend: Backend) -> Tenant {
    let tenant = backend.tenant();
    tenant.put_secret("HOOK", "hush");
    tenant.put_rule("ticket", TICKET);
    tenant
}

fn printed(tenant: &Tenant, arguments: &[&str]) -> String {
    let output = tenant.command(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn a_dead_letter_runs_once_when_its_rule_is_mended(backend: Backend) {
    let tenant = with_ticket_rule(backend);
    tenant.hook("ticket").bearer_auth("hush").json(&json!({ "open": true, "key": "A" })).reply().expect(202);
    tenant.event("opened", "1", json!({ "open": true, "key": "B" })).reply().expect(202);
    tenant.event("opened", "2", json!({ "key": "C" })).reply().expect(202);
    let pages = tenant.pages("/v1/dead-letters?rule=ticket&limit=1");
    let ids = Vec::from_iter(pages.iter().map(|page| page[0]["id"].as_str().unwrap()));
    let [closed, event, webhook] = ids[..] else { panic!("{pages:?}") };
    let replay =
        |tenant: &Tenant, id: &str| tenant.request(Method::POST, &format!("/v1/dead-letters/{id}/replay")).reply();

    let shown = tenant.get(&format!("/v1/dead-letters/{webhook}")).expect(200);
    assert!(shown.json()["event"]["key"] == "A" && !shown.text.contains("hush"), "{}", shown.text);
    assert!(printed(&tenant, &["dead-letters", "list", "--rule", "ticket"]).contains(event));
    assert!(printed(&tenant, &["dead-letters", "show", event]).contains(r#""key":"B""#));
    replay(&tenant, webhook).refused(409, "event.number");
    let stranger = backend.tenant();
    replay(&stranger, webhook).refused(404, webhook);
    assert_eq!(stranger.get("/v1/dead-letters").json(), json!({ "items": [], "next": null }));

    tenant.put_rule("ticket", &TICKET.replace("event.number", "event.key").replace("event.open", "has(event.open)"));

    for (letter, output) in [(webhook, ["webhook", "A"]), (event, ["event", "B"])] {
        let id = replay(&tenant, letter).started();
        assert_eq!(tenant.output(&id), json!(output));
        assert_eq!(printed(&tenant, &["dead-letters", "replay", letter]), format!("started: {id}\n"));
    }
    assert_eq!(replay(&tenant, closed).expect(200).json()["message"], "triggers[1].if is false: has(event.open)");
    tenant.run("ticket", json!({ "number": 1, "key": "last" }));
    assert_eq!(tenant.outputs("ticket", 3).len(), 3);
}

fn a_rule_says_why_it_did_not_run(backend: Backend) {
    let tenant = with_ticket_rule(backend);
    let hook = || tenant.hook("ticket").bearer_auth("hush").header("idempotency-key", "h");
    tenant.hook("ticket").bearer_auth("nearly-hush").reply().expect(401);
    hook().body("{").header("content-type", "application/json").reply().expect(400);
    hook().json(&json!({ "open": false })).reply().expect(202);
    tenant.event("opened", "1", json!({ "open": false })).reply().expect(202);
    tenant.event("opened", "2", json!({ "open": true })).reply().expect(202);
    tenant.run_request("ticket", json!({})).header("idempotency-key", "r").reply().expect(422);
    tenant.put_rule("ticket", &format!("enabled: false{TICKET}"));
    tenant.event("opened", "3", json!({})).reply().expect(202);
    hook().reply().expect(404);

    let misses = tenant.items("/v1/rules/ticket/misses", 8);

    let brief = |miss: &Value| json!([miss["outcome"], miss["reason"], miss["event_id"]]);
    let expected = json!([
        ["refused", "bad_signature", null],
        ["refused", "bad_body", null],
        ["unmatched", "unmatched", "h"],
        ["unmatched", "unmatched", "/shop 1"],
        ["refused", "dead_letter", "/shop 2"],
        ["refused", "input_mismatch", "r"],
        ["refused", "disabled", "/shop 3"],
        ["refused", "disabled", null],
    ]);
    assert_eq!(Value::from_iter(misses.iter().rev().map(brief)), expected);
    let shown = printed(&tenant, &["rules", "show", "ticket"]);
    assert!(shown.contains("h  unmatched: triggers[0].if is false: event.open") && !shown.contains("hush"), "{shown}");
    tenant.get("/v1/rules/unheard-of/misses").refused(404, "unheard-of");
}
