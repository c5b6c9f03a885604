//! Reads an execution's history, and puts its items into words.

use super::summary::{describe_error, step};
use crate::client::api::{Api, PAGE_ITEMS};
use crate::client::output::{brief, items, table, text};
use chrono::DateTime;
use reqwest::Method;
use serde_json::Value;
use std::time::Duration;

const OUTPUT_WIDTH: usize = 50;

/// Remembers how far it has read.
pub struct History<'a> {
    api: &'a Api,
    id: &'a str,
    /// Of the last page, which may still grow.
    cursor: Option<String>,
    /// The items of that page that had ended.
    seen: usize,
}

impl<'a> History<'a> {
    pub fn of(api: &'a Api, id: &'a str) -> Self {
        Self { api, id, cursor: None, seen: 0 }
    }

    /// Gives the items that have ended since the last call, and then those that run.
    pub async fn read_on(&mut self, mut take: impl FnMut(&Value)) -> anyhow::Result<()> {
        loop {
            let request = self.api.request(Method::GET, &["executions", self.id, "history"]);
            let page =
                self.api.send(request.query(&[("cursor", &self.cursor)]).query(&[("limit", PAGE_ITEMS)])).await?;
            items(&page).iter().skip(self.seen).for_each(&mut take);
            let Some(next) = page["next"].as_str() else {
                self.seen = items(&page).iter().filter(|item| item["status"] != "RUNNING").count();
                return Ok(());
            };
            (self.cursor, self.seen) = (Some(next.to_owned()), 0);
        }
    }
}

/// What the tree and the live view show of an item.
pub struct Attempt {
    pub number: u64,
    pub status: String,
    /// The action's name, or else the step's type.
    pub kind: String,
    pub started_us: i64,
    pub ended_us: Option<i64>,
    /// The error, or else the start of the output.
    pub result: String,
}

impl Attempt {
    pub fn of(item: &Value) -> Self {
        Self {
            number: item["attempt"].as_u64().unwrap_or(1),
            status: text(&item["status"]),
            kind: text(if item["action"].is_null() { &item["type"] } else { &item["action"] }),
            started_us: micros(&item["started_at"]).unwrap_or_default(),
            ended_us: micros(&item["ended_at"]),
            result: match (&item["error"], &item["output"]) {
                (Value::Null, Value::Null) if item["status"] == "COMPLETED" => String::new(),
                (Value::Null, Value::Null) => text(&item["status"]).to_lowercase(),
                // Its headers would fill the line.
                (Value::Null, output) if !item["action"].is_null() && output.get("headers").is_some() => {
                    format!("{} {}", text(&output["status"]), brief(&output["body"], OUTPUT_WIDTH))
                }
                (Value::Null, output) => brief(output, OUTPUT_WIDTH),
                (error, _) => describe_error(error),
            },
        }
    }

    pub fn mark(&self) -> char {
        match self.status.as_str() {
            "COMPLETED" => '✓',
            "FAILED" => '✗',
            "SKIPPED" => '-',
            "RUNNING" => '…',
            _ => '⊘',
        }
    }

    /// Such an item is written as the group is entered, and says nothing of how it went.
    pub fn opens_group(&self) -> bool {
        matches!(self.kind.as_str(), "steps" | "switch") && self.status == "COMPLETED"
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self.kind.as_str(), "timeout" | "retry") && self.status == "FAILED"
    }

    pub fn went_well(&self) -> bool {
        matches!(self.status.as_str(), "COMPLETED" | "SKIPPED")
    }
}

pub fn micros(time: &Value) -> Option<i64> {
    Some(DateTime::parse_from_rfc3339(time.as_str()?).ok()?.timestamp_micros())
}

/// No finer than a reader cares about: `0.4ms`, `1.25s`, `3days 2h`.
pub fn span(us: i64) -> String {
    match us.max(0) {
        us @ ..1_000_000 => format!("{:.1}ms", us as f64 / 1e3),
        us @ ..60_000_000 => format!("{:.2}s", us as f64 / 1e6),
        us => {
            let exact = humantime::format_duration(Duration::from_secs(us as u64 / 1_000_000)).to_string();
            Vec::from_iter(exact.split(' ').take(2)).join(" ")
        }
    }
}

pub fn describe(page: &Value) -> String {
    let mut page = page.clone();
    for item in page["items"].as_array_mut().into_iter().flatten() {
        item["step"] = step(item).into();
        item["result"] =
            if item["error"].is_null() { item["output"].take() } else { describe_error(&item["error"]).into() };
    }
    table(&page, &["started_at", "step", "type", "attempt", "status", "result"])
}
