use super::seconds;
use crate::{Answer, Story};
use serde_json::json;
use stepmill_core::ErrorKind;

#[test]
fn a_branch_sees_vars_as_at_the_fork_and_the_join_merges_its_writes() {
    let rule = "
vars: { n: 1 }
steps:
  - parallel:
      quick: [{ id: first, set: { n: 2 } }]
      slow: [{ sleep: 5s }, { set: { saw: '${{ [vars.n, has(steps.first)] }}' } }]
      empty: []
    id: both
    output: ${{ vars.n }}
output: ${{ [vars.n, vars.saw, steps.first.n, steps.both] }}";
    assert_eq!(Story::of(rule).through_every_crash().output(), "[2,[1,false],2,2]");
}

#[test]
fn two_writers_of_one_name_fail_the_join() {
    let rule = "
steps:
  - id: both
    parallel:
      a: [{ for_each: { in: [1], steps: [{ set: { n: 1 } }] } }]
      b: [{ set: { n: 1 } }]";
    let ending = Story::of(rule).through_every_crash();
    assert_eq!(ending.failure(), ("both", ErrorKind::Conflict, "the branches `a` and `b` both wrote vars.n"));
}

#[test]
fn a_failure_cancels_the_other_branches() {
    let rule = "
steps:
  - id: all
    parallel:
      calls: [{ id: slow, action: http.request, with: { url: 'http://slow' } }, { action: http.request, with: { url: 'http://next' } }]
      sleeps: [{ id: nap, sleep: 1h }]
      fails: [{ sleep: 10s }, { id: boom, fail: 'no ${{ 1 + 1 }}' }]";
    let ending = Story::of(rule).answering("http://slow", &[Answer::EchoAfter(seconds(25))]).through_every_crash();
    assert_eq!(ending.failure(), ("boom", ErrorKind::Fail, "no 2"));
    assert_eq!(
        ending.history[1..],
        ["00:10 boom failed", "00:10 slow cancelled", "00:10 nap cancelled", "00:10 all failed"]
    );
    assert_eq!(ending.calls.len(), 1);
}

#[test]
fn a_loop_over_nothing_gives_an_empty_list() {
    let rule = "{ steps: [{ id: each, for_each: { in: [], steps: [{ fail: no }] } }], output: '${{ steps.each }}' }";
    assert_eq!(Story::of(rule).through_every_crash().output(), "[]");
}

#[test]
fn each_pass_of_nested_loops_is_a_call_of_its_own() {
    let rule = "
vars: { total: 0 }
steps:
  - for_each:
      in: [a, b]
      as: letter
      steps:
        - for_each:
            in: [1, 2, 3]
            steps:
              - { action: http.request, with: { url: 'http://inner', json: '${{ letter }}${{ item }}' } }
              - set: { total: '${{ vars.total + item }}' }
        - { action: http.request, with: { url: 'http://outer', json: '${{ index }}' } }
output: ${{ vars.total }}";
    let ending = Story::of(rule).through_every_crash();
    assert_eq!(ending.output(), "12");
    assert_eq!(ending.sent().join(" "), r#""a1" "a2" "a3" 0 "b1" "b2" "b3" 1"#);
}

#[test]
fn concurrent_passes_keep_their_writes_their_order_and_their_cap() {
    let rule = "
steps:
  - id: each
    for_each:
      in: ${{ event }}
      concurrency: 2
      steps: [{ set: { mine: '${{ item }}' } }, { id: nap, sleep: '${{ item }}m' }]
      output: ${{ vars.mine }}
output: ${{ [steps.each, has(vars.mine), has(steps.nap)] }}";
    let ending = Story::of(rule).on(json!([5, 1, 2, 4])).through_every_crash();
    assert_eq!(ending.output(), "[[5,1,2,4],false,false]");
    let naps: Vec<_> = ending.history.iter().filter(|line| line.contains("nap")).map(|line| &line[..12]).collect();
    assert_eq!(naps, ["01:00 nap[1]", "03:00 nap[2]", "05:00 nap[0]", "07:00 nap[3]"]);
}

#[test]
fn a_pass_does_not_see_the_outputs_of_the_one_before() {
    let rule = "
steps:
  - id: each
    for_each: { in: [true, false], steps: [{ id: maybe, if: item, set: { a: 1 } }], output: '${{ has(steps.maybe) }}' }
output: ${{ steps.each }}";
    assert_eq!(Story::of(rule).straight().output(), "[true,false]");
}

#[test]
fn a_loop_of_sleeps_has_one_timer_a_pass() {
    let rule = "steps: [{ id: each, for_each: { in: '${{ event }}', steps: [{ sleep: 20s }] } }]";
    let ending = Story::of(rule).on(json!(vec![0; 200])).straight();
    assert_eq!(ending.history.len(), 201);
    assert!(ending.history[200].starts_with("66:4"), "{}", ending.history[200]);
}

#[test]
fn a_wide_join_waits_for_every_branch() {
    let rule = "
steps:
  - id: each
    for_each: { in: '${{ event }}', concurrency: 6000, steps: [{ sleep: '${{ 1 + item % 7 }}s' }], output: '${{ item }}' }
  - { action: http.request, with: { url: 'http://after', json: '${{ steps.each == event }}' } }";
    let story = Story::of(rule).on(json!((0..6000).collect::<Vec<_>>()));
    for records in [3000, 9000, 15000] {
        let ending = story.tell(Default::default(), |world| world.crash_after_records(records));
        assert_eq!(ending.sent(), ["true"]);
    }
}
