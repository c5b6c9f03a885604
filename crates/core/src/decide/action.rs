//! Attempts, their results, and when to try again.

use super::completion::Completion;
use super::scope::FrozenScope;
use super::{Decided, Stall, Surroundings, Turn};
use crate::execution::Status;
use crate::failure::Cause;
use crate::ids::digest;
use crate::{
    Attempted, BranchId, Call, CallFailure, CallResult, ErrorKind, Execution, ExecutionId, Pause, SignedLink, Signer,
    Ticket, Transition, Verdict,
};
use std::fmt::Write;
use std::time::Duration;
use stepmill_rule::{Action, Name, Repeat, Retry, Rule, Scope, Step, StepKind, Value};

/// A service that asks for a longer pause is tried again after this one.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A call whose attempt has been recorded, and that lacks only its secrets and links.
pub struct PendingCall {
    pub ticket: Ticket,
    idempotency_key: String,
    input: PendingInput,
}

enum PendingInput {
    Recorded(Value),
    /// The record has `***` in it, so `with` is evaluated again, on the same values.
    Confidential {
        scope: FrozenScope,
        tenant: Name,
        execution: ExecutionId,
    },
}

pub(super) fn action_of(step: &Step) -> &Action {
    let StepKind::Action(action) = &step.kind else { unreachable!("{} makes no call", step.path) };
    action
}

/// What `with` sees beyond the branch's scope.
struct Confidences<'a> {
    scope: FrozenScope,
    sign: &'a (dyn Fn(&str, &Value) -> String + Send + Sync),
}

impl Scope for Confidences<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.scope.get(name).cloned()
    }

    fn signal_url(&self, name: &str, data: &Value) -> Option<String> {
        Some((self.sign)(name, data))
    }
}

impl PendingCall {
    pub fn secret_names<'a>(&self, rule: &'a Rule) -> &'a [Name] {
        &action_of(&rule.steps[self.ticket.step as usize]).secrets
    }

    /// `secrets` maps the names to their values, and leaves out those that are not set.
    pub fn reveal(self, rule: &Rule, secrets: Vec<(Name, String)>, signer: &dyn Signer) -> Result<Call, CallFailure> {
        let Self { ticket, idempotency_key, input } = self;
        let action = action_of(&rule.steps[ticket.step as usize]);
        let (input, confidential) = match input {
            PendingInput::Recorded(input) => (input, Vec::new()),
            PendingInput::Confidential { mut scope, tenant, execution } => {
                if let Some(name) = action.secrets.iter().find(|name| secrets.iter().all(|(set, _)| set != *name)) {
                    return Err(CallFailure::definite(ErrorKind::Expression, format!("the secret {name} is not set")));
                }
                scope.insert(
                    "secrets".into(),
                    Value::map(secrets.iter().map(|(name, text)| (name.clone(), text.as_str().into()))),
                );
                if action.callback.is_some() {
                    let url = signer.url(&SignedLink::Callback {
                        tenant: tenant.clone(),
                        execution,
                        ticket,
                        secrets: action.secrets.clone(),
                    });
                    scope.insert("callback".into(), Value::map([("url", url.into())]));
                }
                let sign = |name: &str, data: &Value| {
                    let key = format!("{:x}", digest(&format!("{idempotency_key} {name} {}", data.to_json())));
                    signer.url(&SignedLink::Signal {
                        tenant: tenant.clone(),
                        execution,
                        name: name.into(),
                        data: data.clone(),
                        key,
                    })
                };
                let (input, mut computed) =
                    action.input.render_confidential(&Confidences { scope, sign: &sign }).map_err(|error| {
                        let Cause { kind, message, .. } = error.into();
                        CallFailure::definite(kind, message)
                    })?;
                computed.extend(secrets.into_iter().map(|(_, text)| text));
                (input, computed)
            }
        };
        Ok(Call { action: action.name.clone(), input, idempotency_key, timeout: action.timeout, confidential })
    }
}

impl CallFailure {
    /// One that is not tried again.
    pub fn definite(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, response: None, verdict: Verdict::Final, retry_after: None }
    }

    /// Any status is an answer. A reply that was too large to read is none.
    fn leaves_doubt(&self) -> bool {
        let is_unanswered = matches!(self.verdict, Verdict::HarmlessToRepeat | Verdict::MayHaveHappened);
        self.kind != ErrorKind::Http && (is_unanswered || self.kind == ErrorKind::Limit)
    }
}

impl Execution {
    /// `None` if the branch has been cancelled since its attempt was decided.
    pub fn pending_call(&self, rule: &Rule, id: BranchId) -> Option<PendingCall> {
        let (turn, step) = self.live_turn(rule, id, self.stamp)?;
        let Status::Calling { input, .. } = &turn.branch.status else { return None };
        let ticket = turn.ticket()?;
        let mut idempotency_key = format!("{}.{}", self.id, ticket.step);
        for index in self.pass_of(id) {
            _ = write!(idempotency_key, ".{index}");
        }
        if ticket.generation > 0 {
            _ = write!(idempotency_key, "-{}", ticket.generation);
        }
        let input = match action_of(step).is_confidential {
            true => PendingInput::Confidential {
                scope: turn.scope().freeze(),
                tenant: self.key.tenant().into(),
                execution: self.id,
            },
            false => PendingInput::Recorded(input.value.clone()),
        };
        Some(PendingCall { ticket, idempotency_key, input })
    }

    /// `None` if the result comes too late.
    pub fn decide_result(&self, rule: &Rule, id: BranchId, result: CallResult, now_us: i64) -> Option<Transition> {
        let (turn, step) = self.live_turn(rule, id, now_us)?;
        let Status::Calling { attempt, since_us, is_parked: false, .. } = turn.branch.status else { return None };
        let decided = match (result, &action_of(step).callback) {
            (Ok(result), Some(callback)) if result.get("status") == Some(&Value::Int(202)) => {
                turn.park(callback, since_us)
            }
            (Ok(result), _) => turn.complete_call(step, result),
            (Err(failure), _) => turn.retry(step, attempt, failure),
        };
        turn.or_exit(decided).ok()
    }
}

impl Turn<'_> {
    pub(super) fn attempt(&self, step: &Step, attempt: u32, around: &Surroundings<'_>) -> Decided {
        if !around.may_call {
            return Err(Stall::NeedsSlot);
        }
        let scope = self.scope();
        let input = action_of(step).input.render_redacted(&scope)?;
        Ok(Transition::Attempted(Attempted { branch: self.id, attempt, input, undo: self.undo(step, &scope, None) }))
    }

    /// The owner that recorded this attempt is gone. The repeat does not use up one of the step's attempts.
    pub(super) fn attempt_again(&self, step: &Step, attempt: u32, around: &Surroundings<'_>) -> Decided {
        if action_of(step).repeat == Repeat::Never {
            let message = "the engine stopped while this call was in flight, and `once` forbids a repeat";
            return Err(Stall::Failed { cause: Cause::new(ErrorKind::InDoubt, message), in_doubt: true });
        }
        self.attempt(step, attempt, around)
    }

    /// The call has taken effect, even if the step's `output` now fails.
    pub(super) fn complete_call(&self, step: &Step, result: Value) -> Decided {
        self.complete(step, Completion::of(result)).map_err(|stall| match stall {
            Stall::Failed { cause, .. } => Stall::Failed { cause, in_doubt: true },
            stall => stall,
        })
    }

    pub(super) fn retry(&self, step: &Step, attempt: u32, failure: CallFailure) -> Decided {
        let Action { retry, repeat, .. } = action_of(step);
        let may_repeat = match (failure.verdict, repeat) {
            (Verdict::NothingHappened, _) => true,
            (Verdict::Final, _) | (_, Repeat::Never) => false,
            (Verdict::HarmlessToRepeat, _) => true,
            (Verdict::MayHaveHappened, repeat) => *repeat == Repeat::Always,
        };
        let in_doubt = failure.leaves_doubt();
        let cause =
            Cause { kind: failure.kind, message: failure.message, response: failure.response.unwrap_or_default() };
        if !may_repeat || attempt >= retry.attempts {
            return Err(Stall::Failed { cause, in_doubt });
        }
        let pause = self.backoff(retry, attempt).max(failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
        self.pause(Pause::Backoff { failure: Some(cause.at(step.name())), in_doubt }, Some(self.after(pause)))
    }

    /// Doubling, and up to a quarter more, so that executions which failed together do not come back together.
    pub(super) fn backoff(&self, retry: &Retry, attempt: u32) -> Duration {
        let jitter = (self.execution.id.entropy() ^ u64::from(self.id)).rotate_right(attempt % 8 * 8) as u8;
        let backoff = retry.backoff.saturating_mul(1 << attempt.saturating_sub(1).min(31));
        backoff.saturating_add(backoff / 1024 * u32::from(jitter)).min(retry.max_backoff)
    }
}
