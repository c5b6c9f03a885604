//! Steps that reach other executions: `call`, `stepmill.signal` and `stepmill.emit`.

use super::completion::Completion;
use super::wait::checked_name;
use super::{Decided, Stall, Turn};
use crate::execution::Status;
use crate::failure::Cause;
use crate::{
    ChildEnding, Dispatch, Emission, ErrorKind, Execution, ExecutionId, Exit, Exited, Pause, RuleKey, SideEffect,
    State, Transition,
};
use stepmill_rule::limits::{CALL_DEPTH, EVENT_BYTES, OBJECT_BYTES, SIGNAL_BYTES};
use stepmill_rule::{ChildCall, Rule, Step, Template, Value, is_valid_event_type};

impl Turn<'_> {
    pub(super) fn call_rule(&self, step: &Step, call: &ChildCall) -> Decided {
        if self.execution.depth as usize >= CALL_DEPTH {
            return Err(Cause::limit(format!("rules may start rules at most {CALL_DEPTH} deep")).into());
        }
        let scope = self.scope();
        let event = call.input.as_ref().map_or(Ok(Value::Null), |input| input.render(&scope))?;
        let start = self.dispatch(&call.rule.render(&scope)?, event, EVENT_BYTES)?;
        if call.wait {
            return self.pause(Pause::ForChild { start, undo: self.undo(step, &scope, None) }, None);
        }
        let child = ExecutionId::for_event(&start.rule, &start.event_id);
        let completion = Completion::of(Value::map([("execution", child.to_string().into())]));
        self.complete(step, Completion { side_effect: SideEffect::Dispatch(start), ..completion })
    }

    pub(super) fn send_signal(&self, step: &Step, input: &Template) -> Decided {
        let input = input.render(&self.scope())?;
        let [rule, object, name, data] =
            ["rule", "object", "name", "data"].map(|key| input.get(key).cloned().unwrap_or_default());
        let is_label = !matches!(object, Value::Null | Value::List(_) | Value::Map(_));
        let object = Some(object.to_text()).filter(|object| is_label && (1..=OBJECT_BYTES).contains(&object.len()));
        let object = object.ok_or_else(|| {
            Cause::expression(format!("`object` must be a number, or text of 1 to {OBJECT_BYTES} bytes"))
        })?;
        let mut signal = self.dispatch(&rule, data, SIGNAL_BYTES)?;
        (signal.object, signal.signal) = (Some(object), Some(checked_name(&name, "a signal")?));
        self.complete(step, Completion { side_effect: SideEffect::Dispatch(signal), ..Completion::default() })
    }

    pub(super) fn emit_event(&self, step: &Step, input: &Template) -> Decided {
        let input = input.render(&self.scope())?;
        let [event_type, event] = ["type", "data"].map(|key| input.get(key).cloned().unwrap_or_default());
        let Some(event_type) = event_type.as_str().filter(|text| is_valid_event_type(text)) else {
            return Err(Cause::expression(format!("{} is not a valid type for an event", event_type.to_json())).into());
        };
        let emission = Emission { event_type: event_type.into(), event_id: self.event_id(&event, EVENT_BYTES)?, event };
        self.complete(
            step,
            Completion { side_effect: SideEffect::Emission(Box::new(emission)), ..Completion::default() },
        )
    }

    fn dispatch(&self, rule: &Value, event: Value, most_bytes: usize) -> Result<Box<Dispatch>, Cause> {
        let rule = RuleKey::new(self.execution.key.tenant(), &checked_name(rule, "a rule")?);
        Ok(Box::new(Dispatch { rule, event_id: self.event_id(&event, most_bytes)?, event, object: None, signal: None }))
    }

    /// For an event that is small enough. It comes from the count of those recorded, so a resend is a repeat and a
    /// new attempt is not.
    fn event_id(&self, event: &Value, most_bytes: usize) -> Result<String, Cause> {
        // Escapes can make the text six times the size.
        if event.size() > most_bytes / 6 && event.to_json().len() > most_bytes {
            return Err(Cause::limit(format!(
                "what is sent to another rule may take at most {} MiB",
                most_bytes >> 20
            )));
        }
        let Execution { id, started_us, counts, .. } = self.execution;
        Ok(format!("{id}.{started_us}.{}", counts.dispatches))
    }
}

impl Execution {
    /// `None` if no step waits for this child, as after a repeat of its ending.
    pub fn decide_child_ending(&self, rule: &Rule, ending: ChildEnding, now_us: i64) -> Option<Transition> {
        let ChildEnding { branch, child, state, output, failure } = ending;
        let (turn, step) = self.live_turn(rule, branch, now_us)?;
        if !matches!(turn.branch.status, Status::AwaitingChild { child: awaited, .. } if awaited == child) {
            return None;
        }
        if turn.branch.is_cancelled {
            return Some(Transition::Exited(Exited { branch, exit: Exit::Relayed, in_doubt: true }));
        }
        let message = match (state, &failure) {
            (State::Completed, _) => return turn.or_exit(turn.complete_call(step, output)).ok(),
            (State::Skipped, Some(refusal)) => format!("the child did not start: {}", refusal.message),
            (State::Skipped, None) => format!("the child {child} was skipped by its flow control"),
            (_, Some(failure)) => format!("the child {child} failed at {}: {}", failure.step, failure.message),
            (_, None) => format!("the child {child} was killed"),
        };
        let response = failure.map(|failure| failure.to_value()).unwrap_or_default();
        // Each level of a chain would otherwise nest the error deeper.
        let response = if response.depth() < stepmill_rule::limits::VALUE_DEPTH - 1 { response } else { Value::Null };
        turn.or_exit(Err(Stall::from(Cause { kind: ErrorKind::Child, message, response }))).ok()
    }
}
