//! What a rule does about failure: `try`, `undo`, `retry` and `timeout`.

use super::Compiler;
use super::link::{Body, Draft, UndoDraft};
use super::references::Root;
use super::surroundings::Construct;
use crate::problem::{Complaint, Position};
use crate::yaml::Node;
use crate::{Retry, grammar};
use std::time::Duration;

pub(super) const DEFAULT_RETRY: Retry =
    Retry { attempts: 5, backoff: Duration::from_secs(1), max_backoff: Duration::from_secs(60) };

/// An `undo` that uses `vars` or `steps` whole lists all of the rule's names. This bounds the sum of those lists.
const MOST_UNDO_NAMES: usize = 1_000_000;

/// The `timeout` and `retry` of a step or a rule.
#[derive(Clone, Copy, Default)]
pub(super) struct Supervision {
    pub timeout: Option<Duration>,
    pub retry: Option<Retry>,
}

impl Supervision {
    pub fn is_empty(self) -> bool {
        self.timeout.is_none() && self.retry.is_none()
    }
}

impl Compiler {
    pub(super) fn supervision(&mut self, owner: &Node) -> Supervision {
        Supervision {
            timeout: self.period(owner, "timeout"),
            retry: owner.get("retry").and_then(|node| self.retry(node)),
        }
    }

    pub(super) fn supervised<T>(&mut self, by: Supervision, compile: impl FnOnce(&mut Self) -> T) -> T {
        if by.retry.is_some() { self.inside(Construct::Retry, compile) } else { compile(self) }
    }

    fn retry(&mut self, node: &Node) -> Option<Retry> {
        if node.as_scalar().is_some() {
            let complaint = Complaint::new("expected a map for `retry`");
            return self.refuse(node.at, complaint.help("write `retry: { attempts: 3 }`, or `retry: {}` for five"));
        }
        self.check_keys(node, &grammar::RETRY)?;
        let attempts = node.get("attempts").and_then(|node| self.count(node)).map_or(DEFAULT_RETRY.attempts, u32::from);
        let given = ["backoff", "max_backoff"].map(|key| node.get(key).and_then(|node| self.duration(node)));
        // A default gives way to what the author wrote.
        let (backoff, max_backoff) = match given {
            [Some(first), Some(most)] if first > most => {
                let complaint = Complaint::new("`backoff` is longer than `max_backoff`");
                return self.refuse(node.at, complaint.help("raise `max_backoff`, or leave it out"));
            }
            [Some(first), most] => (first, most.unwrap_or(DEFAULT_RETRY.max_backoff.max(first))),
            [None, Some(most)] => (DEFAULT_RETRY.backoff.min(most), most),
            [None, None] => (DEFAULT_RETRY.backoff, DEFAULT_RETRY.max_backoff),
        };
        Some(Retry { attempts, backoff, max_backoff })
    }

    pub(super) fn try_step(&mut self, step: &Node, at: Position, body: &Node, path: &str) -> Option<Body> {
        let body = self.steps(body, &format!("{path}.try"));
        let catch = step.entry("catch").and_then(|catch| {
            self.offering("error", catch.at, |this| this.steps(&catch.value, &format!("{path}.catch")))
        });
        let finally = step
            .get("finally")
            .and_then(|node| self.inside(Construct::Finally, |this| this.steps(node, &format!("{path}.finally"))));
        if step.get("catch").or(step.get("finally")).is_none() && !grammar::NODE.has_stray_key(step) {
            let complaint = Complaint::new("`try` needs `catch` or `finally`");
            return self.refuse(at, complaint.help("add one beside `try`, with no `-` before it"));
        }
        Some(Body::Try { body: body?, catch, finally })
    }

    pub(super) fn undo(&mut self, step: &Node, path: &str) -> Option<UndoDraft> {
        let undo = step.entry("undo")?;
        if self.innermost(&[Construct::Undo]).is_some() {
            let complaint = Complaint::new("a step inside an `undo` cannot have an `undo`");
            self.report(undo.at, complaint.help("use `try` and `catch` there"));
        }
        // It runs long after any `catch` around it.
        let visible = self.visible.clone();
        if !self.is_loop_variable("error") {
            self.visible.retain(|name| name != "error");
        }
        let reads_before = self.references.read_count();
        let path = format!("{path}.undo");
        let steps: Option<Vec<Draft>> =
            self.writing_apart(0, |this| this.inside(Construct::Undo, |this| this.steps(&undo.value, &path)));
        self.visible = visible;
        let [vars, outputs] = [Root::Vars, Root::Steps].map(|root| self.references.read_since(reads_before, root));
        self.undos_reading_all.extend((vars.is_none() || outputs.is_none()).then_some(undo.at));
        steps.filter(|steps| !steps.is_empty()).map(|steps| UndoDraft { steps, vars, outputs })
    }

    pub(super) fn check_undo_names(&mut self) {
        let names = self.references.vars.len() + self.step_ids.len();
        if let Some(at) = self.undos_reading_all.get(MOST_UNDO_NAMES / names.max(1)) {
            let message = format!("the rule's `undo`s may read more than the limit of {MOST_UNDO_NAMES} names in all");
            self.report(*at, Complaint::new(message).help("read `vars.NAME` and `steps.ID`, not the whole maps"));
        }
    }
}
