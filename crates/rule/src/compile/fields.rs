//! Reads the fixed parts of a rule: keys, and values that hold no expression.

use super::Compiler;
use crate::Value;
use crate::grammar::{Keys, NEEDS, NODE};
use crate::problem::{Complaint, closest, excerpt, suggest};
use crate::template::OPENER;
use crate::yaml::{Content, Entry, Node};
use std::num::NonZeroU32;
use std::time::Duration;

impl Keys {
    /// If so, that has been reported, and is the likely reason for a key that is missing.
    pub(super) fn has_stray_key(&self, map: &Node) -> bool {
        matches!(&map.content, Content::Map(entries) if entries.iter().any(|entry| !self.has(&entry.key)))
    }

    fn objection(&self, stray: &str) -> Complaint {
        if self.unsupported.contains(&stray) {
            Complaint::new(format!("`{stray}` is not supported in {}", self.owner)).help("remove it")
        } else if self.owner == NODE.owner && NEEDS.iter().any(|key| key.name == stray) {
            Complaint::new(format!("`{stray}` works only on a step that stands directly in a `graph`"))
                .help("put the steps in a `graph`, or remove it: other steps run in their order")
        } else {
            Complaint::new(format!("unknown key `{}` in {}", excerpt(stray), self.owner)).help(suggest(
                stray,
                "keys",
                self.names(),
            ))
        }
    }
}

impl Compiler {
    pub fn expected<T>(&mut self, node: &Node, wanted: &str) -> Option<T> {
        self.references.excuse(node);
        let (found, help) = match &node.content {
            Content::Refused => return None,
            Content::List(_) => ("a list", wanted.starts_with("a map").then_some("write `key: value`, with no `-`")),
            Content::Map(_) if wanted == "a list" => ("a map", Some("start each item with `- `")),
            Content::Map(_) => ("a map", Some("if it is text with `: ` in it, put it in quotes")),
            Content::Scalar(Value::Int(_)) if wanted.starts_with("a duration") => ("a number", Some("add a unit")),
            Content::Scalar(Value::Null) if wanted == "a list" => ("nothing", Some("an empty list is `[]`")),
            Content::Scalar(Value::Null) => ("nothing", Some("give it a value, or remove the key")),
            Content::Scalar(Value::Text(text)) => {
                ("text", text.contains(OPENER).then_some("an expression cannot stand here"))
            }
            Content::Scalar(value) => (value.type_name(), (wanted == "text").then_some("put it in quotes")),
        };
        let message = format!("expected {wanted}, found {found}");
        self.refuse(node.at, Complaint { message, help: help.map(str::to_owned) })
    }

    pub fn list<'n>(&mut self, node: &'n Node) -> Option<&'n [Node]> {
        if let Content::List(items) = &node.content { Some(items) } else { self.expected(node, "a list") }
    }

    pub fn entries<'n>(&mut self, node: &'n Node) -> Option<&'n [Entry]> {
        if let Content::Map(entries) = &node.content { Some(entries) } else { self.expected(node, "a map") }
    }

    /// Reports the keys that are unknown, missing or out of place. Gives `None` only if the node is not a map.
    pub fn check_keys<'n>(&mut self, node: &'n Node, keys: &Keys) -> Option<&'n [Entry]> {
        let Content::Map(entries) = &node.content else {
            return self.expected(node, &format!("a map for {}", keys.owner));
        };
        let strays: Vec<_> = entries.iter().filter(|entry| !keys.has(&entry.key)).collect();
        for Entry { key, at, value } in &strays {
            self.references.excuse(value);
            self.report(*at, keys.objection(key));
        }
        let is_missing = |name: &str| {
            let stands_for =
                |stray: &str| keys.unsupported.contains(&stray) || closest(stray, keys.names()) == Some(name);
            node.get(name).is_none() && !strays.iter().any(|stray| stands_for(&stray.key))
        };
        for key in keys.iter().filter(|key| key.is_required && is_missing(key.name)) {
            let complaint = Complaint::new(format!("{} needs `{}`", keys.owner, key.name));
            self.report(node.at, complaint.help(format!("add `{}`: {}", key.name, key.about)));
        }
        for (companion, entry) in keys.iter().filter_map(|key| Some((key.companion?, node.entry(key.name)?))) {
            if node.get(companion).is_none() {
                self.references.excuse(&entry.value);
            }
            if is_missing(companion) {
                let complaint = Complaint::new(format!("`{}` needs `{companion}` beside it", entry.key));
                let help = format!("align it with `{companion}`, with no `-` before it, or remove it");
                self.report(entry.at, complaint.help(help));
            }
        }
        Some(entries)
    }

    pub fn check_exclusive(&mut self, map: &Node, keys: &[&str], owner: &str) {
        let mut given: Vec<_> = keys.iter().filter_map(|key| map.entry(key)).collect();
        given.sort_by_key(|entry| entry.at);
        for extra in given.iter().skip(1) {
            let complaint = Complaint::new(format!("{owner} takes only one of {}", keys.join(", ")));
            self.report(extra.at, complaint.help(format!("remove `{}` or `{}`", given[0].key, extra.key)));
        }
    }

    pub fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        node.as_scalar().and_then(Value::as_str).or_else(|| self.expected(node, "text"))
    }

    /// Text that is known when the rule is saved. `what` names it for the message: "a topic's name".
    pub(super) fn fixed_text<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n str> {
        let text = self.text(node)?;
        if text.contains(OPENER) {
            let complaint = Complaint::new(format!("expected {what}, not an expression"));
            return self.refuse(node.at, complaint.help("write it out, with no `${{ }}`"));
        }
        Some(text)
    }

    /// The meaning of one of the `words`, if the map has the key. `meanings` are in the same order.
    pub(super) fn word<T, const N: usize>(
        &mut self,
        map: &Node,
        key: &str,
        words: &[&str; N],
        meanings: [T; N],
    ) -> Option<T> {
        let node = map.get(key)?;
        let given = self.text(node)?;
        words.iter().zip(meanings).find(|(word, _)| **word == given).map(|(_, meaning)| meaning).or_else(|| {
            let help = suggest(given, "choices", words.iter().copied());
            self.refuse(node.at, Complaint::new(format!("`{key}` cannot be `{}`", excerpt(given))).help(help))
        })
    }

    pub fn boolean(&mut self, node: &Node) -> Option<bool> {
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

    /// A duration that is longer than zero, if the map has the key.
    pub(super) fn period(&mut self, map: &Node, key: &str) -> Option<Duration> {
        let node = map.get(key)?;
        match self.duration(node)? {
            Duration::ZERO => {
                let complaint = Complaint::new(format!("`{key}` must be longer than zero"));
                self.refuse(node.at, complaint.help("give a longer one, or leave it out"))
            }
            period => Some(period),
        }
    }

    pub fn duration(&mut self, node: &Node) -> Option<Duration> {
        match node.as_scalar() {
            Some(Value::Text(text)) if text.starts_with('-') => {
                self.refuse(node.at, Complaint::new("the duration cannot be negative").help("remove the `-`"))
            }
            Some(value @ Value::Text(text)) if !text.contains(OPENER) => {
                value.to_duration().map_err(|message| self.report(node.at, Complaint::new(message))).ok()
            }
            _ => self.expected(node, "a duration such as 30s, 10m or 2d"),
        }
    }
}
