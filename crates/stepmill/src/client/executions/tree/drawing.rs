//! Lays the tree out as a table, and folds what is long.

use super::{Key, Node, Tree};
use crate::client::executions::history::{Attempt, span};
use crate::client::output::table;
use serde_json::{Value, json};

/// Of a long run of passes or attempts, so many are shown at each end, and so many that went wrong in between.
const SHOWN_AT_EACH_END: usize = 2;
const TROUBLES_SHOWN: usize = 5;

impl Tree {
    /// Empty if no step has begun.
    pub fn draw(&self) -> String {
        let mut rows = Rows { started_us: self.started_us, rows: Vec::new() };
        if self.root.attempts.is_empty() {
            rows.add_children(&self.root, None);
        } else {
            rows.add_node("rule", &self.root, "", "");
        }
        if rows.rows.is_empty() {
            return String::new();
        }
        table(&json!({ "items": rows.rows }), &["step", "type", "start", "took", "result"])
    }
}

struct Rows {
    started_us: i64,
    rows: Vec<Value>,
}

enum Line<'a> {
    Attempt(usize, &'a Attempt),
    Node(String, &'a Node),
    Folded(usize, &'static str),
}

impl Rows {
    /// `lead` stands before the node's own line, and `indent` before those below it.
    fn add_node(&mut self, label: &str, node: &Node, lead: &str, indent: &str) {
        let typed = node.own_attempts().last().or(node.attempts.last());
        let verdict = typed.and(node.verdict());
        let mark =
            verdict.map(|verdict| format!("{} ", if node.runs { '…' } else { verdict.mark() })).unwrap_or_default();
        let result = node.wait.as_deref().or(verdict.map(|verdict| verdict.result.as_str())).unwrap_or_default();
        let (step, kind) = (node.id.as_deref().unwrap_or(label), typed.map_or("", |attempt| &attempt.kind));
        let ended_us = node.ended_us.filter(|_| !node.runs);
        self.add_row(format!("{lead}{mark}{step}"), kind, node.started_us, ended_us, result);
        self.add_children(node, Some(indent));
    }

    /// The rule's own steps have no indent, and no lines drawn to them.
    fn add_children(&mut self, node: &Node, indent: Option<&str>) {
        let lines = lines_below(node);
        for (place, line) in lines.iter().enumerate() {
            let (lead, indent) = match indent {
                None => (String::new(), String::new()),
                Some(indent) if place + 1 == lines.len() => (format!("{indent}└─ "), format!("{indent}   ")),
                Some(indent) => (format!("{indent}├─ "), format!("{indent}│  ")),
            };
            match line {
                Line::Node(label, child) => self.add_node(label, child, &lead, &indent),
                Line::Attempt(number, attempt) => {
                    let step = format!("{lead}{} attempt {number}", attempt.mark());
                    self.add_row(step, "", Some(attempt.started_us), attempt.ended_us, &attempt.result);
                }
                Line::Folded(count, what) => self.add_row(format!("{lead}⋮ {count} more {what}"), "", None, None, ""),
            }
        }
    }

    fn add_row(&mut self, step: String, kind: &str, started_us: Option<i64>, ended_us: Option<i64>, result: &str) {
        let start = started_us.map(|started_us| format!("+{}", span(started_us - self.started_us))).unwrap_or_default();
        let took =
            started_us.zip(ended_us).map(|(started_us, ended_us)| span(ended_us - started_us)).unwrap_or_default();
        self.rows.push(json!({ "step": step, "type": kind, "start": start, "took": took, "result": result }));
    }
}

/// A step's attempts, if it had several, and then what ran inside it: passes in their order, the rest by their starts.
fn lines_below(node: &Node) -> Vec<Line<'_>> {
    let attempts = Vec::from_iter(node.own_attempts().filter(|attempt| !attempt.opens_group()));
    let attempts = if attempts.len() > 1 { attempts } else { Vec::new() };
    let attempts = (1..).zip(attempts).map(|(number, attempt)| (Line::Attempt(number, attempt), false));
    let mut lines = folded(attempts.collect(), "attempts");
    let (mut passes, mut others) = (Vec::new(), Vec::new());
    for (key, child) in &node.children {
        match key {
            Key::Pass(index) => passes.push((Line::Node(format!("pass {index}"), child), child.has_trouble)),
            Key::Step(place) => others.push((format!("[{place}]"), child)),
            Key::List(name) => others.push((name.clone(), child)),
            Key::Undo => others.push(("undo".to_owned(), child)),
        }
    }
    others.sort_by_key(|(_, child)| child.started_us.unwrap_or(i64::MAX));
    lines.extend(folded(passes, "passes"));
    lines.extend(others.into_iter().map(|(label, child)| Line::Node(label, child)));
    lines
}

/// Each line comes with whether it has trouble to show.
fn folded<'a>(all: Vec<(Line<'a>, bool)>, what: &'static str) -> Vec<Line<'a>> {
    let middle = SHOWN_AT_EACH_END..all.len().saturating_sub(SHOWN_AT_EACH_END);
    let (mut lines, mut hidden, mut troubles) = (Vec::new(), Vec::new(), 0);
    for (place, (line, has_trouble)) in all.into_iter().enumerate() {
        troubles += usize::from(has_trouble && middle.contains(&place));
        if middle.contains(&place) && !(has_trouble && troubles <= TROUBLES_SHOWN) {
            hidden.push(line);
            continue;
        }
        if hidden.len() > 1 {
            hidden = vec![Line::Folded(hidden.len(), what)];
        }
        lines.append(&mut hidden);
        lines.push(line);
    }
    lines
}
