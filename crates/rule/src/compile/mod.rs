//! From a rule's source to linked steps.
//!
//! Each part reports its problems and carries on, so that an author sees them all at once. A part that gives `None`
//! has reported one, and a rule with any problem is never handed out.

mod action;
mod fields;
mod link;
mod steps;
#[cfg(test)]
mod tests;
mod triggers;
mod values;

use crate::limits::{NAME_BYTES, RULE_BYTES};
use crate::problem::{Complaint, Position, excerpt};
use crate::yaml::{self, Node};
use crate::{Name, Problem, Problems, Rule, is_valid_name, normalise};
use fields::Keys;
use indexmap::IndexSet;
use std::collections::HashMap;

const MOST_PROBLEMS: usize = 100;

const RULE_KEYS: Keys = Keys {
    owner: "a rule",
    known: &["id", "description", "enabled", "object", "vars", "triggers", "steps", "output"],
    unsupported: &["input", "timeout", "debounce", "throttle", "concurrency", "connector", "connection", "source"],
};

/// Compiles one YAML or JSON document. If `id` is given, the document's own must equal it or be left out.
pub fn compile(source: &str, id: Option<&str>) -> Result<Rule, Problems> {
    let mut compiler = Compiler::default();
    let rule = compiler.document(source, id);
    let mut problems = compiler.problems;
    if let Some(rule) = rule.filter(|_| problems.is_empty()) {
        return Ok(rule);
    }
    // An alias repeats its anchor's problems.
    problems.sort();
    problems.dedup();
    if let Some(next) = problems.get(MOST_PROBLEMS) {
        let message = format!("{} more problems from here on", problems.len() - MOST_PROBLEMS);
        problems[MOST_PROBLEMS] = Problem { message, help: None, ..*next };
        problems.truncate(MOST_PROBLEMS + 1);
    }
    Err(Problems(problems))
}

#[derive(Default)]
struct Compiler {
    problems: Vec<Problem>,
    /// The variables that an expression may read at this point.
    visible: Vec<Name>,
    step_ids: HashMap<Name, Position>,
    /// The names in `vars` so far, in the order of their first writes.
    written: IndexSet<Name>,
    /// How many of those were written outside the innermost concurrent loop.
    written_outside: usize,
    /// Lists of steps around this point.
    nesting: usize,
}

impl Compiler {
    fn refuse<T>(&mut self, at: Position, complaint: Complaint) -> Option<T> {
        self.report(at, complaint);
        None
    }

    fn report(&mut self, at: Position, complaint: Complaint) {
        self.problems.push(complaint.at(at));
    }

    /// Runs `compile` with further variables in sight.
    fn seeing<T>(&mut self, names: &[&str], compile: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.visible.len();
        self.visible.extend(names.iter().copied().map(Name::from));
        let compiled = compile(self);
        self.visible.truncate(before);
        compiled
    }

    fn document(&mut self, source: &str, id: Option<&str>) -> Option<Rule> {
        if source.len() > RULE_BYTES {
            let message = format!("the rule is over the limit of {} MiB", RULE_BYTES >> 20);
            return self.refuse(Position::START, Complaint::new(message));
        }
        match yaml::read(&normalise(source), &mut self.problems) {
            Ok(Some(root)) => self.seeing(&["event", "trigger", "now"], |this| this.rule(&root, id)),
            Ok(None) => self.refuse(Position::START, Complaint::new("the rule is empty")),
            Err(problem) => {
                self.problems.push(problem);
                None
            }
        }
    }

    fn rule(&mut self, root: &Node, id: Option<&str>) -> Option<Rule> {
        self.check_keys(root, &RULE_KEYS)?;
        let id = self.rule_id(root, id);
        let description = root.get("description").and_then(|node| self.text(node)).map(str::to_owned);
        let enabled = root.get("enabled").and_then(|node| self.boolean(node)).unwrap_or(true);
        let object = root.get("object").and_then(|node| self.label(node));
        let triggers = root.get("triggers").and_then(|node| self.triggers(node)).unwrap_or_default();
        let vars = self.seeing(&["execution"], |this| root.get("vars").and_then(|node| this.starting_vars(node)));
        let (drafts, output) = self.seeing(&["execution", "vars", "steps"], |this| {
            let drafts = this.required(root, "steps", &RULE_KEYS).and_then(|node| this.steps(node, "steps"));
            (drafts, root.get("output").and_then(|node| this.template(node)))
        });
        let (first, steps) = link::link(drafts?);
        Some(Rule { id: id?, description, enabled, object, triggers, vars, first, steps, output })
    }

    fn rule_id(&mut self, root: &Node, expected: Option<&str>) -> Option<Name> {
        let (id, at) = match expected {
            Some(expected) if root.get("id").is_none() => (expected, root.at),
            _ => self.required(root, "id", &RULE_KEYS).and_then(|node| Some((self.text(node)?, node.at)))?,
        };
        if let Some(expected) = expected.filter(|expected| *expected != id) {
            let message = format!("the id is `{}`, but the rule is saved as `{}`", excerpt(id), excerpt(expected));
            return self.refuse(at, Complaint::new(message).help("make the two the same, or leave `id` out"));
        }
        self.stored_name(id, at)
    }

    /// The name of a rule or a secret.
    fn stored_name(&mut self, name: &str, at: Position) -> Option<Name> {
        if is_valid_name(name) {
            return Some(name.into());
        }
        let help = format!("use up to {NAME_BYTES} of A-Z, a-z, 0-9, `_`, `.` and `-`, not starting with `.` or `-`");
        self.refuse(at, Complaint::new(format!("`{}` is not a valid name", excerpt(name))).help(help))
    }
}
