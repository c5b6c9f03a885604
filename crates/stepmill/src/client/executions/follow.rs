//! Prints an execution's steps to standard error as they end.

use super::history::{Attempt, History, micros, span};
use super::summary::{describe_wait, step, waits};
use super::{get_within, has_ended};
use crate::client::api::Api;
use serde_json::Value;
use std::collections::HashSet;

/// Rows are written a few times a second. An execution that shows nothing new is asked about less and less often.
const QUICKEST_MS: u64 = 200;
const SLOWEST_MS: u64 = 2000;

/// A busy loop ends more steps between two looks than anyone reads.
const LINES_A_LOOK: usize = 20;

/// Gives the ended execution.
pub async fn follow(api: &Api, id: &str) -> anyhow::Result<Value> {
    eprintln!("following {id}");
    let (mut history, mut told_waits, mut pause_ms) = (History::of(api, id), HashSet::new(), QUICKEST_MS);
    loop {
        let execution = get_within(api, id, &format!("{pause_ms}ms")).await?;
        let mut look = Look { started_us: micros(&execution["started_at"]), ..Look::default() };
        history.read_on(|item| look.add(item)).await?;
        look.fold();
        // The history is the later of the two answers, so a wait whose step no longer runs there is over.
        let current = waits(&execution).iter().filter(|wait| look.running.contains(&step(wait)));
        let current =
            Vec::from_iter(current.map(|wait| format!("… {}: waits for {}", step(wait), describe_wait(wait))));
        let news = current.iter().filter(|line| !told_waits.contains(*line)).take(LINES_A_LOOK);
        look.lines.extend(news.map(|line| format!("{:>10}  {line}", "")));
        told_waits = HashSet::from_iter(current);
        for line in &look.lines {
            eprintln!("{}", line.trim_end());
        }
        if has_ended(&execution) {
            eprintln!();
            return Ok(execution);
        }
        pause_ms = if look.lines.is_empty() { SLOWEST_MS.min(pause_ms * 3 / 2) } else { QUICKEST_MS };
    }
}

/// What one reading of the history has to tell.
#[derive(Default)]
struct Look {
    started_us: Option<i64>,
    lines: Vec<String>,
    folded: usize,
    running: HashSet<String>,
}

impl Look {
    fn add(&mut self, item: &Value) {
        let attempt = Attempt::of(item);
        let Some(ended_us) = attempt.ended_us else {
            self.running.insert(step(item));
            return;
        };
        let room = if attempt.went_well() { LINES_A_LOOK } else { 2 * LINES_A_LOOK };
        if self.lines.len() >= room && item["pass"][0].is_number() {
            self.folded += 1;
            return;
        }
        self.fold();
        let at = format!("+{}", span(ended_us - *self.started_us.get_or_insert(attempt.started_us)));
        let number = if attempt.number > 1 { format!(", attempt {}", attempt.number) } else { String::new() };
        let (mark, took) = (attempt.mark(), span(ended_us - attempt.started_us));
        self.lines.push(format!(
            "{at:>10}  {mark} {} ({}{number}, {took})  {}",
            step(item),
            attempt.kind,
            attempt.result
        ));
    }

    fn fold(&mut self) {
        if self.folded > 0 {
            self.lines.push(format!("{:>10}  ⋮ {} more steps in loops", "", std::mem::take(&mut self.folded)));
        }
    }
}
