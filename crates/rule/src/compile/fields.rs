//! Reads the fixed parts of a rule: keys, and values that hold no expression.

use super::Compiler;
use crate::Value;
use crate::problem::{Complaint, did_you_mean, excerpt};
use crate::template::OPENER;
use crate::yaml::{Content, Entry, Node};
use std::num::NonZeroU32;
use std::time::Duration;

/// The keys of one kind of map.
pub(super) struct Keys {
    /// For messages: "a step".
    pub owner: &'static str,
    pub known: &'static [&'static str],
    /// Reserved words, which get a clearer refusal than a slip does.
    pub unsupported: &'static [&'static str],
}

impl Keys {
    /// If not, a stray key has been reported, and is the likely reason for one that is missing.
    pub fn allows(&self, entries: &[Entry]) -> bool {
        entries.iter().all(|entry| self.known.contains(&entry.key.as_str()))
    }
}

impl Compiler {
    pub(super) fn expected<T>(&mut self, node: &Node, wanted: &str) -> Option<T> {
        let (found, help) = match &node.content {
            Content::Refused => return None,
            Content::List(_) => ("a list", None),
            Content::Map(_) => ("a map", None),
            Content::Scalar(Value::Null) => ("nothing", (wanted == "a list").then_some("an empty list is `[]`")),
            Content::Scalar(Value::Text(text)) => {
                ("text", text.contains(OPENER).then_some("an expression cannot stand here"))
            }
            Content::Scalar(value) => (value.type_name(), (wanted == "text").then_some("put it in quotes")),
        };
        let message = format!("expected {wanted}, found {found}");
        self.refuse(node.at, Complaint { message, help: help.map(str::to_owned) })
    }

    pub(super) fn list<'n>(&mut self, node: &'n Node) -> Option<&'n [Node]> {
        if let Content::List(items) = &node.content { Some(items) } else { self.expected(node, "a list") }
    }

    pub(super) fn entries<'n>(&mut self, node: &'n Node) -> Option<&'n [Entry]> {
        if let Content::Map(entries) = &node.content { Some(entries) } else { self.expected(node, "a map") }
    }

    /// Gives `None` only if the node is not a map.
    pub(super) fn check_keys<'n>(&mut self, node: &'n Node, keys: &Keys) -> Option<&'n [Entry]> {
        let Content::Map(entries) = &node.content else {
            return self.expected(node, &format!("a map for {}", keys.owner));
        };
        for Entry { key, at, .. } in entries.iter().filter(|entry| !keys.known.contains(&entry.key.as_str())) {
            let complaint = if keys.unsupported.contains(&key.as_str()) {
                Complaint::new(format!("`{key}` is not supported in {}", keys.owner))
            } else {
                let help = did_you_mean(key, keys.known.iter().copied());
                Complaint::new(format!("unknown key `{}` in {}", excerpt(key), keys.owner))
                    .help(help.unwrap_or_else(|| format!("the keys are {}", keys.known.join(", "))))
            };
            self.report(*at, complaint);
        }
        Some(entries)
    }

    pub(super) fn required<'n>(&mut self, map: &'n Node, key: &str, keys: &Keys) -> Option<&'n Node> {
        map.get(key).or_else(|| self.refuse(map.at, Complaint::new(format!("{} needs `{key}`", keys.owner))))
    }

    pub(super) fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        node.as_scalar().and_then(Value::as_str).or_else(|| self.expected(node, "text"))
    }

    pub(super) fn boolean(&mut self, node: &Node) -> Option<bool> {
        node.as_scalar().and_then(Value::as_bool).or_else(|| self.expected(node, "true or false"))
    }

    pub(super) fn count(&mut self, node: &Node) -> Option<NonZeroU32> {
        let Some(number) = node.as_scalar().and_then(Value::as_i64) else {
            return self.expected(node, "a whole number");
        };
        u32::try_from(number).ok().and_then(NonZeroU32::new).or_else(|| {
            self.refuse(node.at, Complaint::new(format!("expected a number from 1 to {}, found {number}", u32::MAX)))
        })
    }

    pub(super) fn duration(&mut self, node: &Node) -> Option<Duration> {
        match node.as_scalar() {
            Some(Value::Text(text)) if text.starts_with('-') => {
                self.refuse(node.at, Complaint::new("the duration cannot be negative"))
            }
            Some(value @ Value::Text(text)) if !text.contains(OPENER) => {
                value.to_duration().map_err(|message| self.report(node.at, Complaint::new(message))).ok()
            }
            _ => self.expected(node, "a duration such as 30s, 10m or 2d"),
        }
    }
}
