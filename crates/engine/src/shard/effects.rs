//! What others get to see of a record: calls, and messages for other topics.

use super::Send;
use bytes::Bytes;
use stepmill_core::{BranchId, ChildEnding, Dispatch, Execution, ExecutionId, Parent, Summary, Transition};
use stepmill_ports::{MAX_MESSAGE_BYTES, Message, Shard, Topic};
use stepmill_rule::Value;
use stepmill_wire::{Avro, Command, Order, Outcome, Trigger};

/// JSON's escapes can make a value six times its size, so one below this surely fits in a message.
const SAFE_BYTES: usize = MAX_MESSAGE_BYTES / 8;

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
            stepmill_core::Effect::KillChild(child) => {
                Self::Send(Send::KillChild { child, tenant: execution.key.tenant().into() })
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

    /// The outcome, and the reply to a parent that waits.
    pub fn of_ending(execution: &Execution, key: Bytes, shards: u32) -> impl Iterator<Item = Self> {
        let mut summary = execution.summary();
        if let Some(failure) = summary.failure.as_mut().filter(|failure| failure.response.size() > SAFE_BYTES) {
            failure.response = Value::Null;
        }
        let reply = execution.parent.and_then(|parent| {
            let Summary { id: child, state, output, failure, .. } = summary.clone();
            let ending = ChildEnding { branch: parent.branch?, child, state, output, failure };
            Some(Self::command(parent.execution, execution.key.tenant(), Order::Reply(ending), shards))
        });
        let outcome = Self::send(Topic::Outcomes, execution.id.shard(shards), key, Outcome::from(summary).encode());
        reply.into_iter().chain([outcome])
    }
}

pub fn has_huge_outcome(transition: &Transition) -> bool {
    const HEADROOM_BYTES: usize = 64 << 10;
    let Transition::Ended(ended) = transition else { return false };
    ended.output.size() > SAFE_BYTES && ended.output.to_json().len() > MAX_MESSAGE_BYTES - HEADROOM_BYTES
}
