use super::{course, story};
use stepmill_core::ErrorKind;

#[test]
fn a_skip_spreads_through_needs() {
    let rule = "
steps:
  - graph:
      - { id: last, needs: [middle, other], SAY(last) }
      - { id: middle, needs: [first], steps: [{ SAY(middle) }], timeout: 1h }
      - { id: first, if: 'false', SAY(first) }
      - { id: gate, condition: 'false' }
      - { id: gated, needs_any: [gate, first], SAY(gated) }
      - { id: other, SAY(other) }
output: ${{ [has(steps.first), has(steps.middle), has(steps.last), has(steps.other)] }}";
    let ending = story(rule).through_every_crash();
    assert_eq!((ending.course(), ending.output()), ("COMPLETED 0:other".into(), "[false,false,false,true]".into()));
}

#[test]
fn needs_any_waits_for_all_whichever_is_skipped_first() {
    for (skipped, taken) in [(1, 5), (5, 1)] {
        let rule = format!(
            "
steps:
  - graph:
      - {{ id: before, sleep: {skipped}m }}
      - {{ id: skipped, needs: [before], if: 'false', sleep: 1h }}
      - {{ id: taken, sleep: {taken}m }}
      - {{ needs_any: [skipped, taken], SAY(joined) }}"
        );
        assert_eq!(course(&rule), "COMPLETED 5:joined");
    }
}

#[test]
fn a_node_sees_only_its_ancestors_and_the_join_merges_all() {
    let rule = "
steps:
  - graph:
      - { id: a, set: { n: 1 } }
      - { id: b, needs: [a], steps: [{ sleep: 1m }, { set: { n: '${{ vars.n + 1 }}' } }] }
      - { id: aside, set: { m: 1 } }
      - { id: c, needs: [b], set: { saw: '${{ [vars.n, steps.a.n, has(vars.m), has(steps.aside)] }}' } }
output: ${{ vars }}";
    assert_eq!(story(rule).through_every_crash().output(), r#"{"m":1,"n":2,"saw":[2,1,false,false]}"#);
}

#[test]
fn two_writers_side_by_side_fail_the_graph_before_anyone_reads_them() {
    let rule = "steps: [{ id: all, graph: [{ id: a, set: { n: 1 } }, { id: b, set: { n: 2 } }, { needs: [a, b], SAY(read) }] }]";
    let ending = story(rule).through_every_crash();
    assert_eq!(ending.failure(), ("all", ErrorKind::Conflict, "the nodes `a` and `b` both wrote vars.n"));
    assert_eq!(ending.course(), "FAILED");
}

#[test]
fn after_a_failure_running_nodes_finish_and_none_starts() {
    let rule = "
steps:
  - try:
      - graph:
          - { id: slow, steps: [{ sleep: 5m }, { SAY(finished) }, { set: { n: 1 } }] }
          - { needs: [slow], SAY(started) }
          - steps: [{ sleep: 1m }, { id: boom, fail: no }]
    catch: [{ SAY(${{ error.step }} ${{ vars }}) }]";
    assert_eq!(course(rule), "COMPLETED 5:finished 5:boom {}");
}
