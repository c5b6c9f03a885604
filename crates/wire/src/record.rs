use bytes::Bytes;
use serde::{Deserialize, Serialize};
use stepmill_core::{ExecutionId, RuleKey, Signal, Transition};

/// One change to a shard. It counts only if it bears the latest claim's epoch and the next sequence number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub epoch: i64,
    pub sequence: i64,
    pub stamp: i64,
    /// Leaves room to spread one rule over several shards.
    pub lane: i32,
    pub used: Used,
    pub body: Body,
}

/// The input that a record uses up.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Used {
    Nothing,
    TriggerUsed { offset: i64 },
    CommandUsed { offset: i64 },
    TimerUsed { due_us: i64, execution: ExecutionId },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Body {
    /// Its offset is its writer's epoch. The other fields of the record mean nothing.
    Claim,
    Advanced {
        execution: ExecutionId,
        transition: Transition,
    },
    /// For a repeated trigger, a stale timer, and an order that comes too late.
    Passed,
    /// A command that overtook its execution's start, as it stood in `commands`.
    Kept {
        execution: ExecutionId,
        command: Bytes,
    },
    /// Holds the whole message, so that a new owner can send it again.
    Sent {
        topic: Destination,
        shard: u32,
        key: Bytes,
        value: Bytes,
    },
    /// A signal to an object becomes a command for each of its executions.
    Broadcast {
        tenant: String,
        executions: Vec<ExecutionId>,
        signal: Signal,
    },
    /// The ticks of a rule's schedule that are due, and when to look again.
    Scheduled {
        rule: RuleKey,
        version: u32,
        ticks_us: Vec<i64>,
        next_us: Option<i64>,
    },
    Purged {
        execution: ExecutionId,
        started_us: i64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    Triggers,
    Commands,
    DeadLetters,
}

crate::avro::schema!(Record, "step.avsc");

impl Record {
    pub fn claim() -> Self {
        Self { epoch: 0, sequence: 0, stamp: 0, lane: 0, used: Used::Nothing, body: Body::Claim }
    }

    /// The execution that this record changes or wakes.
    pub fn execution(&self) -> Option<ExecutionId> {
        match (&self.body, self.used) {
            (Body::Advanced { execution, .. }, _) => Some(*execution),
            (Body::Passed, Used::TimerUsed { execution, .. }) => Some(execution),
            _ => None,
        }
    }
}
