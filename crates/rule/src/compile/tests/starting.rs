use super::assert_one_problem;
use crate::*;
use std::time::Duration;

fn rule(keys: &str) -> Rule {
    compile(&format!("steps: []\n{keys}"), Some("r")).unwrap()
}

fn source_of(trigger: &str) -> TriggerSource {
    rule(&format!("triggers: [{{{trigger}}}]")).triggers.remove(0).source
}

#[test]
fn every_scheme_has_its_meaning() {
    let hmac = |prefix: &str| Scheme::Hmac { header: "x-sig".into(), prefix: prefix.into() };
    for (keys, scheme, secrets) in [
        ("none", Scheme::None, &[][..]),
        ("github, secret: A", Scheme::Github, &["A"]),
        ("gitlab, secret: [A]", Scheme::Gitlab, &["A"]),
        ("slack, secret: [A, B]", Scheme::Slack, &["A", "B"]),
        ("stripe, secret: A", Scheme::Stripe, &["A"]),
        ("standard, secret: A", Scheme::Standard, &["A"]),
        ("token, secret: A", Scheme::Token, &["A"]),
        ("basic, secret: A", Scheme::Basic { user: None }, &["A"]),
        ("basic, secret: A, user: ci", Scheme::Basic { user: Some("ci".into()) }, &["A"]),
        ("hmac, secret: A, header: X-Sig", hmac(""), &["A"]),
        ("hmac, secret: A, header: X-Sig, prefix: V1=", hmac("V1="), &["A"]),
    ] {
        let expected = Verify { scheme, secrets: secrets.iter().map(Name::new).collect() };
        let TriggerSource::Webhook(verify) = source_of(&format!("webhook: {{verify: {keys}}}")) else { panic!() };
        assert_eq!(verify, expected);
        assert_eq!(compile_source(&format!("{{source: s, verify: {keys}}}"), None).unwrap().verify, expected);
    }
}

#[test]
fn events_and_topics_keep_their_names() {
    assert!(matches!(source_of("event: gl.Push Hook"), TriggerSource::Event(kind) if kind == "gl.Push Hook"));
    for (word, expected) in [("avro", Format::Avro), ("json", Format::Json), ("cloudevents", Format::CloudEvents)] {
        let source = source_of(&format!("kafka: {{topic: a.b, format: {word}}}"));
        assert!(matches!(source, TriggerSource::Kafka { topic, format } if topic == "a.b" && format == expected));
    }
}

#[test]
fn a_bad_trigger_gets_one_clear_problem() {
    for (trigger, expected) in [
        ("if: true", "needs one of webhook, event, kafka, schedule"),
        ("evnt: a", "did you mean `event`?"),
        ("event: a, webhook: {verify: none}", "only one of"),
        ("event: ''", "not a valid event type"),
        ("event: gh.*", "no wildcard"),
        ("event: '${{ event.a }}'", "not an expression"),
        ("event: [a, b]", "expected text"),
        ("webhook: {verify: strip, secret: A}", "did you mean `stripe`?"),
        ("webhook: {verify: token, secret: [A, B, C]}", "one or two names, found 3"),
        ("webhook: {verify: token, secret: []}", "one or two names, found 0"),
        ("webhook: {verify: token, secrets: [A, B]}", "did you mean `secret`?"),
        ("webhook: {verify: hmac, secret: A}", "needs `header`"),
        ("webhook: {verify: hmac, secret: A, header: 'X-Sig: v1'}", "not a header's name"),
        ("webhook: {verify: github, secret: A, prefix: x}", "belongs to `verify: hmac`"),
        ("webhook: {verify: basic, secret: A, user: 'a:b'}", "cannot hold `:`"),
        ("kafka: {topic: a}", "needs `format`"),
        ("kafka: {topic: a, format: xml}", "`format` cannot be `xml`"),
        ("kafka: {topic: ^a.*, format: json}", "not a valid name for a topic"),
        ("schedule: '* * * * *'", "needs `cron`"),
        ("schedule: {cron: '* * * *'}", "five or six fields, found 4"),
        ("schedule: {cron: '0 0 0 1 1 * 2030'}", "five or six fields, found 7"),
        ("schedule: {cron: '61 * * * *'}", "cannot be read"),
        ("schedule: {cron: '*/0 * * * *'}", "cannot be read"),
        ("schedule: {cron: 'é 9 * * *'}", "cannot be read"),
        ("schedule: {cron: '@reboot'}", "cannot be read"),
        ("schedule: {cron: '0 0 30 2 *'}", "never fires"),
        ("schedule: {cron: '0 0 31 4,6 *'}", "never fires"),
        ("schedule: {cron: '@daily', timezone: Europe/Londn}", "did you mean `Europe/London`?"),
        ("schedule: {cron: '@daily', timezone: '+01:00'}", "IANA name"),
        ("schedule: {cron: '@daily', catch_up: some}", "`catch_up` cannot be `some`"),
    ] {
        assert_one_problem(&format!("steps: []\ntriggers: [{{{trigger}}}]"), expected);
    }
}

#[test]
fn flow_control_has_bare_keys_and_defaults() {
    let Flow { debounce, throttle, concurrency } = rule(
        "debounce: {period: 2s, max_wait: 1m, key: event.a}\n\
         throttle: {limit: 3, per: 1h, key: '${{ event.a + 1 }}'}\n\
         concurrency: {limit: 5000}",
    )
    .flow;
    let (debounce, throttle, concurrency) = (debounce.unwrap(), throttle.unwrap(), concurrency.unwrap());
    let label = |key: Option<Template>| key.unwrap().render_label(&[("event", Value::map([("a", Value::Int(7))]))], 9);
    assert_eq!((debounce.period.as_secs(), debounce.max_wait), (2, Some(Duration::from_secs(60))));
    assert_eq!((throttle.limit, throttle.per.as_secs()), (3, 3600));
    assert_eq!([label(debounce.key).unwrap(), label(throttle.key).unwrap()], ["7", "8"]);
    assert_eq!((concurrency.limit, concurrency.on_limit, concurrency.key.is_none()), (5000, OnLimit::Queue, true));
}

#[test]
fn bad_flow_control_gets_one_clear_problem() {
    for (keys, expected) in [
        ("debounce: 10s", "a map for `debounce` (write `{ period: ... }`)"),
        ("debounce: {}", "needs `period`"),
        ("debounce: {period: 0s}", "longer than zero"),
        ("debounce: {period: 1m, max_wait: 1s}", "shorter than `period`"),
        ("debounce: {period: 1m, key: vars.a}", "`vars` is not available here"),
        ("throttle: {limit: 1}", "needs `per`"),
        ("throttle: {limit: 0, per: 1s}", "from 1"),
        ("concurrency: {limit: 1, key: 'null'}", "expected text or a number"),
        ("concurrency: {limit: 1, key: 'a-${{ event.a }}'}", "all of this value is an expression"),
        ("concurrency: {limit: 1, on_limit: drop}", "`on_limit` cannot be `drop`"),
        ("concurrency: {limit: 1001, on_limit: replace}", "at most 1000"),
    ] {
        assert_one_problem(&format!("steps: []\n{keys}"), expected);
    }
}

#[test]
fn emit_takes_a_type_and_no_options_of_a_call() {
    let step = |keys: &str| format!("steps: [{{action: stepmill.emit, {keys}}}]");
    let rule = compile(&step("with: {type: a.b, data: '${{ event }}'}"), Some("r")).unwrap();
    assert!(matches!(rule.steps[0].kind, StepKind::Emit(_)));
    assert_one_problem(&step("with: {data: 1}"), "type");
    assert_one_problem(&step("with: {type: \"a\\nb\"}"), "one short line");
    assert_one_problem(&step("with: {type: a}, once: true"), "stepmill.emit does not take `once`");
    assert_one_problem(&step("with: {type: a, data: '${{ secrets.A }}'}"), "`secrets` is not available");
}

#[test]
fn a_source_is_a_kind_of_document() {
    let source = compile_source("verify: none\ntype: event.kind", Some("shop")).unwrap();
    let kind = source.event_type.unwrap().render_label(&[("event", Value::map([("kind", "paid".into())]))], 9);
    assert_eq!((source.name.as_str(), kind.unwrap().as_str()), ("shop", "paid"));
    assert!(compile_source("source: a\nverify: none", Some("b")).unwrap_err().to_string().contains("saved as `b`"));

    let documents = split_documents("id: a\nsteps: []\n---\nsource: gh\nverify: github\n---\nsource: b\nsteps: []\n");
    let kinds = Vec::from_iter(documents.iter().map(|document| (document.kind, document.name.as_deref())));
    assert_eq!(
        kinds,
        [(DocumentKind::Rule, Some("a")), (DocumentKind::Source, Some("gh")), (DocumentKind::Rule, None)]
    );
    let [problem] = &documents[1].problems(None)[..] else { panic!() };
    assert_eq!((problem.line, problem.message.as_str()), (4, "a source needs `secret`"));
}
