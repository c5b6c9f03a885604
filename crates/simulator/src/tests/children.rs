use super::{expand, seconds, story};
use crate::{Answer, Story};
use stepmill_core::{ErrorKind, RuleKey, State};

fn calling(step: &str, child: &str) -> Story {
    story(&format!("{{ steps: [{{ id: c, {step} }}], output: '${{{{ steps.c }}}}' }}")).beside("inner", &expand(child))
}

#[test]
fn a_child_on_another_shard_runs_once_and_its_output_comes_back() {
    assert_ne!(RuleKey::new("default", "story").shard(2), RuleKey::new("default", "inner").shard(2));
    let child = "{ steps: [{ sleep: 1m }, { SAY(${{ event }}) }], output: '${{ event + 1 }}' }";
    let ending = calling("call: { rule: inner, input: 1 }", child).through_every_crash();
    assert_eq!((ending.course(), ending.output()), ("COMPLETED 1:1".into(), "2".into()));
    assert_eq!(ending.others.iter().map(|child| child.parent).collect::<Vec<_>>(), [Some(ending.summary.id)]);
}

#[test]
fn each_reply_finds_its_own_pass() {
    let each = "for_each: { in: [3, 1, 2], concurrency: 2, steps: [{ id: one, call: { rule: inner, input: '${{ item }}' } }], output: '${{ steps.one }}' }";
    let child = "{ steps: [{ sleep: '${{ event }}s' }], output: '${{ event }}' }";
    assert_eq!(calling(each, child).through_every_crash().output(), "[3,1,2]");
}

#[test]
fn a_failed_child_fails_the_step_and_each_attempt_starts_a_new_one() {
    let ending = calling("call: { rule: inner }, retry: { attempts: 2 }", "steps: [{ id: boom, fail: no }]")
        .through_every_crash();
    assert_eq!((ending.failure().0, ending.failure().1, ending.others.len()), ("c", ErrorKind::Child, 2));
    assert_eq!(ending.summary.failure.unwrap().response.get("step").unwrap().to_text(), "boom");
}

#[test]
fn a_kill_reaches_a_child_between_two_attempts() {
    let story = calling("call: { rule: inner }", "steps: [{ ASK(x) }]")
        .answering("http://ask", &[Answer::RetryAfter(seconds(300))]);
    let ending = story.at(2, |world, id| world.kill(id)).through_every_crash();
    assert_eq!((ending.course().as_str(), ending.others[0].state), ("KILLED 0:x", State::Killed));
}

#[test]
fn a_child_that_is_cancelled_as_it_starts_does_not_live_on() {
    let story = calling(
        "race: { a: [{ call: { rule: inner } }], b: [{ set: { n: 1 } }] }",
        "steps: [{ sleep: 1h }, { SAY(alive) }]",
    );
    let ending = story.through_every_crash();
    assert_eq!((ending.course().as_str(), ending.others[0].state), ("COMPLETED", State::Killed));
}

#[test]
fn a_child_that_is_refused_fails_the_step() {
    let child = "{ input: { type: object, required: [key] }, steps: [] }";
    for (call, why) in [("call: { rule: nobody }", "nobody"), ("call: { rule: inner, input: {} }", "key")] {
        let ending = calling(call, child).through_every_crash();
        assert_eq!((ending.failure().1, ending.others.len()), (ErrorKind::Child, 0));
        assert!(ending.failure().2.contains(why), "{:?}", ending.failure());
    }
}

#[test]
fn a_rule_that_calls_itself_stops_at_the_limit() {
    let ending = story("steps: [{ call: { rule: story } }]").straight();
    assert_eq!(ending.others.len(), 16);
    assert_eq!(ending.others[15].failure.as_ref().unwrap().kind, ErrorKind::Limit);
    assert_eq!(story("steps: [{ call: { rule: story, wait: false } }]").straight().others.len(), 16);
}

#[test]
fn a_child_that_is_not_waited_for_outlives_a_kill() {
    let rule = "steps: [{ call: { rule: inner, wait: false } }, { sleep: 1h }]";
    let story = story(rule).beside("inner", &expand("steps: [{ sleep: 5m }, { SAY(alive) }]"));
    assert_eq!(story.at(1, |world, id| world.kill(id)).through_every_crash().course(), "KILLED 5:alive");
    let ending = calling("call: { rule: inner, wait: false }", "steps: [{ fail: no }]").straight();
    assert_eq!(ending.output(), format!(r#"{{"execution":"{}"}}"#, ending.others[0].id));
}
