//! What can happen to an execution. These types are written to `steps` as `schemas/step.avsc` describes them.

use crate::{BranchId, Failure, FlowKeys, Gated, Origin, Parent, RuleKey, Signal, State, packed};
use serde::{Deserialize, Serialize};
use stepmill_rule::{Link, Name, StepIndex, Value};

/// | The branch is | Transition | Then it is |
/// |---|---|---|
/// | ready, done waiting, or open with no branch running | `NextStep` | ready at the next step |
/// | the same, or at its end | `BranchJoin` | gone, and counted by the step around it |
/// | ready | `Forked` | open, with branches running |
/// | ready or open | `Entered` | open, with one more branch running |
/// | ready, backing off, or calling under a former owner | `Attempted` | calling |
/// | ready, calling, or open with no branch running | `Paused` | waiting |
/// | open | `Interrupted` | open, and about to fail once its branches have halted |
/// | anything with no branch running | `Exited` | halted, and the step around it is about to leave too |
///
/// `Killed` cancels the root. Once the root has halted, each `Undoing` runs one undo, and `Ended` follows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Transition {
    Started(Box<Started>),
    NextStep(NextStep),
    Forked(Forked),
    BranchJoin(BranchJoin),
    Entered(Entered),
    Attempted(Attempted),
    Paused(Paused),
    Interrupted(Interrupted),
    Exited(Exited),
    Signalled(Signalled),
    Killed,
    Undoing,
    /// Every halted branch is to go on from the step that it stands at.
    Resumed,
    Rearmed(Rearmed),
    Gated(Gated),
    Ended(Ended),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub rule: RuleKey,
    pub version: u32,
    pub object: Option<String>,
    pub origin: Origin,
    pub parent: Option<Parent>,
    /// How many executions lie between this one and a trigger from outside.
    pub depth: u32,
    /// The event, as JSON text.
    pub payload: String,
    pub vars: Vec<Variable>,
    pub first: Next,
    pub flow: Option<FlowKeys>,
    /// What overtook this start.
    pub signals: Vec<Signal>,
    pub killed: bool,
    /// The rule's `vars`, or a key of its flow control, could not be evaluated.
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
    pub side_effect: SideEffect,
    pub undo: Option<Box<Undo>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum StepStatus {
    Completed,
    Skipped,
    Failed,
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum SideEffect {
    #[default]
    Nothing,
    /// The signal at this place in the name's queue is used up.
    SignalTaken {
        name: Name,
        place: u32,
    },
    Dispatch(Box<Dispatch>),
    CellWrite(Box<CellWrite>),
    Emission(Box<Emission>),
}

/// A trigger for a rule of the same tenant: a child's start, or a signal to an object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub rule: RuleKey,
    pub event_id: String,
    #[serde(with = "packed")]
    pub event: Value,
    pub object: Option<String>,
    pub signal: Option<Name>,
}

/// An event for all of the tenant's rules that listen for its type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Emission {
    pub event_type: Name,
    pub event_id: String,
    #[serde(with = "packed")]
    pub event: Value,
}

/// Sets one of the rule's cells. It holds all of the new value, so replay needs no read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellWrite {
    pub rule: RuleKey,
    pub key: String,
    #[serde(with = "packed")]
    pub value: Value,
    pub expires_us: Option<i64>,
}

/// A step's `undo`, with the values that it reads as they are now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    pub first: Next,
    pub vars: Vec<Variable>,
    pub outputs: Vec<Variable>,
    pub bindings: Vec<Variable>,
}

/// Opens a join. The branch waits until all of the new branches have arrived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forked {
    pub branch: BranchId,
    pub spread: Spread,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Spread {
    /// All at once. The join merges what they wrote.
    Branches { firsts: Vec<Next> },
    /// All at once. The first to reach its end cancels the others.
    Racers { firsts: Vec<Next> },
    /// One for each item. With a concurrency of 1 they write to the enclosing scope, otherwise to their own.
    Passes {
        #[serde(with = "packed")]
        items: Value,
        first: Next,
        concurrency: u32,
    },
    /// Each is entered when those that it needs have arrived.
    Nodes { count: u32 },
}

/// A branch has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BranchJoin {
    pub branch: BranchId,
    /// The branch's last step, unless that has had a message of its own.
    pub last: Option<NextStep>,
    #[serde(with = "packed")]
    pub output: Value,
    /// It is a graph's node, and counts as skipped for those that need it.
    pub skipped: bool,
}

/// Starts one branch inside the step that `branch` stands at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entered {
    pub branch: BranchId,
    pub role: Role,
    /// Of the node or the round, or the attempt's number.
    pub index: u32,
    pub first: Next,
    /// When an attempt times out.
    pub until_us: Option<i64>,
}

/// What a branch is to the step around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Of a `parallel` or a `race`.
    Branch,
    SequentialPass,
    ConcurrentPass,
    /// Of a `while`.
    Round,
    Node,
    Try,
    Catch,
    Finally,
    /// At a step that has `timeout` or `retry` and is not an action.
    Attempt,
    Undo,
}

/// The call is made once this record counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempted {
    pub branch: BranchId,
    pub attempt: u32,
    /// With `***` for whatever is confidential.
    #[serde(with = "packed")]
    pub input: Value,
    /// For the case that the result never becomes known.
    pub undo: Option<Box<Undo>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paused {
    pub branch: BranchId,
    /// Always after the record's stamp, so never behind the timer cursor.
    pub until_us: Option<i64>,
    pub pause: Pause,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Pause {
    Sleep,
    /// Before another attempt. The failure is that of a call; any other is known already.
    Backoff {
        failure: Option<Box<Failure>>,
        in_doubt: bool,
    },
    ForSignal {
        name: Name,
    },
    /// After the 202, and again after each heartbeat.
    ForCallback,
    ForChild {
        start: Box<Dispatch>,
        undo: Option<Box<Undo>>,
    },
}

/// A time-out, or a conflict in a graph.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Interrupted {
    pub branch: BranchId,
    pub failure: Box<Failure>,
}

/// A step ends abruptly, and its branch halts there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exited {
    pub branch: BranchId,
    pub exit: Exit,
    /// Its call may have taken effect.
    pub in_doubt: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    /// It was cancelled, or passes on what happened inside it.
    Relayed,
    Failure(Box<Failure>),
    Break,
    Stop {
        reason: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signalled {
    pub signal: Signal,
}

/// A resumed execution has been let through by flow control, and goes on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rearmed {
    /// The time-outs that begin anew.
    pub deadlines: Vec<Deadline>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Deadline {
    pub branch: BranchId,
    pub until_us: i64,
}

/// Halts whatever still runs, with no `finally` and no `undo`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub state: State,
    #[serde(with = "packed")]
    pub output: Value,
    /// A failure of the engine's own. That of a step is in its `Exited`.
    pub failure: Option<Box<Failure>>,
    /// Why it was skipped.
    pub reason: Option<String>,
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

/// What a transition changes outside its execution. It follows from the record alone, as replay may find the
/// execution's row written and these not.
impl Transition {
    pub fn timers(&self) -> impl Iterator<Item = i64> {
        let (one, many) = match self {
            Self::Paused(Paused { until_us, .. }) | Self::Entered(Entered { until_us, .. }) => (*until_us, &[][..]),
            Self::Gated(gated) => (gated.passage.until_us, &[][..]),
            Self::Rearmed(rearmed) => (None, &rearmed.deadlines[..]),
            _ => (None, &[][..]),
        };
        one.into_iter().chain(many.iter().map(|deadline| deadline.until_us))
    }

    pub fn cell_writes(&self) -> &[CellWrite] {
        match self {
            Self::NextStep(step) | Self::BranchJoin(BranchJoin { last: Some(step), .. }) => match &step.side_effect {
                SideEffect::CellWrite(write) => std::slice::from_ref(write),
                _ => &[],
            },
            Self::Gated(gated) => &gated.writes,
            _ => &[],
        }
    }
}

impl Undo {
    pub(crate) fn size(&self) -> usize {
        self.vars.iter().chain(&self.outputs).chain(&self.bindings).map(|variable| variable.value.size()).sum()
    }
}
