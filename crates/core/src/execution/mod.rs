//! An execution's state: a tree of branches, each standing at one step. These types are stored, in MessagePack.

mod agenda;
mod branch;
mod held;
mod join;

pub(crate) use agenda::Agenda;
pub use branch::BranchId;
pub(crate) use branch::{Branch, Fork, ForkKind, Locals, Parent, ROOT, Status};
pub use held::Held;
pub use join::{Join, JoinState};

use crate::history::History;
use crate::{ExecutionId, Failure, Origin, RuleKey, State};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::OnceLock;
use stepmill_rule::Value;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Execution {
    pub id: ExecutionId,
    pub key: RuleKey,
    pub version: u32,
    pub object: Option<String>,
    pub origin: Origin,
    /// The event, as JSON text.
    pub payload: Held,
    pub state: State,
    pub started_us: i64,
    /// Of the last record applied.
    pub stamp: i64,
    pub history: History,
    pub(crate) output: Value,
    /// Once set, nothing more starts, and the execution ends as failed.
    pub(crate) failure: Option<Failure>,
    /// Likewise, to end as killed.
    pub(crate) killed: bool,
    /// Kept after a failure or a kill, to show where it stopped.
    pub(crate) branches: BTreeMap<BranchId, Branch>,
    pub(crate) counts: Counts,
    #[serde(skip)]
    pub(crate) event: OnceLock<Value>,
    #[serde(skip)]
    pub(crate) agenda: Agenda,
    /// The joins that have closed, until they are taken to be written.
    #[serde(skip)]
    pub(crate) closed_joins: Vec<Join>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub steps: u32,
    pub branches: u32,
    pub forks: u32,
    pub chunks: u32,
    /// Vars and outputs, which users are told the limit of.
    pub state_bytes: usize,
    /// The lists that open loops run over.
    pub item_bytes: usize,
    /// The inputs of the calls in flight.
    pub input_bytes: usize,
    /// The row was once so large that it may have been stored in chunks.
    pub was_large: bool,
}

const BRANCH_BYTES: usize = 256;
const LARGE_BYTES: usize = 1 << 20;

impl Execution {
    /// About how much memory this takes while it runs.
    pub fn weight(&self) -> usize {
        // A parsed event is a few times the size of its text.
        let event = self.payload.value.size() * if self.state.has_ended() { 1 } else { 4 };
        let Counts { state_bytes, item_bytes, input_bytes, .. } = self.counts;
        let values = state_bytes + item_bytes + input_bytes + self.output.size();
        let failure = self.failure.as_ref().map_or(0, |failure| failure.response.size());
        let branches = self.branches.len() * BRANCH_BYTES;
        size_of::<Self>() + self.origin.size() + event + values + failure + branches + self.history.tail.len()
    }

    /// Whether anything of this execution may be stored outside its row.
    pub fn has_chunks(&self) -> bool {
        self.counts.chunks > 0 || self.history.pages > 0 || self.counts.was_large
    }

    pub(crate) fn note_size(&mut self) {
        self.counts.was_large |= self.weight() > LARGE_BYTES;
    }

    pub(crate) fn event(&self) -> &Value {
        self.event.get_or_init(|| {
            let text = self.payload.value.as_str().unwrap_or_default();
            Value::from_json(text).expect("the payload was parsed before the execution started")
        })
    }

    /// The branch itself, then the one that forked it, and so on.
    pub(crate) fn lineage(&self, id: BranchId) -> impl Iterator<Item = (BranchId, &Branch)> {
        std::iter::successors(Some((id, &self.branches[&id])), |(_, branch)| {
            branch.parent.map(|parent| (parent.branch, &self.branches[&parent.branch]))
        })
    }

    /// The fork that started this branch, and the branch's index in it.
    pub(crate) fn fork_of(&self, branch: &Branch) -> Option<(&Fork, u32)> {
        let parent = branch.parent?;
        Some((self.branches[&parent.branch].fork()?, parent.index))
    }

    /// The index in each enclosing loop, outermost first.
    pub(crate) fn pass_of(&self, id: BranchId) -> Vec<u32> {
        let forks = self.lineage(id).filter_map(|(_, branch)| self.fork_of(branch));
        let passes = forks.filter(|(fork, _)| matches!(fork.kind, ForkKind::Passes { .. }));
        let mut pass: Vec<u32> = passes.map(|(_, index)| index).collect();
        pass.reverse();
        pass
    }

    /// The branch that holds what this one writes: a sequential pass has no vars of its own.
    pub(crate) fn var_owner(&self, id: BranchId) -> BranchId {
        let owns = |branch: &Branch| !self.fork_of(branch).is_some_and(|(fork, _)| fork.is_sequential());
        self.lineage(id).find(|(_, branch)| owns(branch)).map_or(ROOT, |(id, _)| id)
    }

    pub(crate) fn branch_mut(&mut self, id: BranchId) -> &mut Branch {
        self.branches.get_mut(&id).expect("a transition names a branch that exists")
    }
}
