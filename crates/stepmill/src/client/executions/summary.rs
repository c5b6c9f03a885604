//! An execution's fields, in words.

use crate::client::output::text;
use serde_json::Value;

pub fn describe(execution: &Value) -> String {
    let fields = [
        ("execution", "id"),
        ("rule", "rule"),
        ("version", "version"),
        ("object", "object"),
        ("parent", "parent"),
        ("state", "state"),
        ("reason", "reason"),
        ("resumes", "resumes"),
        ("started", "started_at"),
        ("ended", "ended_at"),
    ];
    let known = fields.into_iter().filter(|(_, field)| !execution[field].is_null() && execution[field] != 0);
    let mut lines = Vec::from_iter(known.map(|(label, field)| (label, text(&execution[field]))));
    lines.extend(waits(execution).iter().map(|wait| ("waiting", format!("{}: {}", step(wait), describe_wait(wait)))));
    if let error @ Value::Object(_) = &execution["error"] {
        lines.push(("error", format!("{}: {}", text(&error["step"]), describe_error(error))));
    }
    if !execution["output"].is_null() {
        lines.push(("output", format!("{:#}", execution["output"]).replace('\n', &format!("\n{:11}", ""))));
    }
    lines.into_iter().map(|(label, value)| format!("{label:11}{value}\n")).collect()
}

pub fn waits(execution: &Value) -> &[Value] {
    execution["waiting"].as_array().map_or(&[], Vec::as_slice)
}

/// Such as `signal approved until 2027-03-01T09:00:00.000000Z`.
pub fn describe_wait(wait: &Value) -> String {
    let parts = [("", "for"), (" ", "signal"), (" ", "child"), (" until ", "until")];
    let known = parts.into_iter().filter(|(_, field)| !wait[field].is_null());
    known.map(|(before, field)| format!("{before}{}", text(&wait[field]))).collect()
}

/// With its place in the loops around it, if any: `send [0,2]`.
pub fn step(item: &Value) -> String {
    let pass = item["pass"].as_array().filter(|pass| !pass.is_empty()).map(|_| format!(" {}", item["pass"]));
    text(&item["step"]) + &pass.unwrap_or_default()
}

pub fn describe_error(error: &Value) -> String {
    format!("{} ({})", text(&error["message"]), text(&error["kind"]))
}
