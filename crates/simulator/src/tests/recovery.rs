use super::{REFUSED, course, story};

#[test]
fn a_catch_sees_the_error_and_what_was_written_before_it() {
    let rule = "
steps:
  - try: [{ id: first, set: { n: 1 } }, { id: post, ASK(x) }, { SAY(never) }]
    catch: [{ set: { saw: '${{ [error.step, error.kind, error.message, vars.n, steps.first.n] }}' } }]
output: ${{ vars.saw }}";
    let ending = story(rule).answering("http://ask", &[REFUSED]).through_every_crash();
    assert_eq!(ending.output(), r#"["post","http","no",1,1]"#);
}

#[test]
fn finally_runs_innermost_first_on_every_way_out_and_catch_takes_only_failures() {
    let ways = [
        ("{ sleep: 1m }", "COMPLETED 1:inner 1:outer 1:pass 1:after"),
        ("{ condition: 'false' }", "COMPLETED 0:inner 0:outer 0:pass 0:after"),
        ("{ fail: no }", "COMPLETED 0:inner 0:caught 0:outer 0:pass 0:after"),
        ("{ break: 'true' }", "COMPLETED 0:inner 0:outer 0:after"),
        ("{ stop: now }", "COMPLETED 0:inner 0:outer"),
        ("{ sleep: 1h }", "KILLED 5:inner 5:outer"),
    ];
    for (way, expected) in ways {
        let rule = format!(
            "
steps:
  - for_each:
      in: [1]
      steps:
        - try: [{{ try: [{way}], finally: [{{ SAY(inner) }}] }}]
          catch: [{{ SAY(caught) }}]
          finally: [{{ SAY(outer) }}]
        - {{ SAY(pass) }}
  - {{ SAY(after) }}"
        );
        assert_eq!(story(&rule).at(5, |world, id| world.kill(id)).through_every_crash().course(), expected);
    }
}

#[test]
fn the_earliest_failure_that_was_not_caught_wins() {
    let cases = [
        ("try: [{ fail: body }], finally: [{ fail: finally }]", "body"),
        ("try: [{ fail: body }], catch: [{ fail: catch }], finally: [{ fail: finally }]", "catch"),
        ("try: [{ fail: body }], catch: [{ sleep: 1s }], finally: [{ fail: finally }]", "finally"),
        ("try: [{ stop: now }], finally: [{ fail: finally }]", "finally"),
        ("try: [{ fail: body }], finally: [{ stop: now }]", "body"),
    ];
    for (step, message) in cases {
        assert_eq!(story(&format!("steps: [{{ {step} }}]")).through_every_crash().failure().2, message);
    }
}

#[test]
fn a_stop_in_a_finally_is_not_lost_to_a_break() {
    let rule = "steps: [{ while: { if: 'true', steps: [{ try: [{ break: 'true' }], finally: [{ stop: now }] }] } }, { SAY(never) }]";
    assert_eq!(course(rule), "COMPLETED");
}

#[test]
fn a_branch_that_handles_its_failure_arrives_at_the_join() {
    let rule = "steps: [{ parallel: { a: [{ try: [{ fail: no }], catch: [{ sleep: 1m }] }], b: [{ sleep: 2m }] } }, { SAY(joined) }]";
    assert_eq!(course(rule), "COMPLETED 2:joined");
}
