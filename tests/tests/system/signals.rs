//! Signals: by the API, by a webhook to an object, and by a link for people.

use crate::harness::{Backend, Exchange, Service, in_parallel, link, on_both_backends};
use reqwest::Method;
use serde_json::json;

on_both_backends!(
    signals_arrive_in_order_and_a_repeat_is_dropped,
    a_signal_straight_after_the_start_is_not_lost,
    a_webhook_signals_every_execution_of_its_object,
    a_link_shows_a_button_and_signals_once,
);

const TWO_VOTES: &str = "
steps:
  - id: first
    wait: { signal: vote, timeout: 1d }
  - id: second
    wait: { signal: vote }
output: ${{ [steps.first.data, steps.second.data] }}
";

const TICKET: &str = "
object: ${{ event.ticket }}
triggers:
  - webhook: { verify: none }
    if: has(event.reply)
    signal: replied
  - webhook: { verify: none }
steps:
  - id: answer
    wait: { signal: replied }
output: ${{ steps.answer.data.reply }}
";

fn signals_arrive_in_order_and_a_repeat_is_dropped(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("votes", TWO_VOTES);
    let id = tenant.start("votes", json!({}));
    let waiting = tenant.waiting(&id)["waiting"][0].take();
    let named = ["step", "path", "for", "signal"].map(|field| waiting[field].as_str().unwrap());
    assert!(named == ["first", "steps[0]", "signal", "vote"] && waiting["until"].is_string(), "{waiting}");
    let vote = |key: &str| tenant.order(&id, "signals/vote").header("idempotency-key", key);

    vote("a").body("{").reply().refused(400, "JSON");
    vote("a").json(&"x".repeat(1 << 20)).reply().refused(413, "1 MiB");
    tenant.order(&id, "signals/a%20b").reply().refused(400, "name");
    backend.tenant().order(&id, "signals/vote").reply().refused(404, &id);
    vote("a").json(&json!({ "by": "Zoë" })).reply().expect(202);
    vote("a").json(&"a repeat").reply().expect(202);
    vote("b").reply().expect(202);

    assert_eq!(tenant.output(&id), json!([{ "by": "Zoë" }, null]));
    vote("c").reply().refused(409, "COMPLETED");
}

fn a_signal_straight_after_the_start_is_not_lost(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("ticket", TICKET);

    in_parallel(&Vec::from_iter(0..16), |ticket| {
        let id = tenant.start("ticket", json!({ "ticket": ticket }));
        let signal = if ticket % 2 == 0 { tenant.hook("ticket") } else { tenant.order(&id, "signals/replied") };
        signal.json(&json!({ "ticket": ticket, "reply": ticket })).reply().expect(202);
        assert_eq!(tenant.output(&id), *ticket);
    });
}

fn a_webhook_signals_every_execution_of_its_object(backend: Backend) {
    let tenant = backend.tenant();
    tenant.put_rule("ticket", TICKET);
    let ids = ["a", "a", "b"].map(|ticket| tenant.hook("ticket").json(&json!({ "ticket": ticket })).reply().started());
    in_parallel(&ids, |id| tenant.waiting(id));
    let reply =
        |ticket: &str, text: &str| tenant.hook("ticket").json(&json!({ "ticket": ticket, "reply": text })).reply();

    reply("a", &"x".repeat(1 << 20)).refused(413, "1 MiB");
    reply("nobody's", "lost").expect(202);
    assert_eq!(reply("a", "thanks").expect(202).json(), json!({ "execution": null }));

    assert_eq!([tenant.output(&ids[0]), tenant.output(&ids[1])], ["thanks", "thanks"]);
    tenant.kill(&ids[2]).expect(202);
    tenant.order(&ids[2], "signals/replied").reply().refused(409, "KILLED");
    assert_eq!(tenant.list("").len(), 3);
}

fn a_link_shows_a_button_and_signals_once(backend: Backend) {
    let (tenant, service) = (backend.tenant(), Service::start());
    let ask = "
steps:
  - action: http.request
    with:
      url: http://service/mail
      method: POST
      json:
        approve: ${{ signal_url('vote', event.name) }}
        reject: ${{ signal_url('vote', false) }}";
    tenant.put_rule("votes", &service.named_in(&TWO_VOTES.replace("\nsteps:", ask)));
    let id = tenant.start("votes", json!({ "name": "<b>Zoë</b> & co" }));
    let mail = service.first_call("/mail").json();
    let [approve, reject] = ["approve", "reject"].map(|choice| mail[choice].as_str().unwrap());

    link(Method::GET, reject).reply().expect(200);
    let page = link(Method::GET, approve).reply().expect(200);
    assert!(page.text.contains("&lt;b&gt;Zoë&lt;/b&gt; &amp; co") && page.text.contains("<button"), "{}", page.text);
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    assert_eq!([page.header("referrer-policy"), page.header("cache-control")], ["no-referrer", "no-store"]);
    link(Method::GET, &format!("{approve}A")).reply().expect(404);
    for url in [approve, approve, reject] {
        assert_eq!(link(Method::POST, url).reply().expect(202).header("content-type"), "text/html; charset=utf-8");
    }

    assert_eq!(tenant.output(&id), json!(["<b>Zoë</b> & co", false]));
    for method in [Method::GET, Method::POST] {
        let page = link(method, approve).reply().expect(410).text;
        assert!(page.contains("has ended") && !page.contains("<button"), "{page}");
    }
}
