//! Triggers other than webhooks, and flow control. The clock starts at 2030-01-01T00:00:00Z.

use super::{fails, passes};

const NAP: &str = "steps: [sleep: 1m]";

fn rule(keys: &[&str]) -> String {
    format!("id: it\n{}", keys.join("\n"))
}

#[test]
fn an_event_goes_to_the_triggers_of_its_type() {
    let rule = rule(&[
        "object: ${{ event.n }}",
        "triggers: [{event: opened, if: event.n > 0, id: 'e${{ event.n }}'}, {event: closed, signal: closed}]",
        "steps: [wait: {signal: closed}]",
        "output: ['${{ trigger.kind }}', \"${{ trigger.headers['ce-type'] }}\"]",
    ]);
    let [zero, one] = ["send: { event: opened, data: { n: 0 } }", "send: { event: opened, data: { n: 1 } }"];
    let close = "send: { event: closed, data: { n: 1 } }";
    passes(&[&rule], "", &[zero, one, one, close, "expect: { executions: [{ object: 1, output: [event, opened] }] }"]);
    passes(&[&rule], "", &["send: { event: opened }", "expect: { refused: dead letter }"]);
    passes(&[&rule], "", &["send: { webhook: { n: 1 } }", "expect: { refused: no webhook trigger }"]);
    fails(&[&rule], "", &[one, "expect: { executions: [{ state: COMPLETED }] }"], "executions[0].state: expected");
    fails(&[&rule], "", &[one, "expect: { executions: [] }"], "executions[0]: expected (nothing)");
}

#[test]
fn a_record_goes_to_the_triggers_of_its_topic() {
    let triggers =
        "triggers: [{kafka: {topic: a, format: json}, object: a}, {kafka: {topic: b, format: avro}, object: b}]";
    let script = [
        "send: { kafka: 1 }",
        "send: { kafka: 2, topic: b }",
        "send: { kafka: 3, topic: c }",
        "expect: { refused: topic `c`, executions: [{ object: a, output: 1 }, { object: b, output: 2 }] }",
    ];
    passes(&[&rule(&[triggers, "steps: []", "output: ${{ event }}"])], "", &script);
}

#[test]
fn each_tick_fires_once_and_goes_to_its_own_schedule() {
    let keys = [
        "triggers: [{schedule: {cron: '0 * * * *'}, object: full}, {schedule: {cron: '*/30 * * * *'}, object: half}]",
        "steps: []",
        "output: ${{ trigger.time }}",
    ];
    let ticks = "expect: { executions: [{ object: half, output: '2030-01-01T00:30:00Z' }, { object: full }] }";
    passes(&[&rule(&keys)], "", &["advance: 30m", "advance: 0s", "advance: 59m", ticks]);
    passes(&[&(rule(&keys) + "\nenabled: false")], "", &["advance: 1d", "expect: { executions: 0 }"]);
}

#[test]
fn an_emitted_event_is_a_call() {
    let rule = rule(&["steps: [{id: tell, action: stepmill.emit, with: {type: done, data: '${{ event }}'}}]"]);
    let calls =
        "expect: { state: COMPLETED, calls: [{ step: tell, action: stepmill.emit, with: { type: done, data: 7 } }] }";
    passes(&[&rule], "", &["send: { run: 7 }", calls]);
}

#[test]
fn a_throttle_delays_only_those_past_its_limit() {
    let script = [
        "send: { run: 1 }",
        "send: { run: 2 }",
        "send: { run: 3 }",
        "expect: { executions: [state: COMPLETED, state: COMPLETED, { state: QUEUED, waiting: [for: throttle] }] }",
        "send: { run: 4 }",
        "advance: 1m",
        "expect: { output: '2030-01-01T00:01:00Z' }",
    ];
    passes(&[&rule(&["throttle: {limit: 2, per: 1m}", "steps: []", "output: ${{ now }}"])], "", &script);
}

#[test]
fn a_further_execution_queues_is_skipped_or_replaces() {
    for (on_limit, at_once, later) in [
        ("queue", "PROCESSING, state: QUEUED", "COMPLETED, state: PROCESSING"),
        ("skip", "PROCESSING, state: SKIPPED", "COMPLETED, state: SKIPPED"),
        ("replace", "KILLED, state: PROCESSING", "KILLED, state: COMPLETED"),
    ] {
        let rule = rule(&[&format!("concurrency: {{limit: 1, on_limit: {on_limit}}}"), NAP]);
        let [at_once, later] = [at_once, later].map(|states| format!("expect: {{ executions: [state: {states}] }}"));
        passes(&[&rule], "", &["send: { run: 1 }", "send: { run: 2 }", &at_once, "advance: 1m", &later]);
    }
}

#[test]
fn a_signal_reaches_an_execution_that_is_held() {
    let rule =
        rule(&["debounce: {period: 1m}", "steps: [{id: go, wait: {signal: go}}]", "output: ${{ steps.go.data }}"]);
    let script = [
        "send: { run: 1 }",
        "signal: { name: go, data: 5 }",
        "expect: { state: QUEUED }",
        "advance: 1m",
        "expect: { output: 5 }",
    ];
    passes(&[&rule], "", &script);
}

#[test]
fn a_key_that_cannot_be_evaluated_fails_the_execution() {
    let failed = "expect: { state: FAILED, error: { step: concurrency, kind: expression } }";
    passes(&[&rule(&["concurrency: {limit: 1, key: event.team}", NAP])], "", &["send: { run: {} }", failed]);
}

#[test]
fn children_obey_their_own_flow_control() {
    let parent = rule(&["steps: [for_each: {in: [1, 2], concurrency: 2, steps: [call: {rule: child}]}]"]);
    let child = format!("id: child\nconcurrency: {{limit: 1}}\n{NAP}");
    let script = [
        "send: { run: 1 }",
        "advance: 1m",
        "expect: { state: PROCESSING }",
        "advance: 1m",
        "expect: { state: COMPLETED }",
    ];
    passes(&[&parent, &child], "", &script);
}
