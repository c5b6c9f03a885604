//! An execution as its users see it.

use crate::execution::Status;
use crate::{Execution, ExecutionId, Failure, RuleKey};
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use stepmill_rule::{StepIndex, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Queued,
    Processing,
    Completed,
    Failed,
    Killed,
    Skipped,
}

#[derive(Debug, thiserror::Error)]
#[error("expected one of {}", State::ALL.map(State::as_str).join(", "))]
pub struct UnknownState;

impl State {
    pub const ALL: [State; 6] =
        [Self::Queued, Self::Processing, Self::Completed, Self::Failed, Self::Killed, Self::Skipped];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "QUEUED",
            Self::Processing => "PROCESSING",
            Self::Completed => "COMPLETED",
            Self::Failed => "FAILED",
            Self::Killed => "KILLED",
            Self::Skipped => "SKIPPED",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Processing)
    }
}

impl FromStr for State {
    type Err = UnknownState;

    fn from_str(text: &str) -> Result<Self, UnknownState> {
        Self::ALL.into_iter().find(|state| state.as_str().eq_ignore_ascii_case(text)).ok_or(UnknownState)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: ExecutionId,
    pub key: RuleKey,
    pub version: u32,
    pub object: Option<String>,
    pub event_id: String,
    pub state: State,
    pub output: Value,
    pub failure: Option<Failure>,
    pub waiting: Vec<Waiting>,
    pub triggered_us: i64,
    pub started_us: i64,
    pub ended_us: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Waiting {
    /// In the execution's version of the rule, which knows the step's name.
    pub step: StepIndex,
    /// The index in each enclosing loop, outermost first.
    pub pass: Vec<u32>,
    pub what: WaitingFor,
    /// When the wait began: for a call, the start of this attempt.
    pub since_us: i64,
    /// Absent for a call, which ends within the step's `timeout`.
    pub until_us: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    Sleep,
    Call,
    Retry,
}

/// A wide fan-out waits in more places than anyone reads.
const MOST_WAITS: usize = 100;

impl Execution {
    pub fn summary(&self) -> Summary {
        Summary {
            id: self.id,
            key: self.key.clone(),
            version: self.version,
            object: self.object.clone(),
            event_id: self.origin.id.clone(),
            state: self.state,
            output: self.output.clone(),
            failure: self.failure.clone().filter(|_| self.state.has_ended()),
            waiting: if self.state.has_ended() { Vec::new() } else { self.waits().take(MOST_WAITS).collect() },
            triggered_us: self.origin.time_us,
            started_us: self.started_us,
            ended_us: self.state.has_ended().then_some(self.stamp),
        }
    }

    fn waits(&self) -> impl Iterator<Item = Waiting> {
        self.branches.iter().filter_map(|(id, branch)| {
            let (what, since_us, until_us) = match branch.status {
                Status::Sleeping { until_us } => (WaitingFor::Sleep, branch.since_us, Some(until_us)),
                Status::BackingOff { until_us, .. } => (WaitingFor::Retry, branch.since_us, Some(until_us)),
                Status::Calling { since_us, .. } => (WaitingFor::Call, since_us, None),
                Status::Ready | Status::Forked(_) | Status::Failed => return None,
            };
            Some(Waiting { step: branch.step()?, pass: self.pass_of(*id), what, since_us, until_us })
        })
    }
}
