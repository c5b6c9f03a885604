use crate::Story;
use serde_json::json;
use stepmill_core::ErrorKind;

#[test]
fn a_set_evaluates_every_value_before_it_writes_any() {
    let rule = "
vars: { a: 1, b: '${{ event.b }}' }
steps:
  - set: { a: '${{ vars.b }}', b: '${{ vars.a }}' }
  - { id: sum, set: { c: 10 }, output: '${{ result.c + vars.c + vars.a }}' }
  - { id: never, if: vars.a == 1, set: { a: 0 } }
output: { vars: '${{ vars }}', steps: '${{ steps }}' }";
    let ending = Story::of(rule).on(json!({ "b": 2 })).through_every_crash();
    assert_eq!(ending.output(), r#"{"vars":{"a":2,"b":1,"c":10},"steps":{"sum":22}}"#);
    assert_eq!(ending.history, ["00:00 steps[0] completed", "00:00 sum completed", "00:00 never skipped"]);
}

#[test]
fn a_false_condition_ends_only_the_list_that_it_stands_in() {
    let rule = "
vars: { seen: [] }
steps:
  - steps: [{ condition: 'false' }, { fail: group }]
  - switch: [{ steps: [{ condition: 'false' }, { fail: case }] }]
  - parallel: { a: [{ condition: 'false' }, { fail: branch }], b: [{ set: { b: true } }] }
  - id: odd
    for_each: { in: [1, 2, 3], steps: [{ condition: item % 2 == 1 }], output: '${{ item }}' }
  - condition: 'false'
  - fail: rule
output: ['${{ vars.b }}', '${{ steps.odd }}']";
    assert_eq!(Story::of(rule).through_every_crash().output(), "[true,[1,null,3]]");
}

#[test]
fn a_rule_that_a_condition_ends_completes_though_its_output_reads_later_steps() {
    let rule = "{ steps: [{ condition: 'false' }, { id: later, set: { a: 1 } }], output: '${{ steps.later }}' }";
    assert_eq!(Story::of(rule).straight().output(), "null");
}

#[test]
fn the_first_matching_case_wins_even_if_it_is_empty() {
    let rule = "
steps:
  - id: pick
    switch:
      - { if: event.n == 1, steps: [] }
      - { if: event.n < 3, steps: [{ set: { case: second } }] }
      - steps: [{ set: { case: default } }]
    output: ${{ vars.?case.orValue('none') }}
output: ${{ steps.pick }}";
    for (n, case) in [(1, r#""none""#), (2, r#""second""#), (3, r#""default""#)] {
        assert_eq!(Story::of(rule).on(json!({ "n": n })).through_every_crash().output(), case);
    }
}

#[test]
fn a_missing_key_fails_its_step_and_is_named() {
    let ending = Story::of("steps: [{ id: greet, set: { a: '${{ event.user.name }}' } }]").through_every_crash();
    let (step, kind, message) = ending.failure();
    assert_eq!((step, kind), ("greet", ErrorKind::Expression));
    assert!(message.contains("event.user.name") && message.contains("user"), "{message}");
}

#[test]
fn vars_and_output_that_cannot_be_evaluated_fail_the_execution() {
    assert_eq!(Story::of("{ vars: { a: '${{ event.a }}' }, steps: [] }").through_every_crash().failure().0, "vars");
    assert_eq!(Story::of("{ output: '${{ event.a }}', steps: [] }").through_every_crash().failure().0, "output");
}

#[test]
fn times_and_big_integers_are_the_same_after_a_sleep() {
    let rule = "
steps:
  - set: { id: '${{ event.id }}', due: \"${{ now + duration('2d') }}\" }
  - sleep: 1d
  - sleep: { until: '${{ vars.due }}' }
  - sleep: { until: '2020-01-01T00:00:00Z' }
output: ['${{ vars.id }}', \"${{ now >= vars.due && now < vars.due + duration('1m') }}\"]";
    let ending = Story::of(rule).on(r#"{"id": 9223372036854775807}"#).through_every_crash();
    assert_eq!(ending.output(), "[9223372036854775807,true]");
    assert_eq!(ending.history[1..3], ["1440:00 steps[1] completed", "2880:00 steps[2] completed"]);
}
