//! An execution's end, and the orders that bring it about or take it back.

use super::{Decided, Turn};
use crate::execution::ROOT;
use crate::failure::Cause;
use crate::{Deadline, Ended, ErrorKind, Execution, Exit, Exited, Failure, Rearmed, State, Transition};
use stepmill_rule::{EvalErrorKind, Link, Rule, StepKind, Value};

/// What a failure of the rule's own `vars` is named after.
pub(super) const VARS: &str = "vars";

fn ending(state: State, output: Value, failure: Option<Box<Failure>>) -> Transition {
    Transition::Ended(Ended { state, output, failure, reason: None })
}

impl Turn<'_> {
    /// The root has reached its end, or has halted.
    pub(super) fn end_execution(&self) -> Decided {
        let execution = self.execution;
        if self.branch.is_cancelled || execution.failure.is_some() {
            let state = if self.branch.is_cancelled { State::Killed } else { State::Failed };
            return Ok(if execution.undos.is_empty() { ending(state, Value::Null, None) } else { Transition::Undoing });
        }
        match self.rule.output.as_ref().map_or(Ok(Value::Null), |output| output.render(&self.scope())) {
            // The steps that would have made the value were rightly left out.
            Err(error) if self.branch.at.0 != Link::End && matches!(error.kind, EvalErrorKind::MissingKey) => {
                Ok(ending(State::Completed, Value::Null, None))
            }
            output => Ok(ending(State::Completed, output?, None)),
        }
    }
}

impl Execution {
    /// `None` if the execution has ended, or is on its way there and `force` is not given.
    pub fn decide_kill(&self, force: bool) -> Option<Transition> {
        let root = self.branches.get(&ROOT).filter(|_| !self.state.has_ended())?;
        // One that was resumed and has done nothing since has cleaned up already.
        match force || self.is_unarmed && self.undos.is_empty() {
            true => Some(ending(State::Killed, Value::Null, None)),
            false => (!root.is_cancelled && !root.is_halted).then_some(Transition::Killed),
        }
    }

    pub fn can_resume(&self) -> Result<(), &'static str> {
        if !matches!(self.state, State::Failed | State::Killed) {
            Err("only a FAILED or KILLED execution can be resumed")
        } else if self.counts.undone > 0 {
            Err("an undo has run, so it can only be restarted")
        } else if self.failed_to_start {
            Err("it failed before its first step, so it can only be restarted")
        } else {
            Ok(())
        }
    }

    /// `resumes` is the count that the order was given at, so that a repeat of it does nothing.
    pub fn decide_resume(&self, resumes: u32) -> Option<Transition> {
        (self.can_resume().is_ok() && resumes == self.counts.resumes).then_some(Transition::Resumed)
    }

    pub(super) fn decide_deadlines(&self, rule: &Rule, now_us: i64) -> Transition {
        let deadlines = self.branches.iter().filter_map(|(id, branch)| {
            branch.open().filter(|open| !open.running.is_empty())?;
            let turn = self.turn(rule, *id, now_us);
            let StepKind::Supervised { timeout, .. } = &turn.step()?.kind else { return None };
            Some(Deadline { branch: *id, until_us: turn.after((*timeout)?) })
        });
        Transition::Rearmed(Rearmed { deadlines: deadlines.collect() })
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
        let failed = |branch, message| {
            Self::Exited(Exited { branch, exit: Exit::Failure(Cause::limit(message).at("steps")), in_doubt: true })
        };
        match self {
            Self::Started(mut started) => {
                (started.vars, started.signals) = Default::default();
                started.failure = Some(*Cause::limit(message).at(VARS));
                Self::Started(started)
            }
            Self::NextStep(step) => failed(step.branch, message),
            Self::BranchJoin(arrival) => failed(arrival.branch, message),
            Self::Attempted(attempted) => failed(attempted.branch, message),
            Self::Paused(paused) => failed(paused.branch, message),
            Self::Ended(_) => failed(ROOT, message),
            _ => Self::abort(ErrorKind::Limit, message),
        }
    }
}
