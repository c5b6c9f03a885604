//! The promises, checked once every fault has stopped.

use crate::world::TENANT;
use crate::{Received, World};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use stepmill_core::{ExecutionId, RuleKey, State, StepStatus, Summary};
use stepmill_ports::{Clock, Table, Topic};
use stepmill_rule::{Link, Rule, Step, StepKind};
use stepmill_tables::listings::{self, Filter};
use stepmill_wire::{Outcome, Trigger};

/// Long enough for whatever is in the log to be obeyed and written.
const QUIET: Duration = Duration::from_secs(60);

impl World {
    /// Waits for every acknowledged trigger and every child to end, and panics if a promise was broken on the way.
    /// Gives the endings, oldest first.
    pub async fn check_promises(&self) -> Vec<Summary> {
        let mut endings = self.settled_endings().await;
        self.check_outcomes(&endings);
        let mut calls: BTreeMap<String, Vec<Received>> = BTreeMap::new();
        for call in self.calls() {
            calls.entry(call.idempotency_key.split('.').next().unwrap_or_default().into()).or_default().push(call);
        }
        for ending in &endings {
            let version = self.rule_of(&self.read(ending.id).await.expect("it has just been read")).await;
            self.check_steps_are_recorded_once(ending, &version.rule).await;
            check_calls(&calls.remove(&ending.id.to_string()).unwrap_or_default(), ending, &version.rule);
        }
        assert_eq!(calls, BTreeMap::new(), "no execution made these calls");
        let joins = self.database.rows(Table::Joins, self.network.now_us());
        assert!(joins.iter().all(|(_, expires)| *expires), "a join is still open");
        endings.sort_by_key(|ending| (ending.started_us, ending.id));
        for state in [None, Some(State::Processing), Some(State::Failed), Some(State::Killed)] {
            let listed = endings.iter().rev().filter(|ending| state.is_none_or(|state| ending.state == state));
            assert_eq!(
                self.list(state).await,
                listed.map(|ending| ending.id).collect::<Vec<_>>(),
                "listed as {state:?}"
            );
        }
        endings
    }

    /// An ending is not the last word while a resume or a child's start is on its way.
    async fn settled_endings(&self) -> Vec<Summary> {
        let mut earlier = None;
        loop {
            let mut ids = self.acknowledged.lock().clone();
            ids.extend(self.children().await);
            let mut endings = Vec::new();
            for id in ids {
                endings.push(self.ending(id).await);
            }
            if earlier.as_ref() == Some(&endings) {
                return endings;
            }
            earlier = Some(endings);
            tokio::time::sleep(QUIET).await;
        }
    }

    /// All whose start was sent, unless their rule has to refuse them.
    async fn children(&self) -> Vec<ExecutionId> {
        let mut children = Vec::new();
        let is_start = |trigger: &Trigger| trigger.depth > 0 && trigger.signal.is_none();
        for trigger in self.messages::<Trigger>(Topic::Triggers).into_iter().filter(is_start) {
            let key = RuleKey::new(TENANT, &trigger.rule);
            let event = stepmill_rule::Value::from_json(&trigger.payload).expect("an engine writes JSON");
            let version = self.definitions.current_rule(&key).await.expect("the store is up");
            if version.is_some_and(|version| version.rule.input.iter().all(|input| input.check(&event).is_ok())) {
                children.push(ExecutionId::for_event(&key, &trigger.id));
            }
        }
        children
    }

    /// Each ending is announced, those that a resume took back too, and a repeat says the same.
    fn check_outcomes(&self, endings: &[Summary]) {
        let mut announced = BTreeMap::new();
        for outcome in self.messages::<Outcome>(Topic::Outcomes) {
            let earlier = announced.insert((outcome.execution.clone(), outcome.resumes as u32), outcome.clone());
            assert!(earlier.as_ref().is_none_or(|earlier| *earlier == outcome), "{earlier:?} became {outcome:?}");
        }
        for ending in endings {
            let mut take = |resumes| announced.remove(&(ending.id.to_string(), resumes));
            assert_eq!(take(ending.resumes), Some(ending.clone().into()), "the outcome differs from the row");
            assert!(
                (0..ending.resumes).all(|resumes| take(resumes).is_some()),
                "an outcome of {} is missing",
                ending.id
            );
        }
        assert_eq!(announced, BTreeMap::new(), "no execution ended like this");
    }

    async fn check_steps_are_recorded_once(&self, ending: &Summary, rule: &Rule) {
        let mut counts = BTreeMap::new();
        for (name, entry) in self.history(ending.id).await {
            let step = &rule.steps[entry.step as usize];
            let (attempt, is_done) = match entry.status {
                StepStatus::Interrupted => continue,
                StepStatus::Completed | StepStatus::Skipped => (0, true),
                _ => (entry.attempt, false),
            };
            let count = counts.entry((entry.step, entry.pass.clone(), attempt)).or_insert(0);
            *count += 1;
            let is_repeated = !is_done || runs_again_after_a_resume(rule, step);
            let most = attempts_around(rule, step) * if is_repeated { ending.resumes + 1 } else { 1 };
            assert!(*count <= most, "{name} {:?} of {} is recorded {count} times", entry.pass, ending.id);
        }
    }

    /// Newest first, read in small pages.
    pub async fn list(&self, state: Option<State>) -> Vec<ExecutionId> {
        let filter = Filter {
            tenant: TENANT,
            rule: None,
            object: None,
            states: state.as_ref().map_or(&State::ALL[..], std::slice::from_ref),
        };
        let (mut summaries, mut cursor) = (Vec::new(), None);
        loop {
            let (limit, now_us) = (3 + summaries.len(), self.network.now_us());
            let page = listings::list(&*self.store, self.setup.shards, filter, cursor, limit, now_us).await;
            let page = page.expect("the listing is readable");
            summaries.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                assert!(
                    summaries.is_sorted_by(|a, b| (a.started_us, a.id) > (b.started_us, b.id)),
                    "it is out of order"
                );
                return summaries.into_iter().map(|summary| summary.id).collect();
            }
        }
    }
}

/// A URL with `once` in it stands for a step that has `once: true`.
fn check_calls(calls: &[Received], ending: &Summary, rule: &Rule) {
    let mut by_key: BTreeMap<&str, Vec<&Received>> = BTreeMap::new();
    for call in calls {
        by_key.entry(&call.idempotency_key).or_default().push(call);
    }
    for (key, calls) in by_key {
        let step: usize =
            key.split(['.', '-']).nth(1).and_then(|step| step.parse().ok()).expect("a key names its step");
        let runs = (attempts_around(rule, &rule.steps[step]) * (ending.resumes + 1)) as usize;
        let requests: BTreeSet<_> = calls.iter().map(|call| call.input.to_json()).collect();
        assert!(requests.len() <= runs, "the key {key} came with {requests:#?}");
        assert!(calls.len() <= runs || !calls[0].url.contains("once"), "a `once` call was repeated: {calls:?}");
    }
}

/// How often the `retry` of the rule, of the steps around this one, and its own may start it anew.
fn attempts_around(rule: &Rule, step: &Step) -> u32 {
    let attempts = rule.steps.iter().filter_map(|around| match around.kind {
        StepKind::Supervised { first: Link::Step(first), retry: Some(retry), .. } => {
            let path = &rule.steps[first as usize].path;
            // A time-out is recorded under the step's name, and the step inside it has the path.
            let is_inside = around.path == "steps" || path_of(rule, step).starts_with(path.as_str());
            is_inside.then_some(retry.attempts)
        }
        _ => None,
    });
    attempts.product()
}

fn path_of<'a>(rule: &'a Rule, step: &'a Step) -> &'a str {
    match step.kind {
        StepKind::Supervised { first: Link::Step(first), .. } if step.path != "steps" => {
            &rule.steps[first as usize].path
        }
        _ => &step.path,
    }
}

/// Although it had completed. A `break` or a `stop` completes, and so do the steps that it leaves.
fn runs_again_after_a_resume(rule: &Rule, step: &Step) -> bool {
    use StepKind::{Action, Call, Set, Signal, Sleep, State, Wait};
    let has_effect = matches!(step.kind, Set(_) | Action(_) | Call(_) | Signal(_) | Sleep(_) | State(_) | Wait(_));
    // A `call` that a forced kill leaves in doubt is undone once for each of its children.
    let is_cleanup = [".finally", ".undo"].iter().any(|part| path_of(rule, step).contains(part));
    !has_effect || is_cleanup || attempts_around(rule, step) > 1
}
