//! The world does what a server would.

use super::{NOTIFY, passes, rules};
use crate::Suite;

const RUN: &str = "send: { run: 1 }";

#[test]
fn a_mock_is_retried_as_the_real_failure_would_be() {
    let cases = [
        ("POST", "error: { response: { status: 503 } }", 5, "http"),
        ("POST", "output: { status: 429 }", 5, "http"),
        ("POST", "error: { kind: http }", 1, "http"),
        ("GET", "error: { kind: http }", 5, "http"),
        ("GET", "error: { response: { status: 404 } }", 1, "http"),
        ("POST", "error: { kind: connect }", 5, "connect"),
        ("POST", "error: { kind: timeout }", 1, "timeout"),
        ("PUT", "error: { kind: timeout }", 5, "timeout"),
        ("GET", "error: { kind: egress }", 1, "egress"),
        ("GET", "error: { kind: limit }", 1, "limit"),
        ("'${{ event }}'", "output: {}", 1, "expression"),
    ];
    for (method, mock, attempts, kind) in cases {
        let rule = NOTIFY.replace("with: {", &format!("with: {{ method: {method},"));
        let calls = vec!["step: post"; attempts].join(", ");
        let expect = format!("expect: {{ error: {{ kind: {kind} }}, calls: [{calls}] }}");
        passes(&[&rule], &format!("post: {{ {mock} }}"), &[RUN, "advance: 1h", &expect]);
    }
}

#[test]
fn accept_and_retry_after_hold_for_mocks() {
    let rule = NOTIFY.replace("with: {", "with: { accept: [404],");
    let mocks = "post: [output: { status: 429, headers: { Retry-After: 'Tue, 01 Jan 2030 02:00:00 GMT' } }, \
                 error: { response: { status: 404 } }]";
    let expect = "expect: { output: { status: 404 }, calls: [{}, at: '2030-01-01T02:00:00Z'] }";
    passes(&[&rule], mocks, &[RUN, "advance: 1d", expect]);
}

#[test]
fn the_nearest_setting_wins_and_no_test_sees_another() {
    let rule = "
id: it
steps:
  - { id: count, state: { key: n, default: 0, set: '${{ current + 1 }}' } }
  - { id: a, action: http.request, with: { url: https://a.example, json: ['${{ secrets.A }}', '${{ secrets.B }}'] } }
  - { id: b, action: http.request, with: { url: https://b.example } }
output: ${{ [steps.a.body, steps.b.body, steps.count.after, now.getFullYear()] }}
";
    let file = "
now: 2027-03-01T09:00:00Z
secrets: { A: of-the-file }
mocks:
  a: [output: { body: first }, output: { body: second }]
  http.request: { output: { body: any } }
tests:
  - name: the file's
    script:
      - send: { run: 1 }
      - expect: { output: [first, any, 1, 2027], calls: [with: { json: [of-the-file, secret-B] }, {}] }
      - send: { run: 1 }
      - send: { run: 1 }
      - expect: { output: [second, any, 3, 2027], executions: 3 }
  - name: its own
    now: 2028-03-01T09:00:00Z
    secrets: { A: of-the-test }
    mocks: { http.request: { output: { body: own } } }
    script:
      - send: { run: 1 }
      - expect: { output: [first, own, 1, 2028], calls: [with: { json: [of-the-test, secret-B] }, {}] }
  - name: an echo of a secret is masked
    mocks: { a: { output: { body: { key: of-the-file } } } }
    script:
      - send: { run: 1 }
      - expect: { output: [{ key: '***' }, any, 1, 2027] }
";
    let rules = rules(&[rule]);
    let suite = Suite::read(file, "it", &rules).unwrap();
    let problems = Vec::from_iter(suite.run().map(|(_, result)| result.err().map(|failed| failed.problem)));
    assert_eq!(problems, [None, None, None]);
}

#[test]
fn a_state_value_expires() {
    let rule = "
id: it
steps: [{ id: n, state: { key: n, default: 0, set: '${{ current + 1 }}', ttl: 1h } }]
output: ${{ steps.n.after }}
";
    passes(
        &[rule],
        "",
        &[RUN, "advance: 59m", RUN, "expect: { output: 2 }", "advance: 1h", RUN, "expect: { output: 1 }"],
    );
}

#[test]
fn webhooks_pass_through_the_triggers() {
    let rule = "
id: it
object: ${{ event.n }}
triggers:
  - { webhook: { verify: none }, if: event.type == 'note', signal: note }
  - { webhook: { verify: none }, if: event.type == 'open', id: 'open-${{ event.n }}' }
steps:
  - { id: first, wait: { signal: note } }
  - { id: second, wait: { signal: note } }
output: ${{ [steps.second.data.text, json.encode(trigger.headers), json.encode(trigger.query), trigger.kind] }}
";
    let note = "send: { webhook: { type: note, n: 7, text: a }, headers: { Idempotency-Key: k } }";
    let script = [
        "send: { webhook: { type: open, n: 7 }, headers: { X-A: 1, Cookie: c }, query: { token: t, q: b } }",
        "send: { webhook: { type: open, n: 7 } }",
        "send: { webhook: { n: 8 } }",
        "expect: { refused: no such key `type`, executions: 1, object: 7, event_id: open-7 }",
        note,
        note,
        "expect: { waiting: [{ step: second, for: signal, signal: note, until: null }] }",
        "send: { webhook: { type: note, n: 7, text: b } }",
        r#"expect: { output: [b, '{"x-a":"1"}', '{"q":"b"}', webhook] }"#,
    ];
    passes(&[rule], "", &script);
}

#[test]
fn a_call_runs_its_rule_unless_it_is_mocked() {
    let parent = "id: it\nsteps: [{ id: sub, call: { rule: child, input: '${{ event }}' } }]\noutput: ${{ steps.sub }}";
    let child = "
id: child
input: { type: integer }
steps:
  - try: [sleep: 1h]
    finally: [{ id: tidy, action: http.request, with: { url: https://a.example } }]
output: ${{ event * 2 }}
";
    let (rules, tidy) = (&[parent, child], "tidy: { output: {} }");
    let tidied = "expect: { executions: 1, calls: [{ step: tidy, rule: child }] }";
    passes(rules, tidy, &[RUN, "expect: { waiting: [for: child] }", "advance: 1h", "expect: { output: 2 }", tidied]);
    passes(rules, tidy, &[RUN, "kill", "expect: { state: KILLED }", tidied]);
    passes(rules, "", &["send: { run: one }", "expect: { error: { kind: child, message: { contains: '`input`' } } }"]);
    let called = "expect: { output: 9, calls: [{ step: sub, action: call, with: { rule: child, input: 1 } }] }";
    passes(&[parent], "sub: { output: 9 }", &[RUN, called]);
    let failed = "expect: { error: { kind: child, response: { kind: fail, message: sorry } } }";
    passes(&[parent], "sub: { error: { message: sorry } }", &[RUN, failed]);
}

#[test]
fn a_signal_step_reaches_the_objects_executions() {
    let rule = "
id: it
steps:
  - if: event == 'tell'
    id: tell
    action: stepmill.signal
    with: { rule: it, object: a, name: go, data: 5 }
  - { id: go, wait: { signal: go } }
  - { id: done, action: http.request, with: { url: https://a.example, json: '${{ [execution.object, steps.go.data] }}' } }
";
    let calls =
        "expect: { calls: [{ step: tell, action: stepmill.signal, with: { data: 5 } }, with: { json: [a, 5] }] }";
    let script = ["send: { run: 1, object: a }", "send: { run: 1, object: b }", "send: { run: tell }", calls];
    passes(&[rule], "done: { output: {} }", &script);
}

#[test]
fn callbacks_go_to_the_oldest_pass_or_the_named_one() {
    let rule = "
id: it
steps:
  - id: all
    for_each:
      in: [a, b, c]
      concurrency: 3
      steps: [{ id: work, action: http.request, with: { url: '${{ callback.url }}' }, callback: true }]
      output: ${{ steps.work.body }}
output: ${{ steps.all }}
";
    let script = [
        RUN,
        "callback: { step: work, pass: [1], output: 1 }",
        "callback: { step: work, error: { message: busy, retry: true } }",
        "expect: { waiting: [{ pass: [0], for: retry }, { pass: [2], for: callback }] }",
        "advance: 2s",
        "callback: { step: work, output: 2 }",
        "callback: { step: work, output: 3 }",
        "expect: { output: [2, 1, 3] }",
    ];
    passes(&[rule], "", &script);
    passes(&[rule], "work: { output: { status: 202 } }", &script);
    passes(&[rule], "work: { output: { body: now } }", &[RUN, "expect: { output: [now, now, now] }"]);
}

#[test]
fn a_forced_kill_skips_the_undo() {
    let rule = "id: it\nsteps: [{ set: { a: 1 }, undo: [{ id: slow, sleep: 1h }] }, sleep: 1d]";
    let undoing = "expect: { state: PROCESSING, waiting: [step: slow] }";
    passes(&[rule], "", &[RUN, "kill", undoing, "kill: { force: true }", "expect: { state: KILLED }"]);
}
