//! Signals, and the steps that wait for them.

use super::completion::Completion;
use super::scope::BranchScope;
use super::{Decided, Stall, Turn};
use crate::failure::Cause;
use crate::ids::digest;
use crate::{Execution, Pause, SideEffect, Signal, Signalled, Transition};
use stepmill_rule::limits::STATE_BYTES;
use stepmill_rule::{Name, Step, Value, Wait, is_valid_name};

/// What a queued signal and a remembered key count for, so that the limit bounds their number too.
pub(crate) const SIGNAL_OVERHEAD_BYTES: usize = 64;
pub(crate) const SIGNAL_KEY_BYTES: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("the execution's vars, outputs and queued signals would take more than {} MiB", STATE_BYTES >> 20)]
pub struct SignalsFull;

impl Execution {
    /// `None` for a repeat, and once the execution has ended.
    pub fn decide_signal(&self, signal: Signal) -> Result<Option<Transition>, SignalsFull> {
        if self.state.has_ended() || signal.key.as_ref().is_some_and(|key| self.signal_keys.contains(&digest(key))) {
            return Ok(None);
        }
        let fits = self.counts.state_bytes + signal.data.size() + SIGNAL_OVERHEAD_BYTES <= STATE_BYTES;
        fits.then_some(Some(Transition::Signalled(Signalled { signal }))).ok_or(SignalsFull)
    }
}

pub(super) fn checked_name(value: &Value, what: &str) -> Result<Name, Cause> {
    let name = value.as_str().filter(|name| is_valid_name(name));
    name.map(Name::from).ok_or_else(|| Cause::expression(format!("{} is not a valid name for {what}", value.to_json())))
}

impl Turn<'_> {
    pub(super) fn begin_wait(&self, step: &Step, wait: &Wait) -> Decided {
        let name = checked_name(&wait.signal.render(&self.scope())?, "a signal")?;
        let until_us = wait.deadline.as_ref().map(|deadline| self.deadline(deadline)).transpose()?;
        match self.end_wait(step, wait, &name, until_us) {
            Err(Stall::Idle) => self.pause(Pause::ForSignal { name }, until_us),
            decided => decided,
        }
    }

    /// A signal that has come wins over a deadline that has passed.
    pub(super) fn end_wait(&self, step: &Step, wait: &Wait, name: &Name, until_us: Option<i64>) -> Decided {
        let result = |received: bool, data| Value::map([("received", received.into()), ("data", data)]);
        for (place, held) in (0..).zip(self.execution.signals.get(name).into_iter().flatten()) {
            let scope = BranchScope { extra: Some(("data", &held.value)), ..self.scope() };
            if wait.guard.as_ref().map_or(Ok(true), |guard| guard.test(&scope))? {
                let side_effect = SideEffect::SignalTaken { name: name.clone(), place };
                let completion = Completion::of(result(true, held.value.clone()));
                return self.complete(step, Completion { side_effect, freed_bytes: held.size(), ..completion });
            }
        }
        match until_us.is_some_and(|until_us| until_us <= self.now_us) {
            true => self.complete(step, Completion::of(result(false, Value::Null))),
            false => Err(Stall::Idle),
        }
    }
}
