use super::{course, story};
use stepmill_core::ErrorKind;

#[test]
fn a_retry_repeats_the_whole_step_with_its_vars_and_its_keys() {
    let rule = "
vars: { n: 0 }
steps:
  - steps: [{ set: { n: '${{ vars.n + 1 }}' } }, { SAY(${{ vars.n }}) }, { if: vars.n < 3, fail: again }]
    retry: { attempts: 3, backoff: 1m, max_backoff: 1m }";
    let ending = story(rule).through_every_crash();
    assert_eq!(ending.course(), "COMPLETED 0:1 1:2 2:3");
    assert!(ending.calls.iter().all(|call| call.idempotency_key == ending.calls[0].idempotency_key));
}

#[test]
fn each_attempt_has_its_own_time_and_cleans_up() {
    let rule = "
steps:
  - id: slow
    try: [{ wait: { signal: never } }]
    catch: [{ SAY(caught) }]
    finally: [{ sleep: 1m }, { SAY(cleaned) }]
    timeout: 5m
    retry: { attempts: 2, backoff: 2m, max_backoff: 2m }";
    let ending = story(rule).through_every_crash();
    assert_eq!(ending.course(), "FAILED 6:cleaned 14:cleaned");
    assert_eq!((ending.failure().0, ending.failure().1), ("slow", ErrorKind::Timeout));
}

#[test]
fn a_time_out_that_was_met_does_not_strike_later() {
    assert_eq!(course("steps: [{ sleep: 1m, timeout: 2m }, { sleep: 5m }, { SAY(done) }]"), "COMPLETED 6:done");
}

#[test]
fn a_false_condition_under_a_time_out_still_ends_its_list() {
    let rule = "steps: [{ steps: [{ condition: 'false', timeout: 1m }, { SAY(never) }] }, { SAY(after) }]";
    assert_eq!(course(rule), "COMPLETED 0:after");
}

#[test]
fn the_rule_itself_times_out_and_is_retried() {
    let rule = "
timeout: 3m
retry: { attempts: 2, backoff: 1m, max_backoff: 1m }
steps: [{ SAY(do), undo: [{ SAY(undo) }] }, { sleep: 1h }]";
    let ending = story(rule).through_every_crash();
    assert_eq!((ending.course().as_str(), ending.failure().1), ("FAILED 0:do 4:do 7:undo", ErrorKind::Timeout));
}
