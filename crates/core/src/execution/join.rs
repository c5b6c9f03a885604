use super::Execution;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

/// A fork's join counter. The execution's row names it; which branches have arrived is kept in `joins` alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Join {
    /// Counts up within an execution.
    pub fork: u32,
    pub expected: u32,
    /// A set and not a count, so that an arrival which is replayed changes nothing.
    #[serde(skip)]
    pub arrived: RangeSet<u32>,
    #[serde(skip)]
    pub state: JoinState,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinState {
    #[default]
    Open,
    Fired,
    Cancelled,
}

impl Join {
    pub fn is_complete(&self) -> bool {
        self.expected == 0 || self.arrived.get(&0) == Some(&(0..self.expected))
    }
}

impl Execution {
    pub fn open_joins(&mut self) -> impl Iterator<Item = &mut Join> {
        let is_live = !self.state.has_ended();
        let forks = self.branches.values_mut().filter(move |_| is_live).filter_map(|branch| branch.fork_mut());
        forks.map(|fork| &mut fork.join)
    }

    pub fn take_closed_joins(&mut self) -> Vec<Join> {
        std::mem::take(&mut self.closed_joins)
    }

    /// False if a join has lost arrivals, and would wait for ever.
    pub fn joins_are_whole(&self) -> bool {
        self.state.has_ended()
            || self.branches.values().filter_map(|branch| branch.fork()).all(|fork| {
                fork.join.arrived.iter().map(|range| range.end - range.start).sum::<u32>() + fork.running
                    == fork.started
            })
    }
}
