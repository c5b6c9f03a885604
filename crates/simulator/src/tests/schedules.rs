use super::{seconds, wait};
use crate::network::START_US;
use crate::{Setup, Weather, World};
use std::collections::BTreeMap;
use stepmill_ports::Topic;
use stepmill_wire::Outcome;

async fn put(world: &World, schedule: &str, rest: &str) {
    world.put_rule("r", &format!("{{ triggers: [{{ schedule: {{ {schedule} }} }}], steps: [], {rest} }}")).await;
}

/// The planned minute and the version of each execution.
fn ticks(world: &World) -> Vec<(i64, i32)> {
    let outcomes = world.messages::<Outcome>(Topic::Outcomes).into_iter();
    let distinct: BTreeMap<_, _> =
        outcomes.map(|outcome| ((outcome.triggered_us, outcome.execution), outcome.version)).collect();
    distinct.into_iter().map(|((tick_us, _), version)| ((tick_us - START_US) / 60_000_000, version)).collect()
}

#[test]
fn each_tick_runs_once_on_the_current_version_through_edits_and_crashes() {
    for records in 1..50 {
        World::run(Setup::default(), async |world| {
            wait(10).await;
            world.crash_after_records(records);
            put(world, "cron: '* * * * *'", "").await;
            wait(120).await;
            put(world, "cron: '* * * * *'", "").await;
            put(world, "cron: '* * * * *'", "description: edited").await;
            wait(60).await;
            put(world, "cron: '*/5 * * * *'", "").await;
            wait(480).await;
            put(world, "cron: '*/5 * * * *'", "enabled: false").await;
            wait(600).await;
            put(world, "cron: '*/5 * * * *'", "").await;
            wait(300).await;
            assert_eq!(
                ticks(world),
                [(1, 1), (2, 1), (3, 2), (5, 3), (10, 3), (25, 5)],
                "with a crash after {records}"
            );
        });
    }
}

#[test]
fn catch_up_says_which_of_the_missed_ticks_run() {
    for (catch_up, expected) in [("none", &[5, 25][..]), ("last", &[5, 20, 25]), ("all", &[5, 10, 15, 20, 25])] {
        World::run(Setup::default(), async |world| {
            wait(10).await;
            put(world, &format!("cron: '*/5 * * * *', catch_up: {catch_up}"), "").await;
            wait(6 * 60).await;
            world.set_weather(Weather { is_store_down: true, ..Weather::default() });
            world.crash();
            wait(16 * 60).await;
            world.set_weather(Weather::default());
            wait(5 * 60).await;
            assert_eq!(ticks(world).into_iter().map(|(minute, _)| minute).collect::<Vec<_>>(), expected);
        });
    }
}

#[test]
fn a_frozen_owner_that_wakes_doubles_no_tick() {
    World::run(Setup::default(), async |world| {
        wait(10).await;
        put(world, "cron: '* * * * *'", "").await;
        wait(49).await;
        for _ in 0..5 {
            world.freeze(seconds(3));
            wait(60).await;
        }
        assert_eq!(ticks(world), [1, 2, 3, 4, 5].map(|minute| (minute, 1)));
    });
}
