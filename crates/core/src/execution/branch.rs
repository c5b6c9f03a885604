use super::{Held, Kind, Open};
use crate::{ExecutionId, Next, Role};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use stepmill_rule::{Link, Name, StepIndex};

/// Counts up within an execution, so a branch's number is above its parent's.
pub type BranchId = u32;

/// The rule's own list of steps.
pub(crate) const ROOT: BranchId = 0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branch {
    /// Absent for the root.
    pub place: Option<Place>,
    pub at: Next,
    pub status: Status,
    /// When the step began, unless the branch is ready. It is `now` in every attempt, so that they are alike.
    pub since_us: i64,
    /// Only what this branch wrote. The rest is read from its ancestors, which stand still while it runs.
    pub locals: Locals,
    /// It is to halt, as soon as its own branches and its `finally` let it.
    pub is_cancelled: bool,
    /// It stays where it stopped, for a resume, until a `catch`, a retry or a join drops it.
    pub is_halted: bool,
    /// The number of the resume after this step last failed with an answer, which makes its call a new request.
    pub generation: u32,
    /// The `undo` of a call that has no result yet, and whether an attempt of it went unanswered.
    pub undo: Option<Box<PendingUndo>>,
    pub in_doubt: bool,
    /// Where it stands in the agenda's sleepers.
    #[serde(skip)]
    pub scheduled_us: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub parent: BranchId,
    pub role: Role,
    pub index: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Locals {
    pub vars: BTreeMap<Name, Held>,
    pub outputs: BTreeMap<Name, Held>,
    /// In an undo, the variables of the loops that its step stood in.
    pub bindings: BTreeMap<Name, Held>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PendingUndo {
    pub first: Next,
    pub pass: Vec<u32>,
    pub is_of_call: bool,
    pub locals: Locals,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Status {
    Ready,
    Sleeping {
        until_us: i64,
    },
    /// Parked, it waits for a callback, and `until_us` is for that.
    Calling {
        attempt: u32,
        since_us: i64,
        input: Held,
        is_parked: bool,
        until_us: Option<i64>,
    },
    BackingOff {
        attempts: u32,
        until_us: i64,
    },
    AwaitingSignal {
        name: Name,
        until_us: Option<i64>,
    },
    AwaitingChild {
        child: ExecutionId,
        input: Held,
    },
    /// At a step that has branches of its own.
    Open(Box<Open>),
}

impl Role {
    pub(crate) fn shares_vars(self) -> bool {
        self.shares_outputs() || matches!(self, Self::SequentialPass | Self::Round)
    }

    pub(crate) fn shares_outputs(self) -> bool {
        matches!(self, Self::Try | Self::Catch | Self::Finally | Self::Attempt)
    }
}

impl Branch {
    pub fn new(place: Option<Place>, at: Next) -> Self {
        Self {
            place,
            at,
            status: Status::Ready,
            since_us: 0,
            locals: Locals::default(),
            is_cancelled: false,
            is_halted: false,
            generation: 0,
            undo: None,
            in_doubt: false,
            scheduled_us: None,
        }
    }

    pub fn step(&self) -> Option<StepIndex> {
        match self.at.0 {
            Link::Step(index) => Some(index),
            Link::End | Link::Cut => None,
        }
    }

    pub fn role(&self) -> Option<Role> {
        self.place.map(|place| place.role)
    }

    pub fn open(&self) -> Option<&Open> {
        if let Status::Open(open) = &self.status { Some(open) } else { None }
    }

    pub fn open_mut(&mut self) -> Option<&mut Open> {
        if let Status::Open(open) = &mut self.status { Some(open) } else { None }
    }

    /// A time-out or retry around a step is not a step of its own in the history.
    pub fn is_supervising(&self) -> bool {
        self.open().is_some_and(|open| matches!(open.kind, Kind::Supervised { .. }))
    }

    pub fn is_running_a_step(&self) -> bool {
        !self.is_halted && !matches!(self.status, Status::Ready) && !self.is_supervising()
    }

    pub fn wakes_at_us(&self) -> Option<i64> {
        match &self.status {
            Status::Sleeping { until_us } | Status::BackingOff { until_us, .. } => Some(*until_us),
            Status::Calling { until_us, .. } | Status::AwaitingSignal { until_us, .. } => *until_us,
            Status::Open(open) => match open.kind {
                Kind::Supervised { until_us, .. } => until_us,
                _ => None,
            },
            Status::Ready | Status::AwaitingChild { .. } => None,
        }
    }
}

impl Locals {
    pub fn size(&self) -> usize {
        self.vars.values().chain(self.outputs.values()).chain(self.bindings.values()).map(Held::size).sum()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Held> {
        self.vars.values_mut().chain(self.outputs.values_mut()).chain(self.bindings.values_mut())
    }
}
