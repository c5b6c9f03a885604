//! One execution of one rule, run straight through and then again with a crash at every point.

use crate::{Answer, Received, Setup, Weather, World};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;
use stepmill_core::{ErrorKind, ExecutionId, State, Summary};
use stepmill_ports::Topic;
use stepmill_rule::Value;

type Input = Rc<dyn Fn(&World, ExecutionId)>;

#[derive(Clone, Default)]
pub struct Story {
    rule: String,
    event: Option<String>,
    scripts: Vec<(String, Vec<Answer>)>,
    other_rules: Vec<(String, String)>,
    inputs: Vec<(Duration, Input)>,
}

#[derive(Debug)]
pub struct Ending {
    pub summary: Summary,
    /// The executions that it or the story's inputs started, oldest first.
    pub others: Vec<Summary>,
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

    /// The state, and the calls as `minute:body`.
    pub fn course(&self) -> String {
        let calls = self
            .calls
            .iter()
            .zip(self.sent())
            .map(|(call, body)| format!(" {}:{}", call.at.as_secs() / 60, body.replace(['"', '\\'], "")));
        calls.fold(self.summary.state.as_str().into(), |course, call| course + &call)
    }

    /// What a crash must not change. It can leave a refused call in doubt, and then a resume keeps the key.
    fn essence(&self) -> impl PartialEq + std::fmt::Debug {
        let Summary { state, output, failure, reason, resumes, .. } = &self.summary;
        // A child's id comes from the time of its parent's start.
        let failure = failure.as_ref().map(|failure| {
            (&failure.step, failure.kind, (failure.kind != ErrorKind::Child).then_some(&failure.message))
        });
        let places = self
            .calls
            .iter()
            .map(|call| call.idempotency_key.split_once('.').and_then(|(_, key)| key.split('-').next()));
        let calls: BTreeSet<_> = places.zip(self.sent()).collect();
        let mut others: Vec<_> = self.others.iter().map(|other| (&other.key, other.state)).collect();
        others.sort();
        (state, output, failure, reason, resumes, calls, others)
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

    pub fn beside(mut self, rule: &str, source: &str) -> Self {
        self.other_rules.push((rule.into(), source.into()));
        self
    }

    /// Something that happens this many minutes after the trigger. Give them in order.
    pub fn at(mut self, minute: u64, input: impl Fn(&World, ExecutionId) + 'static) -> Self {
        self.inputs.push((Duration::from_secs(minute * 60), Rc::new(input)));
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

    /// One ending for a crash after each record and, with no steps ahead, after each row.
    pub fn crashed(&self, steps_ahead: u32) -> Vec<(String, Ending)> {
        let mut setup = Setup { shards: if self.other_rules.is_empty() { 1 } else { 2 }, ..Setup::default() };
        setup.settings.steps_ahead = steps_ahead;
        setup.shares_definitions = true;
        // Slow requests let checkpoints fall between the steps.
        let slow = |world: &World| world.set_weather(Weather { slow: 0.3, ..Weather::default() });
        let whole = self.tell(setup, slow);
        // Which rows a checkpoint writes does not depend on how far the steps run ahead.
        let rows = if steps_ahead == 0 { whole.rows } else { 0 };
        let crashes =
            (1..=whole.records).map(|count| ("records", count)).chain((1..=rows).map(|count| ("rows", count)));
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
            for (rule, source) in &self.other_rules {
                world.put_rule(rule, source).await;
            }
            for (url, answers) in &self.scripts {
                world.script(url, answers);
            }
            let id = world.trigger("story", Some("1"), self.event.as_deref().unwrap_or("{}"));
            let began = tokio::time::Instant::now();
            for (after, input) in &self.inputs {
                if !after.is_zero() {
                    tokio::time::sleep_until(began + *after).await;
                }
                input(world, id);
            }
            let mut others = world.check_promises().await;
            others.retain(|other| other.id != id);
            let summary = world.ending(id).await;
            let line = |(name, entry): (String, stepmill_core::history::Entry)| {
                let seconds = (entry.started_us + entry.duration_us - summary.started_us + 500_000) / 1_000_000;
                let pass = if entry.pass.is_empty() { String::new() } else { format!("{:?}", entry.pass) };
                let attempt = if entry.attempt > 1 { format!(" attempt {}", entry.attempt) } else { String::new() };
                format!("{:02}:{:02} {name}{pass}{attempt} {:?}", seconds / 60, seconds % 60, entry.status)
                    .to_lowercase()
            };
            let history = world.history(id).await.into_iter().map(line).collect();
            let (records, rows) = (world.broker.messages(Topic::Steps).len(), *world.database.writes.lock());
            Ending { calls: world.calls(), summary, others, history, records, rows }
        })
    }
}
