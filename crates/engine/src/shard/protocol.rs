//! What a shard asks its owner for, and what it is told.

use super::{Admission, Staged};
use bytes::Bytes;
use std::sync::Arc;
use stepmill_core::{CallResult, Execution, ExecutionId, PendingCall, RuleKey};
use stepmill_definitions::RuleVersion;
use stepmill_ports::{LogError, Message, Offset, Shard, StoreError, Topic, Write};
use stepmill_rule::Name;
use stepmill_tables::TableError;
use stepmill_tables::cells::{Cell, CellKey};
use stepmill_tables::timers::{Timer, TimerKey};
use stepmill_triggers::{Occurrence, RouteError};
use tokio::sync::oneshot;

pub enum Request {
    Prepare(Vec<Staged>),
    Load { purpose: Purpose, ids: Vec<ExecutionId> },
    ScanTimers { after: Option<TimerKey>, limit: usize },
    LoadCells(Vec<CellKey>),
    Call(CallRequest),
    Send(Vec<Send>),
    Write { phases: Vec<Vec<Write>>, released: [(Topic, Offset); 3] },
}

pub enum Reply {
    Appended,
    Prepared(Vec<Admission>),
    Loaded { purpose: Purpose, loaded: Vec<Loaded> },
    Timers(Vec<(TimerKey, Timer)>),
    Cells(Vec<(CellKey, Cell)>),
    Called { execution: ExecutionId, attempt: i64, result: CallResult },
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
    /// Not needed once the execution has completed.
    pub rule: Option<Arc<RuleVersion>>,
}

pub struct CallRequest {
    pub execution: ExecutionId,
    /// The sequence number of the attempt's record.
    pub attempt: i64,
    pub rule: Arc<RuleVersion>,
    pub call: PendingCall,
    /// Closes when the branch is cancelled.
    pub abandoned: oneshot::Receiver<()>,
}

/// A message for another topic than `steps`.
pub enum Send {
    Message {
        topic: Topic,
        shard: Shard,
        message: Message,
    },
    /// For the rules that listen.
    Event(Box<Event>),
    /// A rule, its version, and the time.
    Tick(RuleKey, u32, i64),
    DeadLetter(Bytes),
    /// Becomes a command once the child's start is in the log, as it has to name an offset past that.
    KillChild {
        force: bool,
        child: ExecutionId,
        tenant: String,
    },
}

pub struct Event {
    pub event_type: Name,
    pub occurrence: Occurrence,
    pub sender: RuleKey,
    /// A rule does not hear of its own failures.
    pub reaches_sender: bool,
}

impl Send {
    pub fn weight(&self) -> usize {
        let bytes = match self {
            Self::Message { message: Message { value, .. }, .. } | Self::DeadLetter(value) => value.len(),
            Self::Event(event) => event.occurrence.payload.len(),
            Self::Tick(..) | Self::KillChild { .. } => 0,
        };
        size_of::<Self>() + bytes
    }
}

/// Why an owner gives up its memory of the shard.
#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    /// It claims again, if the shard is still assigned to it.
    #[error("{0}")]
    Restart(String),
    /// Rows do not fit together. A later owner's may have been read, so it halts only if new claims find the same.
    #[error("{0}")]
    Doubt(String),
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

impl From<RouteError> for Interruption {
    fn from(error: RouteError) -> Self {
        match error {
            RouteError::Unavailable(outage) => Self::Restart(outage.to_string()),
            RouteError::Unreadable(why) => Self::Halt(why),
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
