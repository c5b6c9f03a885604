use super::{seconds, wait};
use crate::{Setup, Weather, World};
use stepmill_core::{ExecutionId, State, Transition, WaitingFor};
use stepmill_ports::{Table, Topic};
use stepmill_wire::{Body, Record};

/// Straight through, and then with a crash after each of the first records and rows.
fn through_crashes(story: impl AsyncFn(&World)) {
    for (count, is_rows) in (0..70).flat_map(|count| [(count, false), (count, true)]) {
        println!("a crash after {count} {}", if is_rows { "rows" } else { "records" });
        let mut setup = Setup { shards: 1, ..Setup::default() };
        setup.settings.steps_ahead = [64, 0][count % 2];
        World::run(setup, async |world| {
            match (count, is_rows) {
                (0, _) => {}
                (_, true) => world.crash_after_rows(count),
                (_, false) => world.crash_after_records(count),
            }
            story(world).await;
        });
    }
}

/// Each execution takes a minute, and its output is when it began.
async fn put(world: &World, flow: &str) {
    let steps = "steps: [{ set: { began: '${{ int(now) }}' } }, { sleep: 1m }, { if: has(event.fails), fail: no }]";
    world.put_rule("r", &format!("{flow}\n{steps}\noutput: ${{{{ vars.began }}}}")).await;
}

/// For each execution, the minute in which it began, or else how it ended.
async fn fates(world: &World, ids: &[ExecutionId]) -> String {
    world.check_promises().await;
    let first_us = world.ending(ids[0]).await.started_us;
    let mut fates = Vec::new();
    for id in ids {
        let summary = world.ending(*id).await;
        let minute = summary.output.as_i64().map(|began| (began - first_us / 1_000_000 + 5) / 60);
        fates.push(minute.map_or(summary.state.as_str().into(), |minute| minute.to_string()));
    }
    fates.join(" ")
}

async fn send(world: &World, events: &[(u64, &str)]) -> Vec<ExecutionId> {
    let mut ids = Vec::new();
    for (pause, event) in events {
        wait(*pause).await;
        ids.push(world.trigger("r", None, event));
    }
    ids
}

#[test]
fn debounce_runs_the_last_event_of_each_key() {
    through_crashes(async |world| {
        put(world, "debounce: { period: 2m, key: event.k }").await;
        let (a, b) = (r#"{"k": "a"}"#, r#"{"k": "b"}"#);
        let ids = send(world, &[(0, a), (0, b), (60, a), (0, a), (180, a)]).await;
        assert_eq!(fates(world, &ids).await, "SKIPPED 2 SKIPPED 3 6");
        assert!(world.ending(ids[0]).await.reason.unwrap().starts_with("debounce"));
        assert_eq!(world.rows(Table::Cells).len(), 0);
    });
}

#[test]
fn a_steady_stream_runs_at_the_longest_wait() {
    through_crashes(async |world| {
        put(world, "debounce: { period: 2m, max_wait: 3m }").await;
        let ids = send(world, &[(0, "{}"), (80, "{}"), (80, "{}"), (80, "{}")]).await;
        assert_eq!(fates(world, &ids).await, "SKIPPED SKIPPED 3 6");
    });
}

#[test]
fn throttle_lets_a_burst_through_and_delays_the_rest_in_order() {
    through_crashes(async |world| {
        put(world, "throttle: { limit: 2, per: 3m }").await;
        let ids = send(world, &[(0, "{}"), (60, "{}"), (0, "{}"), (0, "{}"), (0, "{}"), (900, "{}")]).await;
        assert_eq!(fates(world, &ids).await, "0 1 3 4 6 16");
    });
}

#[test]
fn a_throttle_holds_after_an_outage_and_forgets_those_who_were_killed() {
    World::run(Setup::default(), async |world| {
        put(world, "throttle: { limit: 1, per: 2m }").await;
        let mut ids = send(world, &[(0, "{}"); 7]).await;
        wait(30).await;
        world.set_weather(Weather { is_store_down: true, ..Weather::default() });
        world.crash();
        wait(570).await;
        world.set_weather(Weather::default());
        wait(270).await;
        ids[4..].iter().for_each(|id| world.kill(*id));
        ids.extend(send(world, &[(10, "{}")]).await);
        assert_eq!(fates(world, &ids).await, "0 10 12 14 KILLED KILLED KILLED 16");
    });
}

#[test]
fn a_resumed_execution_does_nothing_until_it_has_a_slot() {
    World::run(Setup::default(), async |world| {
        let steps = "steps: [{ try: [{ sleep: 1m }], finally: [{ action: http.request, with: { url: 'http://a' } }] }]";
        world.put_rule("r", &format!("{{ concurrency: {{ limit: 1 }}, timeout: 90s, {steps} }}")).await;
        let ids = send(world, &[(0, "{}"); 3]).await;
        for resumes in 0..2 {
            wait(5).await;
            world.kill(ids[0]);
            wait(5).await;
            world.resume(ids[0], resumes);
        }
        wait(5).await;
        assert_eq!(world.calls().len(), 1, "the second kill has nothing to clean up");
        assert_eq!(world.ending(ids[0]).await.state, State::Completed, "its time-out began with its slot");
    });
}

#[test]
fn a_queue_runs_in_arrival_order_and_every_kind_of_ending_frees_its_slot() {
    through_crashes(async |world| {
        put(world, "concurrency: { limit: 1 }").await;
        let ids = send(world, &[(0, r#"{"fails": 1}"#), (0, "{}"), (0, "{}"), (0, "{}"), (0, "{}"), (0, "{}")]).await;
        wait(30).await;
        let queued = world.read(ids[5]).await.unwrap().summary();
        assert_eq!((queued.state, queued.waiting[0].what), (State::Queued, WaitingFor::Concurrency));
        assert_eq!(world.list(Some(State::Queued)).await.len(), 5);
        world.kill(ids[2]);
        wait(90).await;
        world.kill_by_force(ids[3]);
        assert_eq!(fates(world, &ids).await, "FAILED 1 KILLED KILLED 2 3");
        assert_eq!(world.rows(Table::Cells).len(), 0);
    });
}

#[test]
fn skip_drops_and_replace_kills_and_the_object_is_the_key() {
    for (on_limit, expected) in [("skip", "0 0 SKIPPED SKIPPED"), ("replace", "KILLED 0 KILLED 0")] {
        through_crashes(async |world| {
            put(world, &format!("object: ${{{{ event.k }}}}\nconcurrency: {{ limit: 1, on_limit: {on_limit} }}")).await;
            let (a, b) = (r#"{"k": "a"}"#, r#"{"k": "b"}"#);
            let ids = send(world, &[(0, a), (0, b), (10, a), (0, a)]).await;
            assert_eq!(fates(world, &ids).await, expected);
        });
    }
}

#[test]
fn a_resume_queues_again_and_a_raised_limit_drains_the_queue() {
    World::run(Setup::default(), async |world| {
        put(world, "concurrency: { limit: 1 }").await;
        let mut ids = send(world, &[(0, "{}"), (0, "{}"), (0, "{}")]).await;
        wait(10).await;
        world.kill(ids[0]);
        wait(10).await;
        world.resume(ids[0], 0);
        wait(10).await;
        assert_eq!(world.read(ids[0]).await.unwrap().state, State::Queued);
        put(world, "concurrency: { limit: 4 }").await;
        ids.extend(send(world, &[(0, "{}")]).await);
        wait(5).await;
        assert_eq!(world.list(Some(State::Processing)).await.len(), 4);
        world.check_promises().await;
    });
}

#[test]
fn a_key_that_cannot_be_evaluated_fails_the_execution() {
    World::run(Setup::default(), async |world| {
        put(world, "throttle: { limit: 1, per: 1s, key: event.k }").await;
        assert_eq!(world.ending(world.trigger("r", None, "{}")).await.failure.unwrap().step, "throttle");
    });
}

#[test]
fn a_long_queue_holds_no_room_and_delays_no_other_rule() {
    let mut setup = Setup { shards: 1, ..Setup::default() };
    setup.bounds.room_bytes = 50_000;
    World::run(setup, async |world| {
        put(world, "concurrency: { limit: 1 }").await;
        world.put_rule("other", "steps: []").await;
        send(world, &[(0, "{}"); 500]).await;
        wait(20).await;
        let other = world.trigger("other", None, "{}");
        wait(1).await;
        assert_eq!(world.read(other).await.unwrap().state, State::Completed);
        assert_eq!(world.list(Some(State::Queued)).await.len(), 499);
    });
}

#[test]
fn no_storm_breaks_a_limit_or_loses_a_slot() {
    for seed in super::random::seeds(25) {
        let mut setup = Setup { seed, shards: 1, patience: seconds(3600), ..Setup::default() };
        setup.bounds.room_bytes = [12_000, 1 << 20][seed as usize % 2];
        World::run(setup, async |world| {
            let on_limit = ["queue", "replace", "skip"][seed as usize % 3];
            let flow = format!("throttle: {{ limit: 5, per: 1s }}\nconcurrency: {{ limit: 2, on_limit: {on_limit} }}");
            world.put_rule("r", &format!("{flow}\nsteps: [{{ sleep: 700ms }}]")).await;
            world.set_weather(Weather { slow: 0.05, failing: 0.01, ..Weather::default() });
            let mut ids = vec![world.trigger("r", None, "{}")];
            for _ in 0..60 {
                let earlier = ids[world.random_below(ids.len() as u64) as usize];
                match world.random_below(12) {
                    0 => world.crash(),
                    1 => world.freeze(seconds(1)),
                    2 => world.crash_after_rows(1 + world.random_below(9) as usize),
                    3 => world.kill(earlier),
                    4 => world.kill_by_force(earlier),
                    5 => world.resume(earlier, 0),
                    _ => ids.push(world.trigger("r", None, "{}")),
                }
                tokio::time::sleep(std::time::Duration::from_millis(world.random_below(400))).await;
            }
            world.set_weather(Weather::default());
            wait(300).await;
            world.check_promises().await;
            assert!(most_at_once(world) <= 2);
            assert_eq!(world.rows(Table::Cells).len(), 1, "only the throttle's bookings are left");
        });
    }
}

/// From the records that count: how many executions were between their sleep and their end at one time.
fn most_at_once(world: &World) -> usize {
    let (mut running, mut most, mut epoch, mut sequence) = (std::collections::BTreeSet::new(), 0, 0, 0);
    for (offset, record) in (0..).zip(world.messages::<Record>(Topic::Steps)) {
        match record.body {
            Body::Claim => epoch = offset,
            _ if (record.epoch, record.sequence) != (epoch, sequence + 1) => continue,
            Body::Advanced { execution, transition: Transition::Paused(_) } => _ = running.insert(execution),
            Body::Advanced { execution, transition: Transition::Ended(_) } => _ = running.remove(&execution),
            _ => {}
        }
        (sequence, most) = (sequence.max(record.sequence), most.max(running.len()));
    }
    most
}
