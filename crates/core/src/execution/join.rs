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

impl Execution {
    /// Those of an execution that has ended are cancelled, and open again if it is resumed.
    pub fn unfired_joins(&mut self) -> impl Iterator<Item = &mut Join> {
        let state = if self.state.has_ended() { JoinState::Cancelled } else { JoinState::Open };
        self.branches.values_mut().filter_map(move |branch| {
            let join = branch.open_mut()?.join.as_mut()?;
            join.state = state;
            Some(join)
        })
    }

    pub fn take_closed_joins(&mut self) -> Vec<Join> {
        std::mem::take(&mut self.closed_joins)
    }

    /// False if a join has lost arrivals.
    pub fn joins_are_whole(&self) -> bool {
        self.branches.values().filter_map(|branch| branch.open()).all(|open| {
            let present = (open.running.len() + open.halted.len()) as u32;
            open.join.as_ref().is_none_or(|join| join.arrivals() + present == open.started)
        })
    }
}

impl Join {
    pub fn arrivals(&self) -> u32 {
        self.arrived.iter().map(|range| range.end - range.start).sum()
    }
}
