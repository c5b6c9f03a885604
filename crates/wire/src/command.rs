use serde::{Deserialize, Serialize};
use stepmill_core::{ChildEnding, ExecutionId, Nudge, Report, Signal, Ticket};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub execution: ExecutionId,
    pub tenant: String,
    pub triggers_end: i64,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// With `force`, no `finally` and no `undo` runs.
    Kill {
        force: bool,
    },
    /// With the count of resumes that the caller saw, so that a repeat does nothing.
    Resume {
        resumes: u32,
    },
    Signal(Signal),
    Callback {
        ticket: Ticket,
        report: Report,
    },
    Reply(ChildEnding),
    Flow {
        nudge: Nudge,
    },
}

crate::avro::schema!(Command, "command.avsc");
