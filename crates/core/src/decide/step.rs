//! What each kind of step does.

use super::Turn;
use super::scope::BranchScope;
use crate::execution::Status;
use crate::failure::Cause;
use crate::{ErrorKind, Next, NextStep, Paused, StepStatus, Transition, Variable};
use stepmill_rule::limits::{EXECUTION_STEPS, STATE_BYTES};
use stepmill_rule::{Case, Link, Name, Sleep, Step, StepKind, Template, Value};

impl Turn<'_> {
    pub(super) fn run(&self, step: &Step) -> Result<Transition, Cause> {
        match (&self.branch.status, &step.kind) {
            (Status::Ready, _) => self.begin(step),
            (Status::Sleeping { .. }, _) => self.complete(step, Value::Null, step.next),
            (Status::Forked(fork), _) => self.join(step, fork),
            (Status::BackingOff { attempts, .. }, StepKind::Action(action)) => self.attempt(action, attempts + 1),
            (Status::Calling { attempt, .. }, StepKind::Action(action)) => self.attempt_again(action, *attempt),
            (status, _) => unreachable!("{} cannot run while {status:?}", step.path),
        }
    }

    fn begin(&self, step: &Step) -> Result<Transition, Cause> {
        if self.execution.counts.steps as usize >= EXECUTION_STEPS {
            return Err(Cause::new(ErrorKind::Limit, format!("an execution may take at most {EXECUTION_STEPS} steps")));
        }
        let scope = self.scope();
        if let Some(guard) = &step.guard
            && !guard.test(&scope)?
        {
            return Ok(self.advance(NextStep { status: StepStatus::Skipped, ..self.next_step(step.next) }));
        }
        match &step.kind {
            StepKind::Set(values) => self.set(step, values),
            StepKind::Action(action) => self.attempt(action, 1),
            StepKind::Condition { test, otherwise } => {
                let holds = test.test(&scope)?;
                self.complete(step, holds.into(), if holds { step.next } else { *otherwise })
            }
            StepKind::Group { first } => self.complete(step, Value::Null, *first),
            StepKind::Switch { cases, otherwise } => self.switch(step, cases, *otherwise),
            StepKind::Close => self.complete(step, Value::Null, step.next),
            StepKind::Parallel(branches) => self.fork_branches(branches),
            StepKind::ForEach(for_each) => self.fork_passes(for_each),
            StepKind::Sleep(sleep) => self.sleep(step, sleep),
            StepKind::Fail(message) => Err(Cause::new(ErrorKind::Fail, message.render(&scope)?.to_text())),
        }
    }

    fn set(&self, step: &Step, values: &[(Name, Template)]) -> Result<Transition, Cause> {
        let scope = self.scope();
        let (mut writes, mut bytes) = (Vec::with_capacity(values.len()), 0);
        for (name, template) in values {
            let value = template.render(&scope)?;
            bytes += value.size();
            if bytes > STATE_BYTES {
                return Err(state_limit());
            }
            writes.push(Variable { name: name.clone(), value });
        }
        // History shows the writes anyway, so they are repeated only where something can read the result.
        let result = match step.id.is_some() || step.output.is_some() {
            true => Value::map(writes.iter().map(|write| (write.name.clone(), write.value.clone()))),
            false => Value::Null,
        };
        self.complete_with_writes(step, result, writes, step.next)
    }

    fn switch(&self, step: &Step, cases: &[Case], otherwise: Link) -> Result<Transition, Cause> {
        let scope = self.scope();
        for (index, case) in cases.iter().enumerate() {
            if case.guard.as_ref().map_or(Ok(true), |guard| guard.test(&scope))? {
                return self.complete(step, Value::map([("case", (index as i64).into())]), case.first);
            }
        }
        self.complete(step, Value::map([("case", Value::Null)]), otherwise)
    }

    fn sleep(&self, step: &Step, sleep: &Sleep) -> Result<Transition, Cause> {
        let until_us = match sleep {
            Sleep::For(span) => span.render(&self.scope())?.to_duration().map(|span| self.after(span)),
            Sleep::Until(time) => time.render(&self.scope())?.to_time(),
        };
        match until_us.map_err(|message| Cause::new(ErrorKind::Expression, message))? {
            until_us if until_us <= self.now_us => self.complete(step, Value::Null, step.next),
            until_us => Ok(Transition::Paused(Paused { branch: self.id, until_us, failure: None })),
        }
    }

    /// Capped at the last time that RFC 3339 can name.
    pub(super) fn after(&self, span: std::time::Duration) -> i64 {
        const END_OF_9999_US: u128 = 253_402_300_799_000_000;
        (self.now_us as u128 + span.as_micros()).min(END_OF_9999_US) as i64
    }

    pub(super) fn complete(&self, step: &Step, result: Value, next: Link) -> Result<Transition, Cause> {
        self.complete_with_writes(step, result, Vec::new(), next)
    }

    fn complete_with_writes(
        &self,
        step: &Step,
        result: Value,
        writes: Vec<Variable>,
        next: Link,
    ) -> Result<Transition, Cause> {
        let output = match &step.output {
            Some(output) => output.render(&BranchScope { result: Some(&result), writes: &writes, ..self.scope() })?,
            None => result,
        };
        let vars = &self.execution.branches[&self.execution.var_owner(self.id)].locals.vars;
        let replaced: usize = writes.iter().filter_map(|write| vars.get(&write.name)).map(|held| held.size()).sum();
        let written: usize = writes.iter().map(|write| write.value.size()).sum();
        let kept = if step.id.is_some() { output.size() } else { 0 };
        self.check_state(written + kept, replaced + self.branch.fork().map_or(0, |fork| fork.output_bytes()))?;
        Ok(self.advance(NextStep { id: step.id.clone(), writes, output, ..self.next_step(next) }))
    }

    fn next_step(&self, next: Link) -> NextStep {
        NextStep {
            branch: self.id,
            step: self.branch.step().expect("only a step ends"),
            id: None,
            status: StepStatus::Completed,
            writes: Vec::new(),
            output: Value::Null,
            next: Next(next),
        }
    }

    pub(super) fn check_state(&self, added_bytes: usize, freed_bytes: usize) -> Result<(), Cause> {
        let fits = self.execution.counts.state_bytes + added_bytes <= STATE_BYTES + freed_bytes;
        if fits { Ok(()) } else { Err(state_limit()) }
    }
}

fn state_limit() -> Cause {
    Cause::new(ErrorKind::Limit, format!("an execution's vars and outputs may take at most {} MiB", STATE_BYTES >> 20))
}
