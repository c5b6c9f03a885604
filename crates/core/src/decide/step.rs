//! How each kind of step begins.

use super::completion::{Completion, state_limit};
use super::{Decided, Surroundings, Turn, later};
use crate::failure::{Cause, shortened};
use crate::{ErrorKind, Exit, Pause, Paused, Role, Spread, Transition, Variable};
use stepmill_rule::limits::{EXECUTION_STEPS, STATE_BYTES};
use stepmill_rule::{Case, Link, Name, Sleep, Step, StepKind, Template, Value};

impl Turn<'_> {
    pub(super) fn begin(&self, step: &Step, around: &Surroundings<'_>) -> Decided {
        // Twice the limit for cleaning up, so that reaching it does not also fail every `finally` and `undo`.
        let is_cleaning_up = || {
            self.execution.lineage(self.id).any(|(_, branch)| matches!(branch.role(), Some(Role::Finally | Role::Undo)))
        };
        let steps = self.execution.counts.steps as usize;
        if steps >= EXECUTION_STEPS && (steps >= 2 * EXECUTION_STEPS || !is_cleaning_up()) {
            return Err(Cause::limit(format!("an execution may take at most {EXECUTION_STEPS} steps")).into());
        }
        let scope = self.scope();
        if self.lacks_its_needs() || !step.guard.as_ref().map_or(Ok(true), |guard| guard.test(&scope))? {
            return Ok(self.skip(step));
        }
        match &step.kind {
            StepKind::Set(values) => self.set(step, values),
            StepKind::Action(_) => self.attempt(step, 1, around),
            StepKind::Condition { test, otherwise } => {
                let holds = test.test(&scope)?;
                self.complete(step, Completion { next: (!holds).then_some(*otherwise), ..Completion::of(holds.into()) })
            }
            StepKind::Group { first } => {
                self.complete(step, Completion { next: Some(*first), ..Completion::default() })
            }
            StepKind::Switch { cases, otherwise } => self.switch(step, cases, *otherwise),
            StepKind::Close => self.complete(step, Completion::default()),
            StepKind::Parallel(branches) => self.fork_branches(branches, |firsts| Spread::Branches { firsts }),
            StepKind::Race(branches) => self.fork_branches(branches, |firsts| Spread::Racers { firsts }),
            StepKind::ForEach(for_each) => self.fork_passes(for_each),
            StepKind::Graph(nodes) => self.fork(Spread::Nodes { count: nodes.len() as u32 }, 0),
            StepKind::While { test, first } => self.next_round(step, test, *first, 0),
            StepKind::Try { body, .. } => self.enter(Role::Try, 0, *body, None),
            StepKind::Supervised { first, timeout, .. } => self.enter(Role::Attempt, 1, *first, *timeout),
            StepKind::Sleep(sleep) => match self.deadline(sleep)? {
                until_us if until_us <= self.now_us => self.complete(step, Completion::default()),
                until_us => self.pause(Pause::Sleep, Some(until_us)),
            },
            StepKind::Wait(wait) => self.begin_wait(step, wait),
            StepKind::Call(call) => self.call_rule(step, call),
            StepKind::Signal(input) => self.send_signal(step, input),
            StepKind::Emit(input) => self.emit_event(step, input),
            StepKind::State(access) => self.access_state(step, access, around),
            StepKind::Break(test) if test.test(&scope)? => self.exit(Exit::Break),
            StepKind::Break(_) => self.complete(step, Completion::of(false.into())),
            StepKind::Stop(reason) => self.exit(Exit::Stop { reason: shortened(reason.render(&scope)?.to_text()) }),
            StepKind::Fail(message) => Err(Cause::new(ErrorKind::Fail, message.render(&scope)?.to_text()).into()),
        }
    }

    fn set(&self, step: &Step, values: &[(Name, Template)]) -> Decided {
        let scope = self.scope();
        let (mut writes, mut bytes) = (Vec::with_capacity(values.len()), 0);
        for (name, template) in values {
            let value = template.render(&scope)?;
            bytes += value.size();
            if bytes > STATE_BYTES {
                return Err(state_limit().into());
            }
            writes.push(Variable { name: name.clone(), value });
        }
        // History shows the writes anyway, so they are repeated only where something can read the result.
        let result = match step.id.is_some() || step.output.is_some() {
            true => Value::map(writes.iter().map(|write| (write.name.clone(), write.value.clone()))),
            false => Value::Null,
        };
        self.complete(step, Completion { writes, ..Completion::of(result) })
    }

    fn switch(&self, step: &Step, cases: &[Case], otherwise: Link) -> Decided {
        let scope = self.scope();
        let (mut chosen, mut next) = (Value::Null, otherwise);
        for (index, case) in (0..).zip(cases) {
            if case.guard.as_ref().map_or(Ok(true), |guard| guard.test(&scope))? {
                (chosen, next) = (Value::Int(index), case.first);
                break;
            }
        }
        self.complete(step, Completion { next: Some(next), ..Completion::of(Value::map([("case", chosen)])) })
    }

    pub(super) fn deadline(&self, sleep: &Sleep) -> Result<i64, Cause> {
        let until_us = match sleep {
            Sleep::For(span) => span.render(&self.scope())?.to_duration().map(|span| later(self.now_us, span)),
            Sleep::Until(time) => time.render(&self.scope())?.to_time(),
        };
        until_us.map_err(Cause::expression)
    }

    pub(super) fn pause(&self, pause: Pause, until_us: Option<i64>) -> Decided {
        Ok(Transition::Paused(Paused { branch: self.id, until_us, pause }))
    }
}
