//! One execution of one rule, run straight through and then again with a crash at every point.

use crate::{Answer, Received, Setup, Weather, World};
use std::collections::BTreeSet;
use stepmill_core::{ErrorKind, State, Summary};
use stepmill_ports::Topic;
use stepmill_rule::Value;

#[derive(Clone, Default)]
pub struct Story {
    rule: String,
    event: Option<String>,
    scripts: Vec<(String, Vec<Answer>)>,
}

#[derive(Debug)]
pub struct Ending {
    pub summary: Summary,
    pub calls: Vec<Received>,
    /// Lines such as `00:30 post[1] attempt 2 completed`.
    pub history: Vec<String>,
    /// How many were appended to `steps`, and written to the store.
    pub records: usize,
    pub rows: usize,
}

impl Ending {
    /// As JSON. Panics unless the execution completed.
    pub fn output(&self) -> String {
        assert_eq!(self.summary.state, State::Completed, "{self:#?}");
        self.summary.output.to_json()
    }

    /// The step, the kind and the message. Panics unless the execution failed.
    pub fn failure(&self) -> (&str, ErrorKind, &str) {
        let failure = self.summary.failure.as_ref().unwrap_or_else(|| panic!("it did not fail: {self:#?}"));
        (&failure.step, failure.kind, &failure.message)
    }

    /// The bodies of the calls, as JSON.
    pub fn sent(&self) -> Vec<String> {
        self.calls.iter().map(|call| call.input.get("json").unwrap_or(&Value::Null).to_json()).collect()
    }

    /// What a crash must not change. A failure cuts other branches short wherever they happen to be.
    fn essence(&self) -> impl PartialEq + std::fmt::Debug {
        let Summary { state, output, failure, .. } = &self.summary;
        let calls = self.calls.iter().filter(|_| *state == State::Completed);
        let calls: BTreeSet<_> = calls.map(|call| (&call.idempotency_key, call.input.to_json())).collect();
        (state, output, failure, calls)
    }
}

impl Story {
    pub fn of(rule: &str) -> Self {
        Self { rule: rule.into(), ..Self::default() }
    }

    pub fn on(self, event: impl ToString) -> Self {
        Self { event: Some(event.to_string()), ..self }
    }

    pub fn answering(mut self, url: &str, answers: &[Answer]) -> Self {
        self.scripts.push((url.into(), answers.into()));
        self
    }

    /// Gives the ending without a crash, having checked that every other is the same.
    pub fn through_every_crash(&self) -> Ending {
        let straight = self.straight();
        for steps_ahead in [0, 64] {
            for (crash, ending) in self.crashed(steps_ahead) {
                assert_eq!(ending.essence(), straight.essence(), "with {crash}");
            }
        }
        straight
    }

    pub fn straight(&self) -> Ending {
        self.tell(Setup::default(), |_| {})
    }

    /// One ending for a crash after each record, and after each row.
    pub fn crashed(&self, steps_ahead: u32) -> Vec<(String, Ending)> {
        let mut setup = Setup { shards: 1, ..Setup::default() };
        setup.settings.steps_ahead = steps_ahead;
        // Slow requests let checkpoints fall between the steps.
        let slow = |world: &World| world.set_weather(Weather { slow: 0.3, ..Weather::default() });
        let whole = self.tell(setup, slow);
        let crashes =
            (1..=whole.records).map(|count| ("records", count)).chain((1..=whole.rows).map(|count| ("rows", count)));
        let crash = |(what, count)| {
            let ending = self.tell(setup, |world| {
                slow(world);
                if what == "rows" { world.crash_after_rows(count) } else { world.crash_after_records(count) }
            });
            (format!("a crash after {count} {what}, {steps_ahead} steps ahead"), ending)
        };
        crashes.map(crash).collect()
    }

    pub fn tell(&self, setup: Setup, prepare: impl FnOnce(&World)) -> Ending {
        World::run(setup, async |world| {
            prepare(world);
            world.put_rule("story", &self.rule).await;
            for (url, answers) in &self.scripts {
                world.script(url, answers);
            }
            let id = world.trigger("story", Some("1"), self.event.as_deref().unwrap_or("{}"));
            world.check_promises().await;
            let summary = world.ending(id).await;
            let line = |(name, entry): (String, stepmill_core::history::Entry)| {
                let seconds = (entry.started_us + entry.duration_us - summary.started_us) / 1_000_000;
                let pass = if entry.pass.is_empty() { String::new() } else { format!("{:?}", entry.pass) };
                let attempt = if entry.attempt > 1 { format!(" attempt {}", entry.attempt) } else { String::new() };
                format!("{:02}:{:02} {name}{pass}{attempt} {:?}", seconds / 60, seconds % 60, entry.status)
                    .to_lowercase()
            };
            let history = world.history(id).await.into_iter().map(line).collect();
            let (records, rows) = (world.broker.messages(Topic::Steps).len(), *world.database.writes.lock());
            Ending { calls: world.calls(), summary, history, records, rows }
        })
    }
}
