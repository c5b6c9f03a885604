use super::{BranchId, Held, Join, Locals};
use crate::{Exit, Failure, Next, Role};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use stepmill_rule::Name;

/// A step that runs branches of its own. It is decided again whenever none of them is running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Open {
    pub kind: Kind,
    /// A fork has one. A step that runs one branch at a time has nothing to count.
    pub join: Option<Join>,
    pub started: u32,
    pub running: BTreeSet<BranchId>,
    pub halted: Vec<BranchId>,
    /// How the first branch to leave abruptly did so. The step leaves the same way, unless it deals with that.
    pub leaving: Option<Exit>,
    /// What the arrived branches hand to the enclosing scope. The others must not see it.
    pub merged: Locals,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// Which branch wrote each var, and the first clash.
    Parallel {
        writers: BTreeMap<Name, u32>,
        conflict: Option<(Name, u32, u32)>,
    },
    Race {
        winner: Option<u32>,
    },
    /// `outputs` is by index, and leaves out nulls.
    Passes {
        items: Held,
        first: Next,
        concurrency: u32,
        outputs: BTreeMap<u32, Held>,
    },
    /// Those that have been entered.
    Graph {
        nodes: BTreeMap<u32, Node>,
    },
    While,
    Try {
        stage: Role,
        error: Option<Box<Failure>>,
    },
    /// `until_us` ends the attempt, or the pause after it. `was_cut`: the step was a false condition.
    Supervised {
        attempt: u32,
        until_us: Option<i64>,
        is_backing_off: bool,
        was_cut: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Node {
    Running,
    Skipped,
    Done(Locals),
}

impl Open {
    pub fn new(kind: Kind, join: Option<Join>) -> Self {
        Self {
            kind,
            join,
            started: 0,
            running: BTreeSet::new(),
            halted: Vec::new(),
            leaving: None,
            merged: Locals::default(),
        }
    }

    pub fn is_sequential_loop(&self) -> bool {
        matches!(self.kind, Kind::While | Kind::Passes { concurrency: 1, .. })
    }

    /// What each of a graph's nodes wrote, if it has arrived.
    pub fn node_locals(&self, index: u32) -> Option<&Locals> {
        let Kind::Graph { nodes } = &self.kind else { return None };
        if let Some(Node::Done(locals)) = nodes.get(&index) { Some(locals) } else { None }
    }

    /// Of the pass outputs, which are given up when the join fires.
    pub fn output_bytes(&self) -> usize {
        if let Kind::Passes { outputs, .. } = &self.kind { outputs.values().map(Held::size).sum() } else { 0 }
    }

    pub fn values_mut(&mut self) -> Vec<&mut Held> {
        let mut values: Vec<_> = self.merged.values_mut().collect();
        match &mut self.kind {
            Kind::Passes { items, outputs, .. } => values.extend(outputs.values_mut().chain([items])),
            Kind::Graph { nodes } => {
                let done = nodes
                    .values_mut()
                    .filter_map(|node| if let Node::Done(locals) = node { Some(locals) } else { None });
                values.extend(done.flat_map(Locals::values_mut));
            }
            _ => {}
        }
        values
    }
}
