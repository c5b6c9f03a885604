//! Workers that answer later.

use super::action::action_of;
use super::enclosing::spoken;
use super::{Decided, Turn, later};
use crate::execution::Status;
use crate::{CallFailure, ErrorKind, Execution, Pause, Report, Ticket, Transition, Verdict};
use stepmill_rule::{Callback, Rule, Step, Value};

impl Execution {
    /// The row may lag, so this is false only if the step is surely over. A branch's step numbers only go up.
    pub fn takes_callback(&self, ticket: &Ticket) -> bool {
        let is_ahead = |branch: &crate::execution::Branch| {
            branch
                .step()
                .is_some_and(|step| (step, branch.generation) <= (ticket.step, ticket.generation) && !branch.is_halted)
        };
        !self.state.has_ended()
            && self.branches.get(&ticket.branch).map_or(ticket.branch >= self.counts.branches, is_ahead)
    }

    /// `None` if the step is over. The first result wins, even before the call itself has been answered.
    pub fn decide_report(&self, rule: &Rule, ticket: Ticket, report: Report, now_us: i64) -> Option<Transition> {
        let (turn, step) = self.live_turn(rule, ticket.branch, now_us)?;
        if turn.ticket() != Some(ticket) {
            return None;
        }
        let decided = match (report, &turn.branch.status) {
            (Report::Output { output }, Status::Calling { .. } | Status::BackingOff { .. }) => {
                let headers = Value::map::<&str>([]);
                turn.complete_call(
                    step,
                    Value::map([("status", Value::Int(202)), ("headers", headers), ("body", output)]),
                )
            }
            (Report::Error { message, retry }, Status::Calling { attempt, .. }) => {
                let verdict = if retry { Verdict::NothingHappened } else { Verdict::Final };
                turn.retry(step, *attempt, CallFailure { verdict, ..CallFailure::definite(ErrorKind::Worker, message) })
            }
            (Report::Alive, Status::Calling { since_us, is_parked: true, .. }) => {
                turn.park(action_of(step).callback.as_ref().filter(|callback| callback.heartbeat.is_some())?, *since_us)
            }
            _ => return None,
        };
        turn.or_exit(decided).ok()
    }
}

impl Turn<'_> {
    pub(super) fn ticket(&self) -> Option<Ticket> {
        Some(Ticket { branch: self.id, step: self.branch.step()?, generation: self.branch.generation })
    }

    pub(super) fn park(&self, callback: &Callback, attempted_us: i64) -> Decided {
        let deadlines =
            [callback.timeout.map(|span| later(attempted_us, span)), callback.heartbeat.map(|span| self.after(span))];
        self.pause(
            Pause::ForCallback,
            deadlines.into_iter().flatten().min().map(|until_us| until_us.max(self.now_us + 1)),
        )
    }

    pub(super) fn miss_callback(&self, step: &Step, attempt: u32, attempted_us: i64) -> Decided {
        let Callback { timeout, heartbeat } = action_of(step).callback.as_ref().expect("only a callback parks");
        let message = match timeout.filter(|timeout| later(attempted_us, *timeout) <= self.now_us) {
            Some(timeout) => format!("the worker did not call back within {}", spoken(timeout)),
            None => format!("the worker sent no heartbeat for {}", spoken(heartbeat.unwrap_or_default())),
        };
        let failure =
            CallFailure { verdict: Verdict::MayHaveHappened, ..CallFailure::definite(ErrorKind::Timeout, message) };
        self.retry(step, attempt, failure)
    }
}
