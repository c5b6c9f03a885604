//! Rules of every kind of step, nested at random, and what they should do.

mod forks;
mod generator;
mod interpreter;
mod source;
mod storm;
mod tree;

use crate::{Answer, Received, Setup, Weather, World};
use interpreter::{Expected, Sent};
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;
use stepmill_core::{ExecutionId, Summary};
use tokio::time::{Instant, sleep_until};
use tree::{Case, Hour};

const USUAL_CASES: u64 = 100;

/// `STEPMILL_SEEDS=FIRST..END` replaces the usual ones.
pub fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    let chosen = std::env::var("STEPMILL_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("STEPMILL_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    chosen.unwrap_or(0..usual).inspect(|seed| println!("seed {seed}"))
}

fn hours(count: Hour) -> Duration {
    Duration::from_secs(count * 3600)
}

/// Saves the case's rule as `name`, with its children, and sets up the services that they call.
async fn install(world: &World, name: &str, case: &Case) {
    for (name, rule) in source::documents(name, &case.rule) {
        world.put_rule(&name, &rule.to_string()).await;
    }
    world.script("http://refuses", &[super::REFUSED]);
    world.script("http://loses", &[Answer::Lose]);
    for delay in 1..=generator::LONGEST {
        world.script(&format!("http://worker/{delay}"), &[Answer::CallBackAfter(hours(delay))]);
    }
}

/// A repeat of a call after a crash counts once. An engine whose clock is ahead makes it a little early.
fn sent(calls: &[Received]) -> Vec<Sent> {
    let distinct: BTreeSet<_> = (calls.iter())
        .map(|call| {
            ((call.at.as_secs() + 60) / 3600, canonical(call.input.get("json").unwrap()), &call.idempotency_key)
        })
        .collect();
    distinct.into_iter().map(|(hour, body, _)| (hour, body)).collect()
}

fn canonical(value: &stepmill_rule::Value) -> String {
    interpreter::canonical(serde_json::from_str::<Value>(&value.to_json()).unwrap())
}

fn ending(summary: &Summary) -> interpreter::Ending {
    interpreter::Ending {
        state: summary.state.as_str(),
        output: canonical(&summary.output),
        error_kind: summary.failure.as_ref().map(|failure| failure.kind.as_str()),
        has_reason: summary.reason.is_some(),
    }
}

fn give_inputs(world: &World, id: ExecutionId, case: &Case, hour: Hour) {
    for (_, name, data) in case.signals.iter().filter(|(at, ..)| *at == hour) {
        world.signal(id, name, *data, None);
    }
    if case.kill == hour {
        world.kill(id);
    }
}

fn run_with_crashes(seed: u64, case: &Case) -> Expected {
    let mut setup = Setup { seed, patience: hours(100_000), shares_definitions: true, ..Setup::default() };
    setup.settings.steps_ahead = [0, 2, 64][seed as usize % 3];
    World::run(setup, async |world| {
        install(world, "r", case).await;
        world.set_weather(Weather { slow: 0.1, is_deadly: true, ..Weather::default() });
        world.hand_over();
        let (began, id) = (Instant::now(), world.trigger("r", None, "0"));
        for hour in 0..=generator::LAST_INPUT {
            sleep_until(began + hours(hour)).await;
            give_inputs(world, id, case, hour);
        }
        let endings = world.check_promises().await;
        let mut children: Vec<_> = endings.iter().filter(|summary| summary.id != id).map(ending).collect();
        children.sort();
        Expected { ending: ending(&world.ending(id).await), children, calls: sent(&world.calls()) }
    })
}

#[test]
fn a_random_rule_does_on_a_crashing_engine_what_it_does_on_a_plain_interpreter() {
    for seed in seeds(USUAL_CASES) {
        let (case, expected) = generator::case(seed);
        let found = run_with_crashes(seed, &case);
        let documents: Vec<_> =
            source::documents("r", &case.rule).into_iter().map(|(name, rule)| format!("{name}: {rule}")).collect();
        let context = format!("{}\nsignals: {:?}, kill: {}", documents.join("\n"), case.signals, case.kill);
        let difference = found.calls.iter().zip(&expected.calls).find(|(found, expected)| found != expected);
        assert_eq!(difference, None, "the engine's call, and the interpreter's\n{context}");
        assert_eq!(found, expected, "\n{context}");
    }
}

#[test]
fn the_usual_seeds_reach_every_way_of_ending() {
    let endings: Vec<_> = (0..USUAL_CASES).map(|seed| generator::case(seed).1.ending).collect();
    let ways: BTreeSet<_> = endings.iter().map(|ending| ending.error_kind.unwrap_or(ending.state)).collect();
    assert_eq!(
        Vec::from_iter(ways),
        ["COMPLETED", "KILLED", "child", "conflict", "connect", "fail", "http", "timeout"]
    );
}
