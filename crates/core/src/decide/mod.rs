//! Turns an execution, its rule and the time into the next transition.

mod action;
mod fork;
mod scope;
mod start;
mod step;

pub use action::PendingCall;
pub use start::Start;

use crate::execution::{Branch, ROOT, Status};
use crate::failure::Cause;
use crate::{BranchId, Ended, ErrorKind, Execution, Failure, State, StepFailed, Transition};
use scope::BranchScope;
use stepmill_rule::{EvalErrorKind, Link, Rule, Step, StepKind, Value};

/// An execution starts no further call while the inputs of those in flight add up to this.
const INPUT_BYTES: usize = 16 << 20;

/// One branch, about to move.
struct Turn<'a> {
    execution: &'a Execution,
    rule: &'a Rule,
    id: BranchId,
    branch: &'a Branch,
    now_us: i64,
}

impl Execution {
    /// `now_us` becomes the record's stamp. Without `may_call`, branches that would make a call are passed over.
    pub fn decide(&mut self, rule: &Rule, now_us: i64, may_call: bool) -> Option<Transition> {
        if self.state.has_ended() {
            return None;
        }
        if self.is_stopping() {
            return Some(ending(if self.killed { State::Killed } else { State::Failed }, Value::Null, None));
        }
        let may_call = may_call && self.counts.input_bytes < INPUT_BYTES;
        loop {
            let turn = self.turn(rule, self.agenda.next(now_us, may_call)?, now_us);
            if may_call || !turn.step().is_some_and(|step| matches!(step.kind, StepKind::Action(_))) {
                return Some(turn.take());
            }
            let (id, wakes_at_us) = (turn.id, turn.branch.wakes_at_us());
            self.agenda.remove(id, wakes_at_us);
            self.agenda.blocked.insert(id);
        }
    }

    /// `None` if the execution has ended, or is about to.
    pub fn decide_kill(&self) -> Option<Transition> {
        (!self.state.has_ended() && !self.is_stopping()).then(|| ending(State::Killed, Value::Null, None))
    }

    fn turn<'a>(&'a self, rule: &'a Rule, id: BranchId, now_us: i64) -> Turn<'a> {
        Turn { execution: self, rule, id, branch: &self.branches[&id], now_us }
    }
}

impl Transition {
    /// Ends an execution whose own next transition cannot be had.
    pub fn abort(kind: ErrorKind, message: String) -> Self {
        ending(State::Failed, Value::Null, Some(Cause::new(kind, message).at("steps")))
    }

    /// What to record in place of a transition that does not fit in a message.
    pub fn too_large(self, most_bytes: usize) -> Self {
        let message = format!("a step's record may take at most {} MiB", most_bytes >> 20);
        match self {
            Self::Started(mut started) => {
                (started.vars, started.failure) = (Vec::new(), Some(Cause::new(ErrorKind::Limit, message).at("vars")));
                Self::Started(started)
            }
            _ => Self::abort(ErrorKind::Limit, message),
        }
    }
}

fn ending(state: State, output: Value, failure: Option<Failure>) -> Transition {
    Transition::Ended(Ended { state, output, failure })
}

impl<'a> Turn<'a> {
    fn step(&self) -> Option<&'a Step> {
        self.branch.step().map(|index| &self.rule.steps[index as usize])
    }

    fn scope(&self) -> BranchScope<'a> {
        let now_us = if self.branch.status == Status::Ready { self.now_us } else { self.branch.since_us };
        BranchScope { execution: self.execution, rule: self.rule, branch: self.id, now_us, result: None, writes: &[] }
    }

    fn take(&self) -> Transition {
        match self.step() {
            Some(step) => self.or_fail(self.run(step)),
            None if self.id == ROOT => self.end_execution(),
            None => self.or_fail(self.end_branch()),
        }
    }

    fn or_fail(&self, decided: Result<Transition, Cause>) -> Transition {
        decided.unwrap_or_else(|cause| {
            // A branch at its end stands at no step, so the failure is its fork's.
            let step = self.step().or_else(|| self.forking_step()).expect("the root's end is not a step's failure");
            Transition::StepFailed(StepFailed { branch: self.id, failure: cause.at(step.name()) })
        })
    }

    fn end_execution(&self) -> Transition {
        match self.rule.output.as_ref().map_or(Ok(Value::Null), |output| output.render(&self.scope())) {
            Ok(output) => ending(State::Completed, output, None),
            // The steps that would have made the value were rightly left out.
            Err(error) if self.branch.at.0 == Link::Cut && matches!(error.kind, EvalErrorKind::MissingKey) => {
                ending(State::Completed, Value::Null, None)
            }
            Err(error) => ending(State::Failed, Value::Null, Some(Cause::from(error).at("output"))),
        }
    }
}
