//! An execution's history as a tree: steps inside the branches, cases and passes that their paths name.

mod drawing;
#[cfg(test)]
mod tests;

use super::history::{Attempt, micros};
use super::summary::{describe_wait, waits};
use crate::client::output::text;
use serde_json::Value;
use std::collections::BTreeMap;

pub struct Tree {
    started_us: i64,
    root: Node,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// Its place in its list.
    Step(u64),
    Pass(u64),
    /// A named list, such as a branch or `catch`.
    List(String),
    Undo,
}

#[derive(Default)]
struct Node {
    id: Option<String>,
    attempts: Vec<Attempt>,
    wait: Option<String>,
    children: BTreeMap<Key, Node>,
    /// These cover what is below too.
    started_us: Option<i64>,
    ended_us: Option<i64>,
    runs: bool,
    has_trouble: bool,
}

impl Tree {
    pub fn of(execution: &Value) -> Self {
        let mut root = Node::default();
        for wait in waits(execution) {
            root.descend(wait, keys(wait), |_, _| {}).wait = Some(format!("waits for {}", describe_wait(wait)));
        }
        Self { started_us: micros(&execution["started_at"]).unwrap_or_default(), root }
    }

    pub fn add(&mut self, item: &Value) {
        let attempt = Attempt::of(item);
        let keys = keys(item);
        // An undo runs long after its step, and the steps around that, have ended.
        let timed_from = keys.iter().position(|key| *key == Key::Undo).map_or(0, |place| place + 1);
        let node = self.root.descend(item, keys, |depth, node| {
            node.has_trouble |= !attempt.went_well();
            if depth >= timed_from {
                node.started_us = Some(node.started_us.unwrap_or(i64::MAX).min(attempt.started_us));
                node.ended_us = node.ended_us.max(attempt.ended_us);
                node.runs |= attempt.ended_us.is_none();
            }
        });
        node.attempts.push(attempt);
    }
}

/// The way to an item: `steps[1].for_each.steps[0].parallel.tell[2]` in pass 4 is step 1, pass 4, step 0, `tell`, step 2.
fn keys(item: &Value) -> Vec<Key> {
    let mut passes = item["pass"].as_array().into_iter().flatten().filter_map(Value::as_u64);
    let mut keys = Vec::new();
    for (list, place) in text(&item["path"]).split_terminator(']').filter_map(|part| part.rsplit_once('[')) {
        let (list, place) = (list.trim_start_matches('.'), place.parse().unwrap_or_default());
        match list.split_once('.') {
            Some(("for_each" | "while", _)) => keys.extend(passes.next().map(Key::Pass)),
            Some((_, branch)) => keys.push(Key::List(branch.to_owned())),
            None if list == "switch" => {
                keys.push(Key::List(format!("case {place}")));
                continue;
            }
            None if matches!(list, "steps" | "graph" | "try") => {}
            None if list == "undo" => keys.push(Key::Undo),
            None => keys.push(Key::List(list.to_owned())),
        }
        keys.push(Key::Step(place));
    }
    keys
}

impl Node {
    /// Finds or makes the node of a history item or a wait, and visits each node on the way, with its depth.
    fn descend(&mut self, item: &Value, keys: Vec<Key>, mut visit: impl FnMut(usize, &mut Node)) -> &mut Node {
        visit(0, self);
        let node = (1..).zip(keys).fold(self, |node, (depth, key)| {
            let child = node.children.entry(key).or_default();
            visit(depth, child);
            child
        });
        if item["step"] != item["path"] {
            node.id = Some(text(&item["step"]));
        }
        node
    }

    /// Without the items that a group's end, a `retry` and a `timeout` have under the same path.
    fn own_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| !matches!(attempt.kind.as_str(), "end" | "retry" | "timeout"))
    }

    /// The item that says best what became of the step.
    fn verdict(&self) -> Option<&Attempt> {
        match &self.attempts[..] {
            // A time-out fails first, and then cancels its step.
            [.., timed_out, last] if timed_out.is_timeout() && last.status == "CANCELLED" => Some(timed_out),
            [.., last] if !last.opens_group() => Some(last),
            _ => {
                let inside = self.children.iter().filter(|(key, _)| **key != Key::Undo).map(|(_, child)| child);
                let last_inside = inside.max_by_key(|child| child.ended_us).and_then(Node::verdict);
                last_inside.filter(|inner| !inner.went_well()).or(self.attempts.last())
            }
        }
    }
}
