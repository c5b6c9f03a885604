//! What can happen to an execution. These types are written to `steps` as `schemas/step.avsc` describes them.

use crate::{BranchId, Failure, Origin, RuleKey, State, packed};
use serde::{Deserialize, Serialize};
use stepmill_rule::{Link, Name, StepIndex, Value};

/// | The branch is | Transition | Then it is |
/// |---|---|---|
/// | ready, sleeping, calling, or forked and joined | `NextStep` | ready at the next step |
/// | the same, or at its end | `BranchJoin` | gone, and counted by its fork |
/// | ready | `Forked` | forked |
/// | ready, backing off, or calling under a former owner | `Attempted` | calling |
/// | ready or calling | `Paused` | sleeping or backing off |
/// | anything | `StepFailed` | failed, and the execution ends next |
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Transition {
    Started(Box<Started>),
    NextStep(NextStep),
    Forked(Forked),
    BranchJoin(BranchJoin),
    Attempted(Attempted),
    Paused(Paused),
    StepFailed(StepFailed),
    Ended(Ended),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub rule: RuleKey,
    pub version: u32,
    pub object: Option<String>,
    pub origin: Origin,
    /// The event, as JSON text.
    pub payload: String,
    pub vars: Vec<Variable>,
    pub first: Next,
    /// A kill overtook this start.
    pub killed: bool,
    /// The rule's `vars` could not be evaluated.
    pub failure: Option<Failure>,
    /// Saves parsing `payload` again.
    #[serde(skip)]
    pub event: Option<Value>,
}

/// A step ended with this output, and this comes next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    pub branch: BranchId,
    pub step: StepIndex,
    /// The name to keep `output` under.
    pub id: Option<Name>,
    pub status: StepStatus,
    pub writes: Vec<Variable>,
    #[serde(with = "packed")]
    pub output: Value,
    pub next: Next,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum StepStatus {
    Completed,
    Skipped,
    Failed,
    /// The execution ended while the step ran.
    Cancelled,
    /// The engine that made the call died, and the call was made again.
    Interrupted,
    Running,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: Name,
    #[serde(with = "packed")]
    pub value: Value,
}

/// Opens a join and starts branches. The branch waits until all of them have arrived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forked {
    pub branch: BranchId,
    pub spread: Spread,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Spread {
    Branches(Branches),
    Passes(Passes),
}

/// All at once, each from its own first step. The join merges what they wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Branches {
    pub firsts: Vec<Next>,
}

/// One branch for each item. With a concurrency of 1 they write to the enclosing scope, otherwise to their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passes {
    #[serde(with = "packed")]
    pub items: Value,
    pub first: Next,
    pub concurrency: u32,
}

/// A branch has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BranchJoin {
    pub branch: BranchId,
    /// The branch's last step, unless that has had a message of its own.
    pub last: Option<NextStep>,
    #[serde(with = "packed")]
    pub output: Value,
}

/// The call is made once this record counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempted {
    pub branch: BranchId,
    pub attempt: u32,
    /// With `***` for whatever comes from a secret.
    #[serde(with = "packed")]
    pub input: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paused {
    pub branch: BranchId,
    /// Always after the record's stamp, so never behind the timer cursor.
    pub until_us: i64,
    /// Of the attempt that is tried again. Absent for a `sleep`.
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepFailed {
    pub branch: BranchId,
    pub failure: Failure,
}

/// Cancels whatever still runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub state: State,
    #[serde(with = "packed")]
    pub output: Value,
    /// A failure outside the steps. That of a step is in its `StepFailed`.
    pub failure: Option<Failure>,
}

/// A [`Link`] as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "i32", into = "i32")]
pub struct Next(pub Link);

impl From<Next> for i32 {
    fn from(next: Next) -> i32 {
        match next.0 {
            Link::Step(index) => index as i32,
            Link::End => -1,
            Link::Cut => -2,
        }
    }
}

impl From<i32> for Next {
    fn from(number: i32) -> Self {
        Self(match number {
            0.. => Link::Step(number as StepIndex),
            -1 => Link::End,
            _ => Link::Cut,
        })
    }
}

impl Transition {
    pub fn is_end(&self) -> bool {
        matches!(self, Self::Ended(_))
    }
}
