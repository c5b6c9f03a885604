//! Turns an execution, its rule and the time into the next transition.

mod action;
mod callback;
mod cell;
mod child;
mod completion;
mod enclosing;
mod flow;
mod fork;
mod graph;
mod life;
mod scope;
mod start;
mod step;
mod wait;

pub use action::PendingCall;
pub use cell::Cell;
pub use start::Start;
pub use wait::SignalsFull;
pub(crate) use wait::{SIGNAL_KEY_BYTES, SIGNAL_OVERHEAD_BYTES};

use crate::execution::{Branch, ROOT, Status};
use crate::failure::Cause;
use crate::{BranchId, Execution, Exit, Exited, State, Transition};
use scope::BranchScope;
use std::time::Duration;
use stepmill_rule::{EvalError, Rule, Step, StepKind};

/// All that a decision depends on, beside the execution and its rule.
pub struct Surroundings<'a> {
    /// Becomes the record's stamp.
    pub now_us: i64,
    /// If not, branches that would make a call are passed over.
    pub may_call: bool,
    /// The rule's `state` values, by key.
    pub cells: &'a dyn Fn(&str) -> Cell,
}

/// One branch, about to move.
struct Turn<'a> {
    execution: &'a Execution,
    rule: &'a Rule,
    id: BranchId,
    branch: &'a Branch,
    now_us: i64,
}

type Decided = Result<Transition, Stall>;

/// Why a step does not simply go on.
enum Stall {
    Failed {
        cause: Cause,
        in_doubt: bool,
    },
    /// It was woken, and has nothing to do yet.
    Idle,
    NeedsSlot,
    NeedsCell(String),
}

impl From<Cause> for Stall {
    fn from(cause: Cause) -> Self {
        Self::Failed { cause, in_doubt: false }
    }
}

impl From<EvalError> for Stall {
    fn from(error: EvalError) -> Self {
        Cause::from(error).into()
    }
}

impl Execution {
    /// `None` if every branch has to wait.
    pub fn decide(&mut self, rule: &Rule, around: &Surroundings<'_>) -> Option<Transition> {
        if let Some(gates) = self.gates.as_ref().filter(|_| self.is_due_at_gate(around.now_us)) {
            match self.decide_gate(gates, &rule.flow, around) {
                Ok(transition) => return Some(transition),
                Err(flow::Unread(key)) => self.agenda.wanted_cells.push(key),
            }
            return None;
        }
        if self.is_unarmed && self.state == State::Processing {
            return Some(self.decide_deadlines(rule, around.now_us));
        }
        let may_call = around.may_call && self.can_hold_another_input();
        while !self.state.has_ended() && !self.is_held_back() {
            let id = self.agenda.next(around.now_us, may_call)?;
            let turn = self.turn(rule, id, around.now_us);
            let stall = match turn.or_exit(turn.take(&Surroundings { may_call, ..*around })) {
                Ok(transition) => return Some(transition),
                Err(stall) => stall,
            };
            self.agenda.ready.remove(&id);
            match stall {
                Stall::NeedsSlot => {
                    self.agenda.remove(id, self.branches.get_mut(&id)?);
                    self.agenda.blocked.insert(id);
                }
                Stall::NeedsCell(key) => {
                    self.agenda.reading.insert(id);
                    self.agenda.wanted_cells.push(key);
                }
                Stall::Idle | Stall::Failed { .. } => {}
            }
        }
        None
    }

    fn turn<'a>(&'a self, rule: &'a Rule, id: BranchId, now_us: i64) -> Turn<'a> {
        Turn { execution: self, rule, id, branch: &self.branches[&id], now_us }
    }

    /// For an input from outside, which may name a branch that has moved on.
    fn live_turn<'a>(&'a self, rule: &'a Rule, id: BranchId, now_us: i64) -> Option<(Turn<'a>, &'a Step)> {
        let turn = self.branches.get(&id).filter(|branch| !branch.is_halted).map(|_| self.turn(rule, id, now_us))?;
        turn.step().map(|step| (turn, step))
    }
}

impl<'a> Turn<'a> {
    fn step(&self) -> Option<&'a Step> {
        self.branch.step().map(|index| &self.rule.steps[index as usize])
    }

    /// The step that this branch runs inside.
    fn enclosing_step(&self) -> Option<&'a Step> {
        let place = self.branch.place.filter(|place| place.role != crate::Role::Undo)?;
        self.execution.turn(self.rule, place.parent, self.now_us).step()
    }

    fn scope(&self) -> BranchScope<'a> {
        let is_retried = matches!(self.branch.status, Status::Calling { .. } | Status::BackingOff { .. });
        let now_us = if is_retried { self.branch.since_us } else { self.now_us };
        BranchScope { execution: self.execution, rule: self.rule, branch: self.id, now_us, extra: None, writes: &[] }
    }

    fn take(&self, around: &Surroundings<'_>) -> Decided {
        let step = match self.step() {
            Some(step) if !self.branch.is_halted => step,
            _ if self.id == ROOT => return self.end_execution(),
            _ => return self.end_branch(),
        };
        match (&self.branch.status, &step.kind) {
            (Status::Ready, _) => self.begin(step, around),
            (Status::Open(open), _) => self.continue_open(step, open),
            (Status::Sleeping { .. }, _) => self.complete(step, Default::default()),
            (Status::AwaitingSignal { name, until_us }, StepKind::Wait(wait)) => {
                self.end_wait(step, wait, name, *until_us)
            }
            (Status::BackingOff { attempts, .. }, _) => self.attempt(step, attempts + 1, around),
            (Status::Calling { attempt, is_parked: false, .. }, _) => self.attempt_again(step, *attempt, around),
            (Status::Calling { attempt, since_us, .. }, _) => self.miss_callback(step, *attempt, *since_us),
            (status, _) => unreachable!("{} cannot run while {status:?}", step.path),
        }
    }

    fn or_exit(&self, decided: Decided) -> Decided {
        let Err(Stall::Failed { cause, in_doubt }) = decided else { return decided };
        // A branch at its end stands at no step, so what failed is the `output` of the step or the rule around it.
        let step = self.step().filter(|_| !self.branch.is_halted).or_else(|| self.enclosing_step());
        let exit = Exit::Failure(cause.at(step.map_or("output", |step| step.name())));
        Ok(Transition::Exited(Exited { branch: self.id, exit, in_doubt }))
    }

    fn exit(&self, exit: Exit) -> Decided {
        Ok(Transition::Exited(Exited { branch: self.id, exit, in_doubt: false }))
    }

    fn after(&self, span: Duration) -> i64 {
        later(self.now_us, span).max(self.now_us + 1)
    }
}

/// Capped at the last time that RFC 3339 can name.
fn later(time_us: i64, span: Duration) -> i64 {
    const END_OF_9999_US: u128 = 253_402_300_799_000_000;
    (time_us as u128 + span.as_micros()).min(END_OF_9999_US) as i64
}
