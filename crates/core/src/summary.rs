//! An execution as its users see it.

use crate::execution::{Kind, Status};
use crate::{Execution, ExecutionId, Failure, Gate, RuleKey};
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use stepmill_rule::{Name, StepIndex, Value};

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
    /// What `stop` said, why it was skipped, or which `undo` failed.
    pub reason: Option<String>,
    pub resumes: u32,
    pub parent: Option<ExecutionId>,
    pub waiting: Vec<Waiting>,
    pub triggered_us: i64,
    pub started_us: i64,
    pub ended_us: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Waiting {
    /// In the execution's version of the rule, which knows the step's name. Absent at a gate.
    pub step: Option<StepIndex>,
    /// The index in each enclosing loop, outermost first.
    pub pass: Vec<u32>,
    pub what: WaitingFor,
    pub signal: Option<Name>,
    pub child: Option<ExecutionId>,
    /// When the wait began: for a call, the start of this attempt.
    pub since_us: i64,
    /// The wait's own deadline or that of a step around it. A call also ends within its `timeout`.
    pub until_us: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    Sleep,
    Call,
    Retry,
    Signal,
    Callback,
    Child,
    Debounce,
    Throttle,
    Concurrency,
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
            reason: self.reason.clone(),
            resumes: self.counts.resumes,
            parent: self.parent.map(|parent| parent.execution),
            waiting: if self.state.has_ended() {
                Vec::new()
            } else {
                self.wait_at_gate().into_iter().chain(self.waits()).take(MOST_WAITS).collect()
            },
            triggered_us: self.origin.time_us,
            started_us: self.started_us,
            ended_us: self.ended_us,
        }
    }

    fn wait_at_gate(&self) -> Option<Waiting> {
        let passage = self.gates.as_ref()?.passage;
        let what = match passage.gate {
            Gate::Debounce => WaitingFor::Debounce,
            Gate::Throttle => WaitingFor::Throttle,
            Gate::Concurrency => WaitingFor::Concurrency,
            Gate::Holding | Gate::Through => return None,
        };
        let (since_us, until_us) = (passage.place.map_or(self.started_us, |_| passage.queued_us), passage.until_us);
        Some(Waiting { step: None, pass: Vec::new(), what, signal: None, child: None, since_us, until_us })
    }

    fn waits(&self) -> impl Iterator<Item = Waiting> {
        self.branches.iter().filter(|(_, branch)| !branch.is_halted).filter_map(|(id, branch)| {
            let (mut signal, mut child, mut since_us) = (None, None, branch.since_us);
            let what = match &branch.status {
                Status::Sleeping { .. } => WaitingFor::Sleep,
                Status::BackingOff { .. } => WaitingFor::Retry,
                Status::Calling { since_us: attempted_us, is_parked, .. } => {
                    since_us = *attempted_us;
                    if *is_parked { WaitingFor::Callback } else { WaitingFor::Call }
                }
                Status::AwaitingSignal { name, .. } => {
                    signal = Some(name.clone());
                    WaitingFor::Signal
                }
                Status::AwaitingChild { child: id, .. } => {
                    child = Some(*id);
                    WaitingFor::Child
                }
                Status::Open(open) if matches!(open.kind, Kind::Supervised { is_backing_off: true, .. }) => {
                    WaitingFor::Retry
                }
                Status::Ready | Status::Open(_) => return None,
            };
            let until_us = self.lineage(*id).filter_map(|(_, branch)| branch.wakes_at_us()).min();
            Some(Waiting {
                step: Some(branch.step()?),
                pass: self.pass_of(*id),
                what,
                signal,
                child,
                since_us,
                until_us,
            })
        })
    }
}
