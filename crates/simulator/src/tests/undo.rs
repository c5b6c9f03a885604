use super::{REFUSED, course, story};
use crate::Answer;

#[test]
fn undo_runs_newest_first_after_every_finally() {
    let rule = "
steps:
  - { sleep: 1s, undo: [{ SAY(first) }] }
  - { if: 'false', sleep: 1s, undo: [{ SAY(skipped) }] }
  - parallel:
      a: [{ sleep: 2m, undo: [{ SAY(slow) }] }]
      b: [{ sleep: 1m, undo: [{ SAY(quick) }] }]
    undo: [{ SAY(both) }]
  - try: [{ fail: no }]
    finally: [{ SAY(finally) }]
    undo: [{ SAY(failed) }]";
    assert_eq!(course(rule), "FAILED 2:finally 2:both 2:slow 2:quick 2:first");
}

#[test]
fn an_undo_sees_its_pass_as_it_was_when_its_step_ended() {
    let rule = "
steps:
  - for_each:
      in: [a, b]
      steps:
        - set: { n: '${{ index + 1 }}' }
        - { id: book, SAY(${{ item }}), undo: [{ SAY(${{ [steps.book.body, item, index, vars] }}) }] }
  - set: { n: 9, later: 1 }
  - fail: no";
    assert_eq!(course(rule), "FAILED 0:a 0:b 0:[b,b,1,{n:2}] 0:[a,a,0,{n:1}]");
}

#[test]
fn a_call_is_undone_if_its_result_is_unknown_and_not_if_it_was_refused() {
    let story = story("steps: [{ ASK(do), undo: [{ SAY(undo) }] }]");
    assert_eq!(
        story.clone().answering("http://ask", &[Answer::Lose]).through_every_crash().course(),
        "FAILED 0:do 0:undo"
    );
    assert_eq!(story.answering("http://ask", &[REFUSED]).straight().course(), "FAILED 0:do");
}

#[test]
fn a_call_that_is_cancelled_in_flight_is_undone() {
    let rule = "steps: [{ ASK(do), timeout: 1h, undo: [{ SAY(undo) }] }]";
    let story = story(rule).answering("http://ask", &[Answer::EchoAfter(super::seconds(600))]);
    assert_eq!(story.at(1, |world, id| world.kill(id)).through_every_crash().course(), "KILLED 0:do 1:undo");
}

#[test]
fn a_failing_undo_is_named_and_the_rest_still_run_and_then_there_is_no_resume() {
    let rule = "
steps:
  - { sleep: 1s, undo: [{ SAY(first) }] }
  - { sleep: 1s, undo: [{ id: broken, fail: stuck }, { SAY(never) }] }
  - fail: cause";
    let ending = story(rule).at(5, |world, id| world.resume(id, 0)).through_every_crash();
    assert_eq!((ending.course().as_str(), ending.failure().2, ending.summary.resumes), ("FAILED 0:first", "cause", 0));
    assert!(ending.summary.reason.unwrap().contains("broken"));
}

#[test]
fn a_call_that_a_retry_repeated_is_undone_once() {
    let rule = "steps: [{ retry: { attempts: 2 }, steps: [{ SAY(charge), undo: [{ SAY(refund) }] }, { fail: no }] }]";
    assert_eq!(story(rule).straight().sent(), [r#""charge""#, r#""charge""#, r#""refund""#]);
}
