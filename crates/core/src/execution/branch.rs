use super::{Held, Join};
use crate::Next;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use stepmill_rule::{Link, Name, StepIndex};

/// Counts up within an execution, so a branch's number is above its parent's.
pub type BranchId = u32;

/// The rule's own list of steps.
pub(crate) const ROOT: BranchId = 0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branch {
    pub parent: Option<Parent>,
    pub at: Next,
    pub status: Status,
    /// When the step began, unless the branch is ready. It is `now` in every attempt, so that they are alike.
    pub since_us: i64,
    /// Only what this branch wrote. The rest is read from its ancestors, which stand still while it runs.
    pub locals: Locals,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parent {
    pub branch: BranchId,
    pub index: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Locals {
    pub vars: BTreeMap<Name, Held>,
    pub outputs: BTreeMap<Name, Held>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Status {
    Ready,
    Sleeping { until_us: i64 },
    Calling { attempt: u32, since_us: i64, input: Held },
    BackingOff { attempts: u32, until_us: i64 },
    Forked(Box<Fork>),
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fork {
    pub join: Join,
    /// How many of the branches have been started, and how many of those still run.
    pub started: u32,
    pub running: u32,
    pub kind: ForkKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum ForkKind {
    Branches {
        /// What the arrived branches wrote. The others must not see it.
        merged: Locals,
        /// Which branch wrote each var, and the first clash.
        writers: BTreeMap<Name, u32>,
        conflict: Option<(Name, u32, u32)>,
    },
    Passes {
        items: Held,
        first: Next,
        concurrency: u32,
        /// By index. Nulls are left out.
        outputs: BTreeMap<u32, Held>,
    },
}

impl Branch {
    pub fn new(parent: Option<Parent>, at: Next) -> Self {
        Self { parent, at, status: Status::Ready, since_us: 0, locals: Locals::default() }
    }

    pub fn step(&self) -> Option<StepIndex> {
        match self.at.0 {
            Link::Step(index) => Some(index),
            Link::End | Link::Cut => None,
        }
    }

    pub fn fork(&self) -> Option<&Fork> {
        if let Status::Forked(fork) = &self.status { Some(fork) } else { None }
    }

    pub fn fork_mut(&mut self) -> Option<&mut Fork> {
        if let Status::Forked(fork) = &mut self.status { Some(fork) } else { None }
    }

    pub fn wakes_at_us(&self) -> Option<i64> {
        match self.status {
            Status::Sleeping { until_us } | Status::BackingOff { until_us, .. } => Some(until_us),
            _ => None,
        }
    }
}

impl Fork {
    pub fn is_sequential(&self) -> bool {
        matches!(self.kind, ForkKind::Passes { concurrency: 1, .. })
    }

    /// Of the pass outputs, which are given up when the join fires.
    pub fn output_bytes(&self) -> usize {
        match &self.kind {
            ForkKind::Branches { .. } => 0,
            ForkKind::Passes { outputs, .. } => outputs.values().map(Held::size).sum(),
        }
    }
}

impl Locals {
    pub fn size(&self) -> usize {
        self.vars.values().chain(self.outputs.values()).map(Held::size).sum()
    }
}
