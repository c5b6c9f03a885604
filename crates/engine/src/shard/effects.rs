//! What others get to see of a record: calls, and messages for other topics.

use super::Send;
use super::protocol::Event;
use bytes::Bytes;
use stepmill_core::{BranchId, ChildEnding, Dispatch, Execution, ExecutionId, Origin, Parent, Summary, Transition};
use stepmill_ports::{MAX_MESSAGE_BYTES, Message, Shard, Topic};
use stepmill_rule::limits::{EVENT_BYTES, VALUE_DEPTH};
use stepmill_rule::{Name, Value};
use stepmill_triggers::Occurrence;
use stepmill_wire::{Avro, Command, Field, Order, Outcome, Trigger};

/// JSON's escapes can make a value six times its size, so one below this surely fits in a message.
const SAFE_BYTES: usize = MAX_MESSAGE_BYTES / 8;

const FAILED: &str = "stepmill.execution.failed";

/// All but `EndCall` wait until the record counts.
pub enum Effect {
    Call(BranchId),
    EndCall(BranchId),
    Send(Send),
}

impl Effect {
    pub fn of(effect: stepmill_core::Effect, execution: &Execution, shards: u32) -> Self {
        match effect {
            stepmill_core::Effect::Call(branch) => Self::Call(branch),
            stepmill_core::Effect::Abandon(branch) => Self::EndCall(branch),
            stepmill_core::Effect::Dispatch(dispatch, waiter) => Self::dispatch(*dispatch, waiter, execution, shards),
            stepmill_core::Effect::Emit(emitted) => {
                Self::event(emitted.event_type, emitted.event_id, emitted.event, execution)
            }
            stepmill_core::Effect::Order(id, nudge) => {
                Self::command(id, execution.key.tenant(), Order::Flow { nudge }, shards)
            }
            stepmill_core::Effect::KillChild { child, force } => {
                Self::Send(Send::KillChild { child, force, tenant: execution.key.tenant().into() })
            }
        }
    }

    pub fn send(topic: Topic, shard: Shard, key: Bytes, value: Bytes) -> Self {
        Self::Send(Send::Message { topic, shard, message: Message { key, value } })
    }

    pub fn command(execution: ExecutionId, tenant: &str, order: Order, shards: u32) -> Self {
        let command = Command { execution, tenant: tenant.into(), triggers_end: 0, order };
        Self::send(Topic::Commands, execution.shard(shards), Bytes::new(), command.encode())
    }

    fn dispatch(dispatch: Dispatch, waiter: Option<BranchId>, sender: &Execution, shards: u32) -> Self {
        let Dispatch { rule, event_id, event, object, signal } = dispatch;
        let trigger = Trigger {
            tenant: rule.tenant().into(),
            rule: rule.rule().into(),
            id: event_id,
            payload: event.to_json(),
            kind: "call".into(),
            time_us: sender.stamp,
            object,
            signal: signal.map(Into::into),
            depth: sender.depth as i32 + 1,
            parent: Some(Parent { execution: sender.id, branch: waiter }),
            ..Trigger::default()
        };
        Self::send(Topic::Triggers, rule.shard(shards), rule.to_string().into(), trigger.encode())
    }

    fn event(event_type: Name, id: String, event: Value, sender: &Execution) -> Self {
        let headers = vec![Field { name: "ce-type".into(), value: event_type.clone() }];
        let origin = Origin { kind: "event".into(), id, time_us: sender.stamp, headers, query: Vec::new() };
        let occurrence = Occurrence { origin, payload: event.to_json(), event, depth: sender.depth + 1 };
        let reaches_sender = event_type != FAILED;
        Self::Send(Send::Event(Box::new(Event { event_type, occurrence, sender: sender.key.clone(), reaches_sender })))
    }

    fn failure_event(summary: &Summary, execution: &Execution) -> Option<Self> {
        let mut failure = summary.failure.clone()?;
        // An event has a smaller limit than a message, on its size and on its depth.
        if failure.response.size() > EVENT_BYTES / 8 || failure.response.depth() + 2 > VALUE_DEPTH {
            failure.response = Value::Null;
        }
        let event = Value::map([
            ("execution", summary.id.to_string().into()),
            ("rule", summary.key.rule().into()),
            ("version", Value::Int(summary.version.into())),
            ("object", summary.object.as_deref().map_or(Value::Null, Value::from)),
            ("error", failure.to_value()),
        ]);
        Some(Self::event(FAILED.into(), format!("{}.{}.failed", summary.id, execution.stamp), event, execution))
    }

    /// The outcome, the reply to a parent that waits, and the event that reports a failure.
    pub fn of_ending(execution: &Execution, key: Bytes, shards: u32) -> impl Iterator<Item = Self> {
        let mut summary = execution.summary();
        if let Some(failure) = summary.failure.as_mut().filter(|failure| failure.response.size() > SAFE_BYTES) {
            failure.response = Value::Null;
        }
        let failed = Self::failure_event(&summary, execution);
        let reply = execution.parent.and_then(|parent| {
            let Summary { id: child, state, output, failure, .. } = summary.clone();
            let ending = ChildEnding { branch: parent.branch?, child, state, output, failure };
            Some(Self::command(parent.execution, execution.key.tenant(), Order::Reply(ending), shards))
        });
        let outcome = Self::send(Topic::Outcomes, execution.id.shard(shards), key, Outcome::from(summary).encode());
        reply.into_iter().chain(failed).chain([outcome])
    }
}

pub fn has_huge_outcome(transition: &Transition) -> bool {
    const HEADROOM_BYTES: usize = 64 << 10;
    let Transition::Ended(ended) = transition else { return false };
    ended.output.size() > SAFE_BYTES && ended.output.to_json().len() > MAX_MESSAGE_BYTES - HEADROOM_BYTES
}
