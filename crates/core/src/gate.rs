//! What flow control records. These types are written to `steps` with the transitions.

use crate::{CellWrite, ExecutionId};
use serde::{Deserialize, Serialize};

/// The key for each gate that the rule has, evaluated at the start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlowKeys {
    pub debounce: Option<String>,
    pub throttle: Option<String>,
    pub concurrency: Option<String>,
}

/// In the order in which they are passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Debounce,
    Throttle,
    Concurrency,
    /// Through, with a slot.
    Holding,
    Through,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub gate: Gate,
    /// If it waits at the gate for a time.
    pub until_us: Option<i64>,
    /// If it waits in the queue for a slot: where.
    pub place: Option<i64>,
    /// When it joined that queue, or the time that it booked at the throttle.
    pub queued_us: i64,
    /// It has left a free slot and a queue behind, and hands the one to the other before anything else.
    pub is_granting: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gated {
    pub passage: Passage,
    pub writes: Vec<CellWrite>,
    pub nudges: Vec<Nudged>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Nudged {
    pub execution: ExecutionId,
    pub nudge: Nudge,
}

/// From one execution of a rule to another. Give it to [`crate::Execution::decide_nudge`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Nudge {
    Admit { queued_us: i64 },
    Replace,
}
