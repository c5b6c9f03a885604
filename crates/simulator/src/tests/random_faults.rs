//! Many executions, little room, and every fault at once.

use super::random_rules::{Generator, seeds};
use crate::{Setup, Story, Weather, World};
use std::time::Duration;
use stepmill_core::{ErrorKind, State};
use stepmill_engine::Bounds;
use stepmill_ports::Topic;

/// Gives all that was appended to `steps`.
fn storm(seed: u64) -> Vec<stepmill_ports::Message> {
    let mut setup = Setup { seed, shards: 1 + seed as u32 % 3, patience: super::seconds(3 * 3600), ..Setup::default() };
    setup.settings.steps_ahead = [0, 2, 64][seed as usize / 3 % 3];
    if seed % 4 != 0 {
        setup.bounds = Bounds { room_bytes: 12_000, calls_per_rule: 2, timers: 2, kept_commands: 2 };
    }
    let rules = [0, 1].map(|n| Generator::rule(seed * 2 + n, true));
    let expected = rules.each_ref().map(|rule| Story::of(rule).straight().output());
    World::run(setup, async |world| {
        world.put_rule("r0", &rules[0]).await;
        world.put_rule("r1", &rules[1]).await;
        let weather = Weather { slow: 0.05, failing: 0.01, is_store_down: false };
        let (mut sent, mut killed) = (Vec::new(), Vec::new());
        for n in 0..60 {
            world.set_weather(Weather { is_store_down: world.random_below(25) == 0, ..weather });
            let earlier = sent.get(world.random_below(sent.len().max(1) as u64) as usize).cloned();
            match (world.random_below(20), earlier) {
                (0, _) => world.crash(),
                (1, _) => world.freeze(Duration::from_millis(world.random_below(3000))),
                (2, _) => world.hand_over(),
                (3, _) => world.crash_after_records(1 + world.random_below(20) as usize),
                (4, _) => world.crash_after_rows(1 + world.random_below(20) as usize),
                (5 | 6, Some((id, trigger, _))) => {
                    world.deliver(id, &trigger, world.random_below(setup.shards.into()) as u32)
                }
                (7 | 8, Some((id, ..))) => {
                    world.kill(id);
                    killed.push(id);
                }
                _ => {
                    let (rule, event_id) = (world.random_below(2) as usize, n.to_string());
                    let (id, trigger) = world.trigger_for(&format!("r{rule}"), (n % 2 == 0).then_some(&event_id), "{}");
                    world.deliver(id, &trigger, id.shard(setup.shards));
                    sent.push((id, trigger, rule));
                }
            }
            let longest_ms = [1, 50, 2000][world.random_below(3) as usize];
            tokio::time::sleep(Duration::from_millis(world.random_below(longest_ms))).await;
        }
        world.set_weather(Weather::default());
        world.check_promises().await;
        for (id, _, rule) in sent {
            let summary = world.ending(id).await;
            match (summary.state, summary.failure) {
                (State::Completed, _) => assert_eq!(summary.output.to_json(), expected[rule]),
                (State::Killed, _) => assert!(killed.contains(&id)),
                (_, failure) => assert_eq!(failure.unwrap().kind, ErrorKind::InDoubt),
            }
        }
        world.broker.messages(Topic::Steps)
    })
}

#[test]
fn every_promise_holds_in_a_storm_of_faults() {
    for seed in seeds(100) {
        storm(seed);
    }
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in seeds(4) {
        assert!(storm(seed) == storm(seed));
    }
}
