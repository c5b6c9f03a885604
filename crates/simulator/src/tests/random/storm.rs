//! Many executions, little room, and every fault at once.

use super::source::documents;
use super::tree::Case;
use super::{ending, generator, give_inputs, hours, install, seeds, sent};
use crate::{Setup, Weather, World};
use std::collections::BTreeSet;
use std::time::Duration;
use stepmill_core::{ErrorKind, ExecutionId, State};
use stepmill_engine::Bounds;
use stepmill_ports::{Message, Topic};
use stepmill_wire::Trigger;
use tokio::time::{Instant, sleep, sleep_until};

const WEATHER: Weather = Weather { slow: 0.05, failing: 0.01, is_store_down: false, is_deadly: false };

/// Counts, makes a call that must not be repeated, and waits for a signal to its object.
const COUNTER: &str = "
object: all
steps:
  - { id: count, state: { key: count, default: 0, set: '${{ current + 1 }}' } }
  - { action: http.request, once: true, with: { url: 'http://once', json: 0 } }
  - { id: first, wait: { signal: go } }
  - { id: second, wait: { signal: go, timeout: 1h } }
output: ${{ [steps.first.data, steps.second.received] }}";

struct Storm<'a> {
    world: &'a World,
    /// With the number of the case, or none for the counter.
    started: Vec<(ExecutionId, Trigger, Option<usize>)>,
    /// Those that were killed or resumed off the script.
    disturbed: BTreeSet<ExecutionId>,
}

impl Storm<'_> {
    fn start(&mut self, case: Option<usize>) {
        let (rule, event_id) =
            (case.map_or("counter".into(), |case| format!("r{case}")), self.started.len().to_string());
        let (id, trigger) =
            self.world.trigger_for(&rule, self.started.len().is_multiple_of(2).then_some(&event_id), "0");
        self.world.deliver(id, &trigger, id.shard(self.world.setup.shards));
        self.started.push((id, trigger, case));
    }

    async fn strike(&mut self) {
        let world = self.world;
        world.set_weather(Weather { is_store_down: world.random_below(25) == 0, ..WEATHER });
        let (id, trigger, _) = &self.started[world.random_below(self.started.len() as u64) as usize];
        match world.random_below(20) {
            0 => world.crash(),
            1 => world.freeze(Duration::from_millis(world.random_below(3000))),
            2 => world.hand_over(),
            3 => world.crash_after_records(1 + world.random_below(20) as usize),
            4 => world.crash_after_rows(1 + world.random_below(20) as usize),
            5 | 6 => world.deliver(*id, trigger, world.random_below(world.setup.shards.into()) as u32),
            // Most are left alone, so that they can be held against the interpreter.
            order @ 7..=14 if id.as_bytes()[20].is_multiple_of(3) => {
                self.disturbed.insert(*id);
                match order {
                    7 | 8 => world.kill(*id),
                    9 => world.kill_by_force(*id),
                    _ => world.resume(*id, world.read(*id).await.map_or(0, |execution| execution.summary().resumes)),
                }
            }
            _ => {}
        }
        let longest_ms = [1, 50, 2000][world.random_below(3) as usize];
        sleep(Duration::from_millis(world.random_below(longest_ms))).await;
    }

    /// All executions start within a minute, so they wake together at each hour, and that is when faults strike.
    async fn rage(&mut self, cases: &[&Case]) {
        let (world, began) = (self.world, Instant::now());
        for _ in 0..24 {
            self.start([Some(0), Some(1), None][world.random_below(3) as usize]);
            self.strike().await;
        }
        for hour in 0..=generator::LAST_INPUT {
            sleep_until(began + hours(hour)).await;
            for (id, _, case) in &self.started {
                case.iter().for_each(|case| give_inputs(world, *id, cases[*case], hour));
            }
            if hour == 5 || hour == 6 {
                world.signal_object("counter", "all", "go", "repeated", "7");
            }
            for _ in 0..if hour < 40 { 6 } else { 0 } {
                self.strike().await;
            }
            world.set_weather(if hour < 40 { WEATHER } else { Weather::default() });
        }
    }

    async fn check_counters(&self) {
        let mut counts = Vec::new();
        for (id, ..) in self.started.iter().filter(|(.., case)| case.is_none()) {
            let history = self.world.history(*id).await;
            counts.extend(history.iter().filter_map(|(_, entry)| entry.output.get("after")?.as_i64()));
            let summary = self.world.ending(*id).await;
            match summary.state {
                _ if self.disturbed.contains(id) => {}
                State::Completed => assert_eq!(summary.output.to_json(), "[7,false]"),
                _ => assert_eq!(summary.failure.map(|failure| failure.kind), Some(ErrorKind::InDoubt)),
            }
        }
        counts.sort_unstable();
        assert_eq!(counts, (1..=counts.len() as i64).collect::<Vec<_>>());
    }
}

/// Gives all that was appended to `steps`.
fn storm(seed: u64) -> Vec<Message> {
    let mut setup = Setup { seed, shards: 1 + seed as u32 % 3, patience: hours(100_000), ..Setup::default() };
    setup.settings.steps_ahead = [0, 2, 64][seed as usize / 3 % 3];
    if !seed.is_multiple_of(4) {
        setup.bounds = Bounds { room_bytes: 12_000, calls_per_rule: 2, timers: 2, kept_commands: 2 };
    }
    let cases = [0, 1].map(|number| generator::case(seed * 2 + number));
    // A long rule is compiled on another thread, which no seed would repeat.
    let is_long =
        |(case, _): &(Case, _)| documents("r0", &case.rule).iter().any(|(_, rule)| rule.to_string().len() > 16 << 10);
    setup.shares_definitions = seed % 5 != 4 || cases.iter().any(is_long);
    World::run(setup, async |world| {
        install(world, "r0", &cases[0].0).await;
        install(world, "r1", &cases[1].0).await;
        world.put_rule("counter", COUNTER).await;
        let mut storm = Storm { world, started: Vec::new(), disturbed: BTreeSet::new() };
        storm.rage(&[&cases[0].0, &cases[1].0]).await;
        // For the counters that were resumed after the first one.
        world.signal_object("counter", "all", "go", "last", "8");
        world.check_promises().await;
        storm.check_counters().await;
        let calls = world.calls();
        for (id, _, case) in storm.started.iter().filter(|(id, ..)| !storm.disturbed.contains(id)) {
            let Some((_, expected)) = case.map(|case| &cases[case]) else { continue };
            assert_eq!(ending(&world.ending(*id).await), expected.ending, "{id}");
            if expected.children.is_empty() {
                let own = calls.iter().filter(|call| call.idempotency_key.starts_with(&id.to_string()));
                assert_eq!(sent(&own.cloned().collect::<Vec<_>>()), expected.calls, "{id}");
            }
        }
        world.broker.messages(Topic::Steps)
    })
}

#[test]
fn every_promise_holds_in_a_storm_of_faults() {
    for seed in seeds(8) {
        storm(seed);
    }
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in seeds(2) {
        assert!(storm(seed) == storm(seed));
    }
}
