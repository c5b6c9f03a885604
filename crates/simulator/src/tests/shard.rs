use super::wait;
use crate::{Setup, Story, Weather, World};
use stepmill_core::{State, Transition, WaitingFor};
use stepmill_ports::{Table, Topic};
use stepmill_wire::{Avro, Body, DeadLetter, Outcome, Record, Trigger};

const CALLS: &str = "steps: [{ action: http.request, with: { url: 'http://a', json: '${{ event }}' } }]";

fn transitions(world: &World) -> Vec<Transition> {
    let bodies = world.messages::<Record>(Topic::Steps).into_iter().map(|record| record.body);
    bodies
        .filter_map(|body| if let Body::Advanced { transition, .. } = body { Some(transition) } else { None })
        .collect()
}

fn started(world: &World) -> usize {
    transitions(world).iter().filter(|transition| matches!(transition, Transition::Started(_))).count()
}

#[test]
fn each_step_is_one_message() {
    World::run(Setup::default(), async |world| {
        world
            .put_rule(
                "r",
                "steps: [{ set: { a: 1 } }, { parallel: { x: [{ set: { b: 1 } }, { set: { c: 1 } }], y: [] } }]",
            )
            .await;
        world.ending(world.trigger("r", None, "{}")).await;
        let names: Vec<_> =
            transitions(world).iter().map(|t| format!("{t:?}").split('(').next().unwrap().to_string()).collect();
        assert_eq!(names.join(" "), "Started NextStep Forked NextStep BranchJoin BranchJoin NextStep Ended");
        assert_eq!(world.rows(Table::Joins).len(), 1);
    });
}

#[test]
fn with_no_steps_ahead_each_step_waits_for_the_log() {
    let story = Story::of("steps: [{ for_each: { in: [1, 2, 3, 4, 5, 6, 7, 8, 9], steps: [{ set: { a: 1 } }] } }]");
    let [waiting, ahead] = [0, 64].map(|steps_ahead| {
        let mut setup = Setup::default();
        setup.settings.steps_ahead = steps_ahead;
        let summary = story.tell(setup, |_| {}).summary;
        summary.ended_us.unwrap() - summary.started_us
    });
    assert!(waiting >= 12 * 2000 && ahead < 100, "{waiting} µs and {ahead} µs");
}

#[test]
fn a_repeated_trigger_starts_nothing_whenever_it_comes() {
    World::run(Setup::default(), async |world| {
        world.put_rule("r", CALLS).await;
        for (id, trigger) in [world.trigger_for("r", Some("7"), "1"), world.trigger_for("r", None, "2")] {
            for (pause, crashes) in [(0, false), (5, false), (5, true), (5, false)] {
                world.deliver(id, &trigger, id.shard(2));
                wait(pause).await;
                if crashes {
                    world.crash();
                }
            }
        }
        world.check_promises().await;
        assert_eq!((started(world), world.calls().len()), (2, 2));
    });
}

#[test]
fn strays_are_forwarded_and_poison_is_set_aside_through_every_crash() {
    for records in 1..25 {
        World::run(Setup::default(), async |world| {
            world.put_rule("r", &format!("object: '${{{{ event.n }}}}'\n{CALLS}")).await;
            world.crash_after_records(records);
            let (id, good) = world.trigger_for("r", Some("1"), r#"{"n": 7}"#);
            let shard = id.shard(2);
            let bad = |change: fn(&mut Trigger)| {
                let mut trigger = Trigger { id: "bad".into(), ..good.clone() };
                change(&mut trigger);
                trigger.encode()
            };
            world.publish(Topic::Triggers, shard, "garbage".into());
            world.publish(Topic::Triggers, shard, bad(|trigger| trigger.payload = "{".into()));
            world.publish(Topic::Triggers, shard, bad(|trigger| trigger.payload = "{}".into()));
            world.publish(Topic::Triggers, shard, bad(|trigger| trigger.version = Some(9)));
            world.publish(Topic::Triggers, shard, bad(|trigger| trigger.id = "x".repeat(2000)));
            world.deliver(id, &good, 1 - shard);
            world.check_promises().await;
            assert_eq!(world.ending(id).await.object.as_deref(), Some("7"));
            let letters = world.messages::<DeadLetter>(Topic::DeadLetters).into_iter();
            let reasons: std::collections::BTreeMap<_, _> =
                letters.map(|letter| (letter.offset, letter.reason)).collect();
            assert_eq!(
                reasons.into_values().collect::<Vec<_>>(),
                ["undecodable", "invalid", "expression", "unknown_rule", "limit"]
            );
        });
    }
}

#[test]
fn an_execution_keeps_its_version_through_an_edit_and_a_crash() {
    World::run(Setup::default(), async |world| {
        world.put_rule("r", "{ steps: [{ sleep: 1m }], output: old }").await;
        let old = world.trigger("r", None, "{}");
        wait(5).await;
        world.put_rule("r", "{ steps: [{ sleep: 1m }, { fail: new }] }").await;
        let new = world.trigger("r", None, "{}");
        world.crash();
        assert_eq!(world.ending(old).await.output.to_text(), "old");
        assert_eq!((world.ending(new).await.state, world.ending(new).await.version), (State::Failed, 2));
    });
}

#[test]
fn a_kill_that_overtakes_its_start_is_kept_through_every_crash() {
    for records in 1..14 {
        // With room for one execution, the second trigger waits behind the first one's call.
        let mut setup = Setup { shards: 1, ..Setup::default() };
        setup.bounds.room_bytes = 1500;
        World::run(setup, async |world| {
            world.put_rule("r", &CALLS.replace("}]", "}, { sleep: 1h }]")).await;
            world.script("http://a", &[crate::Answer::EchoAfter(super::seconds(20))]);
            world.crash_after_records(records);
            world.trigger("r", None, &format!("\"{}\"", "x".repeat(500)));
            let id = world.trigger("r", None, "2");
            world.kill(id);
            world.check_promises().await;
            assert_eq!((world.ending(id).await.state, world.history(id).await.len()), (State::Killed, 0));
            assert!(
                world.messages::<Record>(Topic::Steps).iter().any(|record| matches!(record.body, Body::Kept { .. }))
            );
        });
    }
}

#[test]
fn sleepers_take_no_room_and_say_what_they_wait_for() {
    let mut setup = Setup { shards: 1, ..Setup::default() };
    (setup.bounds.room_bytes, setup.bounds.timers) = (20_000, 8);
    World::run(setup, async |world| {
        world.put_rule("r", "steps: [{ sleep: '${{ event }}m' }]").await;
        let ids: Vec<_> = (0..300).map(|n| world.trigger("r", None, &(10 + n % 50).to_string())).collect();
        wait(300).await;
        assert_eq!(world.list(Some(State::Processing)).await.len(), 300);
        let summary = world.read(ids[0]).await.unwrap().summary();
        assert_eq!(
            (summary.waiting[0].what, summary.waiting[0].until_us),
            (WaitingFor::Sleep, Some(summary.waiting[0].since_us + 600_000_000))
        );
        world.crash();
        world.check_promises().await;
        for (n, id) in ids.into_iter().enumerate() {
            let summary = world.ending(id).await;
            assert_eq!((summary.ended_us.unwrap() - summary.started_us) / 60_000_000, 10 + n as i64 % 50);
        }
    });
}

#[test]
fn a_slow_call_is_listed_within_a_second() {
    World::run(Setup::default(), async |world| {
        world.put_rule("r", CALLS).await;
        world.script("http://a", &[crate::Answer::EchoAfter(super::seconds(20))]);
        let id = world.trigger("r", None, "{}");
        wait(1).await;
        assert_eq!(world.list(Some(State::Processing)).await, [id]);
    });
}

#[test]
fn with_the_store_down_the_backlog_waits_in_the_log() {
    let mut setup = Setup { shards: 1, ..Setup::default() };
    setup.bounds.room_bytes = 20_000;
    World::run(setup, async |world| {
        world.put_rule("r", CALLS).await;
        let pinned = || {
            let (id, trigger) = world.trigger_for("r", None, "{}");
            world.deliver(id, &Trigger { version: Some(1), ..trigger }, 0);
        };
        pinned();
        wait(5).await;
        world.set_weather(Weather { is_store_down: true, ..Weather::default() });
        (0..500).for_each(|_| pinned());
        wait(120).await;
        assert!((2..40).contains(&started(world)), "{} have started", started(world));
        world.set_weather(Weather::default());
        world.check_promises().await;
        assert_eq!(world.calls().len(), 501);
    });
}

#[test]
fn a_long_loop_does_not_hold_up_a_short_rule() {
    World::run(Setup { shards: 1, ..Setup::default() }, async |world| {
        world.put_rule("long", "steps: [{ for_each: { in: '${{ event }}', steps: [{ set: { a: 1 } }] } }]").await;
        world.put_rule("short", "steps: []").await;
        world.trigger("long", None, &serde_json::json!(vec![0; 5000]).to_string());
        world.trigger("short", None, "{}");
        world.check_promises().await;
        assert_eq!(world.messages::<Outcome>(Topic::Outcomes)[0].rule, "short");
    });
}

#[test]
fn lost_data_stops_the_shard_and_is_named() {
    type Loss = fn(&World);
    let losses: [(Loss, &str); 4] = [
        (|world| world.lose_topic(Topic::Steps), "the store is ahead of the log"),
        (|world| world.lose_topic(Topic::Triggers), "the log has lost data"),
        (|world| world.lose_table(Table::Joins), "is missing from `joins`"),
        (|world| world.lose_table(Table::Versions), "version 1 of default/r is missing"),
    ];
    for (lose, why) in losses {
        World::run(Setup { shards: 1, ..Setup::default() }, async |world| {
            world.put_rule("r", "steps: [{ parallel: { a: [], b: [{ sleep: 1m }] } }]").await;
            world.trigger("r", None, "{}");
            wait(5).await;
            assert_eq!(world.readiness(), Ok(()));
            world.crash();
            lose(world);
            wait(120).await;
            assert!(world.readiness().is_err_and(|said| said.contains(why)), "{why}: {:?}", world.readiness());
        });
    }
}

#[test]
fn an_execution_that_is_due_does_not_wait_behind_a_timer_that_needs_its_room() {
    let mut setup = Setup { shards: 1, shares_definitions: true, patience: super::seconds(600), ..Setup::default() };
    setup.bounds.room_bytes = 20_000;
    World::run(setup, async |world| {
        world.put_rule("sleeps", "steps: [{ sleep: 12s }]").await;
        world.put_rule("calls", CALLS).await;
        world.script("http://a", &[crate::Answer::EchoAfter(super::seconds(20))]);
        world.put_rule("heavy", "steps: [{ action: http.request, with: { url: 'http://b' } }, { sleep: 5s }]").await;
        world.script("http://b", &[crate::Answer::EchoAfter(super::seconds(10))]);
        world.trigger("sleeps", None, "{}");
        world.trigger("calls", None, "{}");
        wait(1).await;
        world.trigger("heavy", None, &format!("\"{}\"", "x".repeat(6000)));
        wait(9).await;
        // The heavy one cannot leave memory before the other call's answer has moved the shard's clock past its sleep.
        world.set_weather(Weather { is_store_down: true, ..Weather::default() });
        wait(20).await;
        world.set_weather(Weather::default());
        assert_eq!(world.check_promises().await.len(), 3);
    });
}
