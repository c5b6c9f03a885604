use super::{OK, REFUSED, expand, seconds, story, wait};
use crate::{Answer, Ending, Setup, Story, World};
use serde_json::json;
use std::collections::BTreeSet;
use stepmill_core::{Report, State};
use stepmill_ports::Table;

const ASK: &str = "http://ask";

/// `ASK` is refused until the operator mends the service and resumes, twice over, in the tenth minute.
fn mended(rule: &str) -> Story {
    story(rule).answering(ASK, &[REFUSED]).at(10, |world, id| {
        world.script(ASK, &[OK]);
        world.resume(id, 0);
        world.resume(id, 0);
    })
}

fn killed_and_resumed(rule: &str) -> Story {
    story(rule).at(2, |world, id| world.kill(id)).at(10, |world, id| world.resume(id, 0))
}

fn keys(ending: &Ending) -> usize {
    ending.calls.iter().map(|call| &call.idempotency_key).collect::<BTreeSet<_>>().len()
}

#[test]
fn the_key_changes_only_after_a_definite_failure() {
    let refused = mended("steps: [{ ASK(x) }]").through_every_crash();
    assert_eq!((refused.course().as_str(), keys(&refused), refused.summary.resumes), ("COMPLETED 0:x 10:x", 2, 1));
    let lost = mended("steps: [{ ASK(x) }]").answering(ASK, &[Answer::Lose]).through_every_crash();
    assert_eq!((lost.course().as_str(), keys(&lost)), ("COMPLETED 0:x 10:x", 1));
}

#[test]
fn each_resume_has_a_key_of_its_own_also_inside_a_retry() {
    let rule = "steps: [{ steps: [{ ASK(x) }], retry: { attempts: 2, backoff: 1m, max_backoff: 1m } }]";
    let story = story(rule).answering(ASK, &[REFUSED]).at(10, |world, id| world.resume(id, 0));
    let ending = story.at(20, |world, id| world.resume(id, 1)).straight();
    assert_eq!((ending.course().as_str(), keys(&ending)), ("FAILED 0:x 1:x 10:x 11:x 20:x 21:x", 3));
}

#[test]
fn a_once_call_is_made_again_if_the_operator_asks() {
    let rule = "steps: [{ ASK(x), once: true }]";
    assert_eq!(mended(rule).answering(ASK, &[Answer::Lose]).straight().course(), "COMPLETED 0:x 10:x");
}

#[test]
fn a_fork_keeps_what_had_arrived_and_its_join_opens_again() {
    let rule = "
steps:
  - parallel:
      done: [{ SAY(done) }, { set: { a: 1 } }]
      sleeps: [{ set: { b: 2 } }, { sleep: 5m }, { SAY(woke) }]
      fails: [{ sleep: 1m }, { ASK(x) }]
  - { SAY(${{ vars }}) }";
    assert_eq!(mended(rule).through_every_crash().course(), "COMPLETED 0:done 1:x 10:x 15:woke 15:{a:1,b:2}");
}

#[test]
fn loops_go_on_from_the_pass_that_failed() {
    let steps = "[{ sleep: 1m }, { if: index == 1, ASK(x) }, { SAY(${{ index }}) }]";
    for step in [
        format!("for_each: {{ in: [a, b, c], steps: {steps} }}"),
        format!("while: {{ if: index < 3, steps: {steps} }}"),
    ] {
        let ending = mended(&format!("steps: [{{ {step} }}]")).through_every_crash();
        assert_eq!(ending.course(), "COMPLETED 1:0 2:x 10:x 10:1 11:2");
    }
}

#[test]
fn a_graph_starts_the_nodes_that_its_failure_held_back() {
    let rule = "steps: [{ graph: [{ id: a, ASK(x) }, { id: b, sleep: 2m }, { id: c, needs: [b], sleep: 1m }, { needs: [a, c], SAY(end) }] }]";
    assert_eq!(mended(rule).through_every_crash().course(), "COMPLETED 0:x 10:x 11:end");
}

#[test]
fn finally_runs_again_on_the_way_out() {
    let cases = [
        ("try: [{ ASK(x) }], finally: [{ SAY(f) }]", "COMPLETED 0:x 0:f 10:x 10:f"),
        (
            "try: [{ SAY(t) }, { fail: no }], catch: [{ ASK(${{ error.message }}) }], finally: [{ SAY(f) }]",
            "COMPLETED 0:t 0:no 0:f 10:no 10:f",
        ),
        ("try: [{ SAY(t) }], finally: [{ SAY(f) }, { ASK(x) }]", "COMPLETED 0:t 0:f 0:x 10:x"),
    ];
    for (step, expected) in cases {
        assert_eq!(mended(&format!("steps: [{{ {step} }}]")).through_every_crash().course(), expected);
    }
}

#[test]
fn whatever_waits_begins_anew() {
    let steps = [
        "sleep: 5m",
        "wait: { signal: never, timeout: 5m }",
        "race: { a: [{ sleep: 5m }], b: [{ sleep: 6m }] }",
        "try: [{ sleep: 1h, timeout: 5m }], catch: [{ set: { n: 1 } }]",
        "call: { rule: inner }",
    ];
    for step in steps {
        let story = killed_and_resumed(&format!("steps: [{{ {step} }}, {{ SAY(after) }}]"));
        let story = if step.contains("call") { story.beside("inner", "steps: [{ sleep: 5m }]") } else { story };
        assert_eq!(story.through_every_crash().course(), "COMPLETED 15:after", "{step}");
    }
}

#[test]
fn a_time_out_that_struck_begins_anew() {
    let rule = "{ timeout: 5m, steps: [{ SAY(first) }, { wait: { signal: go } }, { SAY(after) }] }";
    let story = story(rule).at(10, |world, id| world.resume(id, 0));
    assert_eq!(
        story.clone().at(14, |world, id| world.signal(id, "go", 1, None)).through_every_crash().course(),
        "COMPLETED 0:first 14:after"
    );
    assert_eq!(
        story.at(16, |world, id| world.signal(id, "go", 1, None)).through_every_crash().course(),
        "FAILED 0:first"
    );
}

#[test]
fn a_pause_between_attempts_is_over_at_once() {
    let retry = "retry: { attempts: 2, backoff: 1h, max_backoff: 1h }";
    for step in ["ASK(x)", "steps: [{ ASK(x), retry: { attempts: 1 } }]"] {
        let story = story(&format!("steps: [{{ {step}, {retry} }}]")).answering(ASK, &[Answer::RetryAfter(seconds(1))]);
        let story = story.at(2, |world, id| world.kill(id)).at(10, |world, id| world.resume(id, 0));
        assert_eq!(story.through_every_crash().course(), "FAILED 0:x 10:x 70:x", "{step}");
    }
}

#[test]
fn a_cancelled_worker_is_asked_again_and_its_answer_in_between_is_dropped() {
    let rule = "
steps: [{ id: job, action: http.request, with: { url: 'http://ask', headers: { link: '${{ callback.url }}' } }, callback: {} }]
output: ${{ steps.job.body }}";
    let story = story(rule).answering(ASK, &[Answer::AcceptAfter(seconds(0))]).at(2, |world, id| world.kill(id));
    let story = story
        .at(5, |world, _| world.follow_link(Report::Output { output: 1_i64.into() }))
        .at(10, |world, id| world.resume(id, 0));
    let ending =
        story.at(12, |world, _| world.follow_link(Report::Output { output: 2_i64.into() })).through_every_crash();
    assert_eq!((ending.output().as_str(), ending.calls.len(), keys(&ending)), ("2", 2, 1));
}

#[test]
fn a_forced_kill_is_resumed_with_its_undo_and_its_queued_signals() {
    let rule = "steps: [{ sleep: 1s, undo: [{ SAY(undo) }] }, { sleep: 5m }, { id: w, wait: { signal: go } }, { SAY(${{ steps.w.data }}) }, { fail: no }]";
    let story =
        story(rule).at(1, |world, id| world.signal(id, "go", 7, None)).at(2, |world, id| world.kill_by_force(id));
    assert_eq!(story.at(10, |world, id| world.resume(id, 0)).through_every_crash().course(), "FAILED 15:7 15:undo");
}

#[test]
fn a_resumed_execution_is_live_again_and_outlives_the_retention_of_its_first_ending() {
    let mut setup = Setup::default();
    setup.settings.retention = seconds(3600);
    World::run(setup, async |world| {
        let rule = "
object: o
steps:
  - for_each: { in: '${{ event.items }}', steps: [{ set: { n: '${{ event.text.substring(0, 2000) }}' } }] }
  - parallel: { a: [{ set: { copy: '${{ event.text }}' } }], b: [{ sleep: 1m }, { ASK(x) }, { wait: { signal: go } }] }
output: ${{ size(vars.copy) }}";
        world.put_rule("r", &expand(rule)).await;
        world.script(ASK, &[REFUSED, OK]);
        let id =
            world.trigger("r", Some("1"), &json!({ "items": vec![0; 40], "text": "x".repeat(400_000) }).to_string());
        wait(600).await;
        world.resume(id, 0);
        wait(5 * 3600).await;
        assert_eq!(
            (world.list(Some(State::Processing)).await, world.list(Some(State::Failed)).await),
            (vec![id], vec![])
        );
        world.signal_object("r", "o", "go", "e", "1");
        assert_eq!(world.check_promises().await[0].output.to_json(), "400000");
        wait(3 * 3600).await;
        for table in [Table::Executions, Table::Chunks, Table::Joins] {
            assert_eq!(world.rows(table).len(), 0, "in {table:?}");
        }
    });
}
