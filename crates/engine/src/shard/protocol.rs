//! What a shard asks its owner for, and what it is told.

use super::{Admission, Staged};
use std::sync::Arc;
use stepmill_core::{BranchId, CallResult, Execution, ExecutionId, PendingCall};
use stepmill_definitions::RuleVersion;
use stepmill_ports::{LogError, Message, Offset, Shard, StoreError, Topic, Write};
use stepmill_tables::TableError;
use stepmill_tables::timers::{Timer, TimerKey};
use tokio::sync::oneshot;

pub enum Request {
    Prepare(Vec<Staged>),
    Load { purpose: Purpose, ids: Vec<ExecutionId> },
    ScanTimers { after: Option<TimerKey>, limit: usize },
    Call(CallRequest),
    Send(Vec<Send>),
    Write { phases: Vec<Vec<Write>>, released: [(Topic, Offset); 3] },
}

pub enum Reply {
    Appended,
    Prepared(Vec<Admission>),
    Loaded { purpose: Purpose, loaded: Vec<Loaded> },
    Timers(Vec<(TimerKey, Timer)>),
    Called { execution: ExecutionId, branch: BranchId, result: CallResult },
    Abandoned,
    Sent,
    Written,
}

#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Commands,
    Timers,
}

pub struct Loaded {
    pub execution: Execution,
    /// Not needed once the execution has ended.
    pub rule: Option<Arc<RuleVersion>>,
}

pub struct CallRequest {
    pub execution: ExecutionId,
    pub branch: BranchId,
    pub rule: Arc<RuleVersion>,
    pub call: PendingCall,
    /// Closes when the branch is cancelled.
    pub abandoned: oneshot::Receiver<()>,
}

/// A message for another topic than `steps`.
pub struct Send {
    pub topic: Topic,
    pub shard: Shard,
    pub message: Message,
}

/// Why an owner gives up its memory of the shard.
#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    /// It claims again, if the shard is still assigned to it.
    #[error("{0}")]
    Restart(String),
    /// Data is missing or unreadable. Going on would break a promise.
    #[error("{0}")]
    Halt(String),
}

impl From<LogError> for Interruption {
    fn from(error: LogError) -> Self {
        match error {
            LogError::Unavailable(_) => Self::Restart(error.to_string()),
            LogError::Gap(_) => Self::Halt(error.to_string()),
        }
    }
}

impl From<StoreError> for Interruption {
    fn from(error: StoreError) -> Self {
        Self::Restart(error.to_string())
    }
}

impl From<TableError> for Interruption {
    fn from(error: TableError) -> Self {
        match error {
            TableError::Store(error) => error.into(),
            TableError::Unreadable(why) => Self::Halt(why),
        }
    }
}
