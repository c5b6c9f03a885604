use super::{course, story};

#[test]
fn a_while_sees_its_last_pass_in_its_test_and_afterwards() {
    let rule = "
vars: { n: 0 }
steps:
  - id: loop
    while:
      if: index == 0 || steps.add.n < 3
      steps: [{ SAY(${{ index }}) }, { id: add, set: { n: '${{ vars.n + 1 }}' } }, { sleep: 1m }]
output: ${{ [steps.loop.passes, steps.add.n, vars.n] }}";
    let ending = story(rule).through_every_crash();
    assert_eq!((ending.course(), ending.output()), ("COMPLETED 0:0 1:1 2:2".into(), "[3,3,3]".into()));
}

#[test]
fn the_pass_that_breaks_is_the_last_pass_of_a_while() {
    let rule = "
steps:
  - while:
      if: 'true'
      steps: [{ id: poll, SAY(${{ index }}) }, { break: steps.poll.body == 2 }]
output: ${{ steps.poll.body }}";
    assert_eq!(story(rule).through_every_crash().output(), "2");
}

#[test]
fn a_break_leaves_only_the_innermost_loop_with_the_outputs_so_far() {
    let rule = "
steps:
  - id: outer
    for_each:
      in: [1, 3]
      as: most
      steps: [{ id: inner, for_each: { in: [1, 2, 3, 4], steps: [{ break: item > most }], output: '${{ item }}' } }]
      output: ${{ steps.inner }}
output: ${{ steps.outer }}";
    assert_eq!(story(rule).through_every_crash().output(), "[[1],[1,2,3]]");
}

#[test]
fn a_break_inside_a_branch_cancels_the_others() {
    let rule = "
steps:
  - while:
      if: 'true'
      steps:
        - parallel:
            a: [{ sleep: 1m }, { break: 'true' }]
            b: [{ set: { n: 1 } }, { sleep: 5m }, { SAY(never) }]
  - { SAY(${{ vars }}) }";
    assert_eq!(course(rule), "COMPLETED 1:{}");
}

#[test]
fn a_stop_completes_the_execution_from_any_depth() {
    let steps = "
steps:
  - { set: { n: 1 }, undo: [{ SAY(undone) }] }
  - for_each:
      in: [1, 5]
      concurrency: 2
      steps: [{ sleep: '${{ item }}m' }, { graph: [{ stop: 'at ${{ item }}' }] }]
  - { id: later, SAY(never) }";
    for (output, expected) in [("vars.n", "1"), ("steps.later", "null")] {
        let ending = story(&format!("{steps}\noutput: ${{{{ {output} }}}}")).through_every_crash();
        assert_eq!((ending.course(), ending.output()), ("COMPLETED".into(), expected.into()));
        assert_eq!(ending.summary.reason.as_deref(), Some("at 1"));
    }
}

#[test]
fn until_is_tested_after_each_pass() {
    let passes = |test| {
        let steps = format!(
            "steps: [{{ id: w, while: {{ until: {test}, steps: [{{ id: a, set: {{ n: '${{{{ index }}}}' }} }}] }} }}]"
        );
        crate::Story::of(&format!("{steps}\noutput: ${{{{ steps.w.passes }}}}")).straight().output()
    };
    assert_eq!(["true", "steps.a.n == 2", "index == 2"].map(passes), ["1", "3", "3"]);
}
