use super::{story, wait};
use crate::{Setup, World};
use stepmill_core::{Report, State, WaitingFor};

const TWO_WAITS: &str = "
object: ticket
steps:
  - sleep: 2m
  - { id: a, wait: { signal: go, timeout: 10m } }
  - { id: b, wait: { signal: go, timeout: 10m } }
output: ${{ [steps.a.data, steps.b.data, steps.b.received] }}";

#[test]
fn early_signals_queue_in_order_even_before_the_start() {
    let story = story(TWO_WAITS).at(0, |world, id| world.signal(id, "go", 1, None)).at(1, |world, id| {
        world.signal(id, "other", 9, None);
        world.signal(id, "go", 2, None);
        world.signal(id, "go", 3, None);
    });
    assert_eq!(story.through_every_crash().output(), "[1,2,true]");
}

#[test]
fn a_signal_with_a_key_counts_once_also_after_it_was_used() {
    let story = [1, 1, 5]
        .into_iter()
        .fold(story(TWO_WAITS), |story, minute| story.at(minute, |world, id| world.signal(id, "go", 1, Some("k"))));
    let ending = story.through_every_crash();
    assert_eq!((ending.output().as_str(), ending.history[2].as_str()), ("[1,null,false]", "12:00 b completed"));
}

#[test]
fn a_signal_that_does_not_match_stays_for_a_later_wait() {
    let rule = TWO_WAITS.replacen("signal: go,", "signal: go, if: data > 1,", 1);
    let story = story(&rule)
        .at(3, |world, id| world.signal(id, "go", 1, None))
        .at(4, |world, id| world.signal(id, "go", 2, None));
    assert_eq!(story.through_every_crash().output(), "[2,1,true]");
}

#[test]
fn of_two_waits_at_once_only_one_gets_the_signal() {
    let rule = "
steps:
  - id: all
    for_each: { in: [1, 2], concurrency: 2, steps: [{ id: w, wait: { signal: go, timeout: 5m } }], output: '${{ steps.w.received }}' }
output: ${{ steps.all.filter(received, received) }}";
    assert_eq!(story(rule).at(1, |world, id| world.signal(id, "go", 1, None)).through_every_crash().output(), "[true]");
}

#[test]
fn a_signal_to_an_object_follows_the_start_and_counts_once() {
    let send = |world: &World, _| world.signal_object("story", "ticket", "go", "e1", "1");
    let story = story(TWO_WAITS)
        .at(0, send)
        .at(5, send)
        .at(6, |world, _| world.signal_object("story", "other", "go", "e2", "2"));
    assert_eq!(story.through_every_crash().output(), "[1,null,false]");
}

#[test]
fn a_signal_reaches_every_execution_of_its_object_though_they_do_not_fit_in_memory() {
    for records in [0, 1, 2, 5, 20, 50, 90, 140] {
        let mut setup = Setup { shards: 1, ..Setup::default() };
        setup.bounds.room_bytes = 12_000;
        World::run(setup, async |world| {
            world.put_rule("r", &TWO_WAITS.replace("ticket", "${{ event }}")).await;
            let ids: Vec<_> = (0..90).map(|n| world.trigger("r", None, &(n % 3 / 2).to_string())).collect();
            wait(300).await;
            let waiting = &world.read(ids[0]).await.unwrap().summary().waiting[0];
            assert_eq!((waiting.what, waiting.signal.as_deref()), (WaitingFor::Signal, Some("go")));
            if records > 0 {
                world.crash_after_records(records);
            }
            world.signal_object("r", "0", "go", "e", "7");
            let late = world.trigger("r", None, "0");
            for ending in world.check_promises().await {
                let is_reached = ending.object.as_deref() == Some("0") && ending.id != late;
                assert_eq!(ending.output.to_json(), if is_reached { "[7,null,false]" } else { "[null,null,false]" });
            }
        });
    }
}

#[test]
fn a_signal_that_overtakes_a_queued_start_is_kept() {
    for records in 1..14 {
        let mut setup = Setup { shards: 1, ..Setup::default() };
        setup.bounds.room_bytes = 1500;
        World::run(setup, async |world| {
            world.put_rule("slow", &super::expand("steps: [{ ASK(x) }]")).await;
            world.put_rule("r", TWO_WAITS).await;
            world.script("http://ask", &[crate::Answer::EchoAfter(super::seconds(20))]);
            world.crash_after_records(records);
            world.trigger("slow", None, &format!("\"{}\"", "x".repeat(500)));
            let id = world.trigger("r", None, "{}");
            [1, 2].into_iter().for_each(|data| world.signal(id, "go", data, None));
            world.check_promises().await;
            assert_eq!(world.ending(id).await.output.to_json(), "[1,2,true]");
        });
    }
}

#[test]
fn one_rule_signals_another_once() {
    let sender = "steps: [{ action: stepmill.signal, with: { rule: story, object: ticket, name: go, data: 5 } }]";
    let ending = story(TWO_WAITS)
        .beside("sender", sender)
        .at(3, |world, _| _ = world.trigger("sender", None, "{}"))
        .through_every_crash();
    assert_eq!((ending.output().as_str(), ending.others[0].state), ("[5,null,false]", State::Completed));
}

#[test]
fn a_signed_link_signals_once_however_often_it_is_followed() {
    let ask =
        "{ action: http.request, with: { url: 'http://mail', headers: { link: \"${{ signal_url('go', 4) }}\" } } }";
    let follow = |world: &World, _| world.follow_link(Report::Alive);
    let story = story(&TWO_WAITS.replace("sleep: 2m", ask)).at(1, follow).at(2, follow);
    assert_eq!(story.through_every_crash().output(), "[4,null,false]");
}
