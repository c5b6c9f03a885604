//! An execution's state: a tree of branches, each standing at one step. These types are stored, in MessagePack.

mod agenda;
mod branch;
mod gates;
mod held;
mod join;
mod open;
mod recount;

pub(crate) use agenda::Agenda;
pub use branch::BranchId;
pub(crate) use branch::{Branch, Locals, PendingUndo, Place, ROOT, Status};
pub(crate) use gates::Gates;
pub use held::Held;
pub use join::{Join, JoinState};
pub(crate) use open::{Kind, Node, Open};

use crate::history::History;
use crate::{Effect, ExecutionId, Failure, Origin, Parent, Role, RuleKey, State};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::OnceLock;
use stepmill_rule::{Name, Value};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Execution {
    pub id: ExecutionId,
    pub key: RuleKey,
    pub version: u32,
    pub object: Option<String>,
    pub origin: Origin,
    pub parent: Option<Parent>,
    pub depth: u32,
    /// The event, as JSON text.
    pub payload: Held,
    pub state: State,
    pub started_us: i64,
    pub ended_us: Option<i64>,
    /// Of the last record applied.
    pub stamp: i64,
    pub history: History,
    pub(crate) output: Value,
    /// What the root halted with.
    pub(crate) failure: Option<Failure>,
    pub(crate) reason: Option<String>,
    /// Kept after a failure or a kill, for a resume.
    pub(crate) branches: BTreeMap<BranchId, Branch>,
    /// Oldest first, and the keys of all that came with one, hashed.
    pub(crate) signals: BTreeMap<Name, VecDeque<Held>>,
    pub(crate) signal_keys: BTreeSet<u64>,
    /// Oldest first, and the pass of the one that runs.
    pub(crate) undos: Vec<PendingUndo>,
    pub(crate) undoing: Option<Vec<u32>>,
    pub(crate) gates: Option<Box<Gates>>,
    /// It failed before its first step, so there is nothing to resume.
    pub(crate) failed_to_start: bool,
    /// It has been resumed, and has done nothing since.
    pub(crate) is_unarmed: bool,
    pub(crate) counts: Counts,
    #[serde(skip)]
    pub(crate) event: OnceLock<Value>,
    #[serde(skip)]
    pub(crate) agenda: Agenda,
    /// The joins that have closed, until they are taken to be written.
    #[serde(skip)]
    pub(crate) closed_joins: Vec<Join>,
    /// If the row was last stored in a chunk: as of which stamp, and how large it was.
    #[serde(skip)]
    pub spill: Option<(i64, usize)>,
    /// Of the transition that is being applied.
    #[serde(skip)]
    pub(crate) effects: Vec<Effect>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub steps: u32,
    pub branches: u32,
    pub forks: u32,
    pub chunks: u32,
    pub dispatches: u32,
    pub resumes: u32,
    pub undone: u32,
    /// Vars, outputs, queued signals and what undos will read, which users are told the limit of.
    pub state_bytes: usize,
    /// The lists that open loops run over.
    pub item_bytes: usize,
    /// The inputs of the calls in flight.
    pub input_bytes: usize,
    /// All replies that failures have held, so an upper bound for those that are held now.
    pub failure_bytes: usize,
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
        let branches = (self.branches.len() + self.undos.len()) * BRANCH_BYTES;
        size_of::<Self>() + self.origin.size() + event + values + failure + branches + self.history.tail.len()
    }

    /// Whether anything of this execution may be stored outside its row.
    pub fn has_chunks(&self) -> bool {
        self.counts.chunks > 0 || self.history.pages > 0 || self.counts.was_large
    }

    pub(crate) fn note_size(&mut self) {
        self.counts.was_large |= self.weight() + self.counts.failure_bytes > LARGE_BYTES;
    }

    pub(crate) fn event(&self) -> &Value {
        self.event.get_or_init(|| {
            let text = self.payload.value.as_str().unwrap_or_default();
            Value::from_json(text).expect("the payload was parsed before the execution started")
        })
    }

    /// The branch itself, then the one around it, and so on.
    pub(crate) fn lineage(&self, id: BranchId) -> impl Iterator<Item = (BranchId, &Branch)> {
        std::iter::successors(Some((id, &self.branches[&id])), |(_, branch)| {
            branch.place.map(|place| (place.parent, &self.branches[&place.parent]))
        })
    }

    /// The index in each enclosing loop, outermost first.
    pub(crate) fn pass_of(&self, id: BranchId) -> Vec<u32> {
        let mut pass = Vec::new();
        for place in self.lineage(id).filter_map(|(_, branch)| branch.place) {
            match place.role {
                Role::SequentialPass | Role::ConcurrentPass | Role::Round => pass.push(place.index),
                Role::Undo => pass.extend(self.undoing.iter().flatten().rev()),
                _ => {}
            }
        }
        pass.reverse();
        pass
    }

    /// The branches that hold the vars and the outputs that this one writes.
    pub(crate) fn owners(&self, id: BranchId) -> (BranchId, BranchId) {
        let owner = |shares: fn(Role) -> bool| {
            let owns = |branch: &Branch| branch.place.is_none_or(|place| !shares(place.role));
            self.lineage(id).find(|(_, branch)| owns(branch)).map_or(ROOT, |(id, _)| id)
        };
        (owner(Role::shares_vars), owner(Role::shares_outputs))
    }

    pub(crate) fn branch_mut(&mut self, id: BranchId) -> &mut Branch {
        self.branches.get_mut(&id).expect("a transition names a branch that exists")
    }

    pub fn is_being_killed(&self) -> bool {
        self.branches.get(&ROOT).is_some_and(|root| root.is_cancelled)
    }
}
