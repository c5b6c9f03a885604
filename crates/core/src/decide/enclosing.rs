//! What a step with branches of its own does when one of them has arrived or halted.

use super::completion::Completion;
use super::scope::BranchScope;
use super::{Decided, Stall, Turn};
use crate::execution::{Kind, Open};
use crate::failure::Cause;
use crate::{Entered, ErrorKind, Exit, Interrupted, Next, Pause, Role, Transition};
use std::time::Duration;
use stepmill_rule::{Expression, Link, LoopTest, Step, StepKind, Value};

impl Turn<'_> {
    pub(super) fn continue_open(&self, step: &Step, open: &Open) -> Decided {
        let is_cancelled = self.branch.is_cancelled;
        let is_leaving = is_cancelled || open.leaving.is_some();
        let may_recover = !is_cancelled && matches!(open.leaving, Some(Exit::Failure(_)));
        let is_broken = !is_cancelled && open.leaving == Some(Exit::Break) && open.is_sequential_loop();
        match (&open.kind, &step.kind) {
            (Kind::Graph { nodes: states }, StepKind::Graph(nodes)) if !is_leaving => {
                self.continue_graph(step, open, nodes, states)
            }
            (Kind::Supervised { until_us: Some(until_us), .. }, StepKind::Supervised { timeout, .. })
                if !open.running.is_empty() && *until_us <= self.now_us =>
            {
                let cause = Cause::new(
                    ErrorKind::Timeout,
                    format!("it did not end within {}", spoken(timeout.unwrap_or_default())),
                );
                Ok(Transition::Interrupted(Interrupted { branch: self.id, failure: cause.at(step.name()) }))
            }
            _ if !open.running.is_empty() => Err(Stall::Idle),

            (Kind::Try { stage: Role::Try, .. }, StepKind::Try { catch: Some(catch), .. }) if may_recover => {
                self.enter(Role::Catch, 0, *catch, None)
            }
            (Kind::Try { stage: Role::Try | Role::Catch, .. }, StepKind::Try { finally: Some(finally), .. }) => {
                self.enter(Role::Finally, 0, *finally, None)
            }
            (Kind::Supervised { attempt, .. }, StepKind::Supervised { retry: Some(retry), .. })
                if may_recover && *attempt < retry.attempts =>
            {
                self.pause(
                    Pause::Backoff { failure: None, in_doubt: false },
                    Some(self.after(self.backoff(retry, *attempt))),
                )
            }
            (Kind::While, _) if is_broken => self.end_rounds(step, open.started),
            _ if is_leaving && !is_broken => self.exit(Exit::Relayed),

            (Kind::Supervised { attempt, is_backing_off: true, .. }, StepKind::Supervised { first, timeout, .. }) => {
                self.enter(Role::Attempt, attempt + 1, *first, *timeout)
            }
            (Kind::Supervised { was_cut, .. }, StepKind::Supervised { otherwise, .. }) => {
                self.complete(step, Completion { next: was_cut.then_some(*otherwise), ..Completion::default() })
            }
            (Kind::While, StepKind::While { test, first }) => self.next_round(step, test, *first, open.started),
            _ => self.join(step, open),
        }
    }

    pub(super) fn enter(&self, role: Role, index: u32, first: Link, timeout: Option<Duration>) -> Decided {
        // A limit must not keep a step from cleaning up.
        if !matches!(role, Role::Catch | Role::Finally) {
            self.check_branches(1)?;
        }
        let until_us = timeout.map(|timeout| self.after(timeout));
        Ok(Transition::Entered(Entered { branch: self.id, role, index, first: Next(first), until_us }))
    }

    pub(super) fn next_round(&self, step: &Step, test: &LoopTest, first: Link, rounds: u32) -> Decided {
        let holds = |test: &Expression, index: u32| {
            test.test(&BranchScope { extra: Some(("index", &Value::Int(index.into()))), ..self.scope() })
        };
        let goes_on = match test {
            LoopTest::If(test) => holds(test, rounds)?,
            LoopTest::Until(test) => rounds == 0 || !holds(test, rounds - 1)?,
        };
        match goes_on {
            true => self.enter(Role::Round, rounds, first, None),
            false => self.end_rounds(step, rounds),
        }
    }

    fn end_rounds(&self, step: &Step, rounds: u32) -> Decided {
        self.complete(step, Completion::of(Value::map([("passes", Value::Int(rounds.into()))])))
    }
}

pub(super) fn spoken(span: Duration) -> String {
    humantime::format_duration(span).to_string()
}
