//! Reads lists of steps into [`Draft`]s.

use super::Compiler;
use super::action::ACTION_KEYS;
use super::fields::Keys;
use super::link::{Body, Draft, Loop};
use crate::limits::{NAME_BYTES, STEP_NESTING};
use crate::problem::{Complaint, excerpt};
use crate::yaml::{Content, Entry, Node};
use crate::{Name, Sleep, StepKind, Value};
use compact_str::format_compact;
use std::num::NonZeroU32;

const KINDS: [&str; 9] = ["set", "action", "condition", "switch", "parallel", "for_each", "steps", "sleep", "fail"];

const STEP_KEYS: Keys = Keys {
    owner: "a step",
    known: &[
        "set",
        "action",
        "condition",
        "switch",
        "parallel",
        "for_each",
        "steps",
        "sleep",
        "fail",
        "id",
        "if",
        "output",
        "with",
        "timeout",
        "retry",
        "once",
        "idempotent",
    ],
    unsupported: &[
        "stop",
        "break",
        "race",
        "while",
        "graph",
        "needs",
        "needs_any",
        "wait",
        "call",
        "state",
        "try",
        "catch",
        "finally",
        "undo",
        "callback",
        "connection",
        "fail_if",
    ],
};

const CASE_KEYS: Keys = Keys { owner: "a case", known: &["if", "steps"], unsupported: &[] };
const LOOP_KEYS: Keys =
    Keys { owner: "`for_each`", known: &["in", "as", "concurrency", "steps", "output"], unsupported: &[] };
const SLEEP_KEYS: Keys = Keys { owner: "`sleep`", known: &["until"], unsupported: &[] };

const BUILT_IN_VARIABLES: [&str; 9] =
    ["event", "trigger", "execution", "now", "vars", "steps", "secrets", "result", "index"];
const CEL_KEYWORDS: &str = "true false null in as break const continue else for function if import let loop package \
    namespace return var void while";

impl Compiler {
    pub(super) fn steps(&mut self, node: &Node, path: &str) -> Option<Vec<Draft>> {
        let items = self.list(node)?;
        if self.nesting > STEP_NESTING {
            let message = format!("steps are nested deeper than the limit of {STEP_NESTING} levels");
            return self.refuse(node.at, Complaint::new(message));
        }
        self.nesting += 1;
        let drafts = self
            .each(items.iter().enumerate(), |this, (place, item)| this.step(item, format_compact!("{path}[{place}]")));
        self.nesting -= 1;
        drafts
    }

    fn step(&mut self, node: &Node, path: Name) -> Option<Draft> {
        let entries = self.check_keys(node, &STEP_KEYS)?;
        let id = node.get("id").and_then(|node| self.step_id(node));
        let guard = node.get("if").and_then(|node| self.test(node));
        let output = node.get("output").and_then(|node| self.seeing(&["result"], |this| this.template(node)));
        let Entry { key: kind, value, .. } = self.kind(node, entries)?;
        let body = match kind.as_str() {
            "set" => Body::Single(StepKind::Set(self.writes(value)?)),
            "action" => Body::Single(StepKind::Action(self.action(node, value)?)),
            "sleep" => Body::Single(StepKind::Sleep(self.sleep(value)?)),
            "fail" if value.as_scalar().is_none_or(Value::is_null) => return self.expected(value, "a message"),
            "fail" => Body::Single(StepKind::Fail(self.template(value)?)),
            "condition" => Body::Condition(self.test(value)?),
            "switch" => self.switch(value, &path)?,
            "parallel" => self.parallel(value, &path)?,
            "for_each" => Body::ForEach(self.for_each(value, &path)?),
            _ => Body::Group(self.steps(value, &format!("{path}.steps"))?),
        };
        Some(Draft { path, id, guard, output, body })
    }

    /// The entry that says what the step does.
    fn kind<'n>(&mut self, step: &Node, entries: &'n [Entry]) -> Option<&'n Entry> {
        let mut kinds = entries.iter().filter(|entry| KINDS.contains(&entry.key.as_str()));
        let Some(kind) = kinds.next() else {
            if STEP_KEYS.allows(entries) {
                self.report(step.at, Complaint::new(format!("a step needs one of {}", KINDS.join(", "))));
            }
            return None;
        };
        for extra in kinds {
            let complaint = Complaint::new(format!("a step cannot be both `{}` and `{}`", kind.key, extra.key));
            self.report(extra.at, complaint.help("start each step with its own `-`"));
        }
        if step.get("action").is_none() {
            for stray in entries.iter().filter(|entry| ACTION_KEYS.contains(&entry.key.as_str())) {
                let complaint = Complaint::new(format!("`{}` is not supported on a `{}` step", stray.key, kind.key));
                self.report(stray.at, complaint.help("only an `action` takes it"));
            }
        }
        Some(kind)
    }

    fn step_id(&mut self, node: &Node) -> Option<Name> {
        let id = self.text(node)?;
        if !is_identifier(id) || id.contains(char::is_uppercase) {
            let help = format!("use up to {NAME_BYTES} of a-z, 0-9 and `_`, not starting with a digit");
            return self
                .refuse(node.at, Complaint::new(format!("`{}` is not a valid step id", excerpt(id))).help(help));
        }
        if let Some(first) = self.step_ids.get(id) {
            let complaint = Complaint::new(format!("duplicate step id `{id}`, first used on line {}", first.line));
            return self.refuse(node.at, complaint);
        }
        self.step_ids.insert(id.into(), node.at);
        Some(id.into())
    }

    fn sleep(&mut self, node: &Node) -> Option<Sleep> {
        match node.content {
            Content::Map(_) => {
                self.check_keys(node, &SLEEP_KEYS)?;
                let until = self.required(node, "until", &SLEEP_KEYS)?;
                self.checked_template(until, Value::to_time).map(Sleep::Until)
            }
            Content::List(_) => self.expected(node, "a duration or `until`"),
            _ => self.checked_template(node, Value::to_duration).map(Sleep::For),
        }
    }

    fn switch(&mut self, node: &Node, path: &str) -> Option<Body> {
        let items = self.list(node)?;
        if items.is_empty() {
            return self.refuse(node.at, Complaint::new("`switch` needs a case"));
        }
        let cases = self.each(items.iter().enumerate(), |this, (place, case)| {
            let entries = this.check_keys(case, &CASE_KEYS)?;
            if case.get("if").is_none() && place + 1 < items.len() && CASE_KEYS.allows(entries) {
                let complaint = Complaint::new("a case without `if` is the default, and must be the last");
                this.report(case.at, complaint.help("the cases after it could never match"));
            }
            let guard = case.get("if").and_then(|node| this.test(node));
            let steps = this.required(case, "steps", &CASE_KEYS)?;
            Some((guard, this.steps(steps, &format!("{path}.switch[{place}].steps"))?))
        });
        cases.map(Body::Switch)
    }

    fn parallel(&mut self, node: &Node, path: &str) -> Option<Body> {
        let Content::Map(entries) = &node.content else {
            return self.expected(node, "a map from each branch's name to its steps");
        };
        if entries.is_empty() {
            return self.refuse(node.at, Complaint::new("`parallel` needs a branch"));
        }
        let branches = self.each(entries.iter(), |this, Entry { key, at, value }| {
            if !(1..=NAME_BYTES).contains(&key.len()) {
                return this.refuse(*at, Complaint::new(format!("a branch's name takes 1 to {NAME_BYTES} bytes")));
            }
            Some((key.into(), this.steps(value, &format!("{path}.parallel.{key}"))?))
        });
        branches.map(Body::Parallel)
    }

    fn for_each(&mut self, node: &Node, path: &str) -> Option<Loop> {
        self.check_keys(node, &LOOP_KEYS)?;
        let is_list = |value: &Value| match value {
            Value::List(_) => Ok(()),
            other => Err(format!("expected a list, or an expression in `${{{{ }}}}`, found {}", other.type_name())),
        };
        let items = self.required(node, "in", &LOOP_KEYS).and_then(|node| self.checked_template(node, is_list));
        let variable = node.get("as").and_then(|node| self.loop_variable(node)).unwrap_or("item");
        let concurrency = node.get("concurrency").and_then(|node| self.count(node)).unwrap_or(NonZeroU32::MIN);

        let (written_before, outside_before) = (self.written.len(), self.written_outside);
        if concurrency.get() > 1 {
            self.written_outside = written_before;
        }
        let (steps, output) = self.seeing(&[variable, "index"], |this| {
            let steps =
                node.get("steps").map_or(Some(Vec::new()), |node| this.steps(node, &format!("{path}.for_each.steps")));
            (steps, node.get("output").and_then(|node| this.template(node)))
        });
        if concurrency.get() > 1 {
            // What a concurrent pass writes ends with it.
            self.written.truncate(written_before);
            self.written_outside = outside_before;
        }
        Some(Loop { items: items?, variable: variable.into(), concurrency, steps: steps?, output })
    }

    /// Gives the name even if it is refused, so that its uses raise no further problems.
    fn loop_variable<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        let name = self.text(node)?;
        if BUILT_IN_VARIABLES.contains(&name) || CEL_KEYWORDS.split(' ').any(|keyword| keyword == name) {
            let complaint = Complaint::new(format!("the loop's variable would hide the built-in name `{name}`"));
            self.report(node.at, complaint.help("choose another name"));
        } else if !is_identifier(name) {
            let complaint = Complaint::new(format!("`{}` is not a valid name for a loop's variable", excerpt(name)));
            self.report(node.at, complaint.help("use A-Z, a-z, 0-9 and `_`, not starting with a digit"));
        }
        Some(name)
    }
}

fn is_identifier(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len())
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
