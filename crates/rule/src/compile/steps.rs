//! Reads lists of steps into [`Draft`]s.

use super::Compiler;
use super::action::calls_outside;
use super::link::{Body, Draft};
use super::recovery::Supervision;
use super::surroundings::Construct;
use crate::grammar::{self, KINDS, Keys};
use crate::limits::{NAME_BYTES, STEP_NESTING};
use crate::problem::{Complaint, excerpt};
use crate::yaml::{Content, Entry, Node};
use crate::{Name, StepKind, Template, Value};
use compact_str::format_compact;

impl Compiler {
    pub(super) fn steps(&mut self, node: &Node, path: &str) -> Option<Vec<Draft>> {
        let items = self.list(node)?;
        self.nested(node, |this| {
            this.each(items.iter().enumerate(), |this, (place, item)| {
                this.step(item, format_compact!("{path}[{place}]"), &grammar::STEP)
            })
        })
    }

    /// Compiles a list of steps, if it is not too deep.
    pub(super) fn nested<T>(&mut self, list: &Node, compile: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.nesting > STEP_NESTING {
            self.references.excuse(list);
            let message = format!("steps are nested deeper than the limit of {STEP_NESTING} levels");
            return self.refuse(list.at, Complaint::new(message).help("move a part into another rule, and `call` it"));
        }
        self.nesting += 1;
        let compiled = compile(self);
        self.nesting -= 1;
        compiled
    }

    pub(super) fn step(&mut self, node: &Node, path: Name, keys: &Keys) -> Option<Draft> {
        let entries = self.check_keys(node, keys)?;
        let id = node.get("id").and_then(|node| Some((self.step_id(node)?, node.at)));
        let guard = node.get("if").and_then(|node| self.test(node));
        let supervision = if calls_outside(node) { Supervision::default() } else { self.supervision(node) };
        let (body, output) = self.supervised(supervision, |this| {
            let body = this.kind(node, entries, keys).and_then(|kind| this.body(node, kind, &path));
            (body, node.get("output").and_then(|node| this.seeing(&["result"], |this| this.template(node))))
        });
        id.iter().for_each(|(id, at)| self.note_result(id, *at));
        let undo = self.undo(node, &path);
        let draft = Draft { path, id: id.map(|(id, _)| id), guard: None, output, undo, body: body? };
        Some(match supervision.is_empty() {
            true => Draft { guard, ..draft },
            false => Draft { guard, ..Draft::supervising(draft.name().clone(), vec![draft], supervision) },
        })
    }

    fn body(&mut self, step: &Node, Entry { key, at, value }: &Entry, path: &str) -> Option<Body> {
        let kind = match key.as_str() {
            "condition" => return self.test(value).map(Body::Condition),
            "steps" => return self.steps(value, &format!("{path}.steps")).map(Body::Group),
            "switch" => return self.switch(value, path),
            "parallel" => return self.branches(value, path, key).map(Body::Parallel),
            "race" => return self.branches(value, path, key).map(Body::Race),
            "graph" => return self.graph(value, path),
            "for_each" => return self.for_each(value, path),
            "while" => return self.while_loop(value, path),
            "try" => return self.try_step(step, *at, value, path),
            "set" => StepKind::Set(self.writes(value)?),
            "action" => self.action(step, value)?,
            "break" => self.break_step(*at, value)?,
            "sleep" => StepKind::Sleep(self.sleep(value)?),
            "wait" => StepKind::Wait(self.wait(value)?),
            "call" => StepKind::Call(self.call(value)?),
            "state" => StepKind::State(self.state(value)?),
            "stop" if self.innermost(&[Construct::Undo]).is_some() => {
                let complaint = Complaint::new("`stop` cannot stand inside an `undo`");
                return self.refuse(*at, complaint.help("use `condition` to end the `undo` early"));
            }
            "stop" => StepKind::Stop(self.message(value, "a reason")?),
            "fail" => StepKind::Fail(self.message(value, "a message")?),
            _ => unreachable!("`{key}` is in the table of kinds"),
        };
        Some(Body::Single(kind))
    }

    fn message(&mut self, node: &Node, wanted: &str) -> Option<Template> {
        if node.as_scalar().is_none_or(Value::is_null) { self.expected(node, wanted) } else { self.template(node) }
    }

    /// The entry that says what the step does.
    fn kind<'n>(&mut self, step: &Node, entries: &'n [Entry], keys: &Keys) -> Option<&'n Entry> {
        let mut kinds = entries.iter().filter(|entry| KINDS.iter().any(|kind| kind.name == entry.key));
        let Some(kind) = kinds.next() else {
            let lacks_companion = keys.iter().any(|key| key.companion.is_some() && step.get(key.name).is_some());
            if !keys.has_stray_key(step) && !lacks_companion {
                let help = format!("add one of {}", Vec::from_iter(KINDS.iter().map(|kind| kind.name)).join(", "));
                self.report(step.at, Complaint::new("the step does nothing").help(help));
            }
            return None;
        };
        for extra in kinds {
            self.references.excuse(&extra.value);
            let complaint = Complaint::new(format!("a step cannot be both `{}` and `{}`", kind.key, extra.key));
            self.report(
                extra.at,
                complaint.help("start each step with its own `-`, and indent what belongs inside one"),
            );
        }
        Some(kind)
    }

    fn step_id(&mut self, node: &Node) -> Option<Name> {
        let id = self.text(node)?;
        let complaint = if !is_identifier(id) || id.contains(char::is_uppercase) {
            self.references.excuse(node);
            Complaint::new(format!("`{}` is not a valid step id", excerpt(id)))
                .help(format!("use up to {NAME_BYTES} of a-z, 0-9 and `_`, not starting with a digit"))
        } else if let Some(first) = self.step_ids.get(id) {
            Complaint::new(format!("duplicate step id `{id}`, first used on line {}", first.line))
                .help("rename one: an id is unique in its rule")
        } else {
            self.step_ids.insert(id.into(), node.at);
            return Some(id.into());
        };
        self.refuse(node.at, complaint)
    }

    fn switch(&mut self, node: &Node, path: &str) -> Option<Body> {
        let items = self.list(node)?;
        if items.is_empty() {
            return self.refuse(node.at, Complaint::new("`switch` needs a case").help("a case has `if` and `steps`"));
        }
        let frame = self.frame(Construct::Switch);
        let cases = self.each(items.iter().enumerate(), |this, (place, case)| {
            this.check_keys(case, &grammar::CASE)?;
            if case.get("if").is_none() && place + 1 < items.len() && !grammar::CASE.has_stray_key(case) {
                let complaint = Complaint::new("a case without `if` is the default, and must be the last");
                this.report(case.at, complaint.help("give it an `if`, or move it to the end"));
            }
            this.within(frame.part(place), |this| {
                let guard = case.get("if").and_then(|node| this.test(node));
                Some((guard, this.steps(case.get("steps")?, &format!("{path}.switch[{place}].steps"))?))
            })
        });
        cases.map(Body::Switch)
    }

    fn branches(&mut self, node: &Node, path: &str, kind: &str) -> Option<Vec<(Name, Vec<Draft>)>> {
        let Content::Map(entries) = &node.content else {
            return self.expected(node, "a map from each branch's name to its steps");
        };
        if entries.is_empty() {
            let complaint = Complaint::new(format!("`{kind}` needs a branch"));
            return self.refuse(node.at, complaint.help("a branch is a name with a list of steps"));
        }
        let frame = self.frame(Construct::Branches);
        self.each(entries.iter().enumerate(), |this, (place, Entry { key, at, value })| {
            if !(1..=NAME_BYTES).contains(&key.len()) {
                this.references.excuse(value);
                return this.refuse(*at, Complaint::new(format!("a branch's name takes 1 to {NAME_BYTES} bytes")));
            }
            let steps = this.within(frame.part(place), |this| this.steps(value, &format!("{path}.{kind}.{key}")));
            Some((key.into(), steps?))
        })
    }
}

pub(super) fn is_identifier(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len())
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
