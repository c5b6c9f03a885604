//! Attempts, their results, and when to try again.

use super::Turn;
use super::scope::FrozenScope;
use crate::execution::Status;
use crate::failure::Cause;
use crate::{Attempted, BranchId, Call, CallFailure, CallResult, ErrorKind, Execution, Paused, Transition, Verdict};
use std::fmt::Write;
use std::time::Duration;
use stepmill_rule::{Action, Name, Repeat, Rule, Step, StepIndex, StepKind, Value};

/// A service that asks for a longer pause is tried again after this one.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A call whose attempt has been recorded, and that lacks only its secrets.
pub struct PendingCall {
    step: StepIndex,
    idempotency_key: String,
    input: PendingInput,
}

enum PendingInput {
    Recorded(Value),
    /// The record has `***` in it, so `with` is evaluated again, on the same values.
    Confidential(FrozenScope),
}

fn action_of(step: &Step) -> &Action {
    let StepKind::Action(action) = &step.kind else { unreachable!("{} makes no call", step.path) };
    action
}

impl PendingCall {
    pub fn secret_names<'a>(&self, rule: &'a Rule) -> &'a [Name] {
        &action_of(&rule.steps[self.step as usize]).secrets
    }

    /// `secrets` maps the names to their values, and leaves out those that are not set.
    pub fn reveal(self, rule: &Rule, secrets: Vec<(Name, String)>) -> Result<Call, CallFailure> {
        let action = action_of(&rule.steps[self.step as usize]);
        let (input, confidential) = match self.input {
            PendingInput::Recorded(input) => (input, Vec::new()),
            PendingInput::Confidential(mut scope) => {
                if let Some(name) = action.secrets.iter().find(|name| secrets.iter().all(|(set, _)| set != *name)) {
                    return Err(CallFailure::definite(ErrorKind::Expression, format!("the secret {name} is not set")));
                }
                scope.bind(
                    "secrets",
                    Value::map(secrets.iter().map(|(name, text)| (name.clone(), text.as_str().into()))),
                );
                let (input, mut computed) = action.input.render_confidential(&scope).map_err(|error| {
                    let Cause { kind, message, .. } = error.into();
                    CallFailure::definite(kind, message)
                })?;
                computed.extend(secrets.into_iter().map(|(_, text)| text));
                (input, computed)
            }
        };
        let idempotency_key = self.idempotency_key;
        Ok(Call { action: action.name.clone(), input, idempotency_key, timeout: action.timeout, confidential })
    }
}

impl CallFailure {
    /// One that is not tried again.
    pub fn definite(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, response: None, verdict: Verdict::Final, retry_after: None }
    }
}

impl Execution {
    /// `None` if the branch has been cancelled since its attempt was decided.
    pub fn pending_call(&self, rule: &Rule, id: BranchId) -> Option<PendingCall> {
        let branch = self.branches.get(&id).filter(|_| !self.state.has_ended() && !self.is_stopping())?;
        let Status::Calling { input, .. } = &branch.status else { return None };
        let turn = self.turn(rule, id, self.stamp);
        let step = branch.step()?;
        let mut idempotency_key = format!("{}.{step}", self.id);
        for index in self.pass_of(id) {
            _ = write!(idempotency_key, ".{index}");
        }
        let input = match action_of(turn.step()?).secrets.is_empty() {
            true => PendingInput::Recorded(input.value.clone()),
            false => PendingInput::Confidential(turn.scope().freeze()),
        };
        Some(PendingCall { step, idempotency_key, input })
    }

    /// `None` if the result comes too late.
    pub fn decide_result(&self, rule: &Rule, id: BranchId, result: CallResult, now_us: i64) -> Option<Transition> {
        let branch = self.branches.get(&id).filter(|_| !self.state.has_ended())?;
        let Status::Calling { attempt, .. } = branch.status else { return None };
        let turn = self.turn(rule, id, now_us);
        let step = turn.step()?;
        Some(turn.or_fail(match result {
            Ok(result) => turn.complete(step, result, step.next),
            Err(failure) => turn.retry(step, attempt, failure),
        }))
    }
}

impl Turn<'_> {
    pub(super) fn attempt(&self, action: &Action, attempt: u32) -> Result<Transition, Cause> {
        let input = action.input.render_redacted(&self.scope())?;
        Ok(Transition::Attempted(Attempted { branch: self.id, attempt, input }))
    }

    /// The owner that recorded this attempt is gone. The repeat does not use up one of the step's attempts.
    pub(super) fn attempt_again(&self, action: &Action, attempt: u32) -> Result<Transition, Cause> {
        if action.repeat == Repeat::Never {
            let message = "the engine stopped while this call was in flight, and `once` forbids a repeat";
            return Err(Cause::new(ErrorKind::InDoubt, message));
        }
        self.attempt(action, attempt)
    }

    fn retry(&self, step: &Step, attempt: u32, failure: CallFailure) -> Result<Transition, Cause> {
        let Action { retry, repeat, .. } = action_of(step);
        let may_repeat = match (failure.verdict, repeat) {
            (Verdict::NothingHappened, _) => true,
            (Verdict::Final, _) | (_, Repeat::Never) => false,
            (Verdict::HarmlessToRepeat, _) => true,
            (Verdict::MayHaveHappened, repeat) => *repeat == Repeat::Always,
        };
        let cause =
            Cause { kind: failure.kind, message: failure.message, response: failure.response.unwrap_or_default() };
        if !may_repeat || attempt >= retry.attempts {
            return Err(cause);
        }
        // Up to a quarter more, so that executions which failed together do not come back together.
        let jitter = (self.execution.id.entropy() ^ u64::from(self.id)).rotate_right(attempt * 8 % 64) as u8;
        let backoff = retry.backoff.saturating_mul(1 << (attempt - 1).min(31));
        let backoff = backoff.saturating_add(backoff / 1024 * u32::from(jitter)).min(retry.max_backoff);
        let pause = backoff.max(failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
        let until_us = self.after(pause).max(self.now_us + 1);
        Ok(Transition::Paused(Paused { branch: self.id, until_us, failure: Some(cause.at(step.name())) }))
    }
}
