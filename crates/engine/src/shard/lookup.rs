//! Brings into memory the executions that commands and timers name, a group at a time.

use super::residents::Listed;
use super::{Interruption, Loaded, Purpose, Request, ShardState};
use std::collections::VecDeque;
use stepmill_core::ExecutionId;

/// Inputs whose executions are pinned. Once they are ready, one that is not in memory does not exist.
pub struct Lookup<T> {
    inputs: VecDeque<T>,
    is_loading: bool,
}

impl<T> Default for Lookup<T> {
    fn default() -> Self {
        Self { inputs: VecDeque::new(), is_loading: false }
    }
}

impl<T> Lookup<T> {
    pub fn new(inputs: Vec<T>, is_loading: bool) -> Self {
        Self { inputs: inputs.into(), is_loading }
    }

    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    pub fn is_ready(&self) -> bool {
        !self.is_loading && !self.inputs.is_empty()
    }

    pub fn pop(&mut self) -> Option<T> {
        self.inputs.pop_front()
    }
}

impl ShardState {
    /// Pins the executions, and says whether any has to be read.
    pub(super) fn begin_lookup(&mut self, purpose: Purpose, mut ids: Vec<ExecutionId>) -> bool {
        for id in &ids {
            self.residents.pin(*id);
        }
        ids.retain(|id| !self.is_resident(id));
        ids.sort_unstable();
        ids.dedup();
        let is_loading = !ids.is_empty();
        if is_loading {
            self.requests.push(Request::Load { purpose, ids });
        }
        is_loading
    }

    pub(super) fn finish_lookup(&mut self, purpose: Purpose, loaded: Vec<Loaded>) -> Result<(), Interruption> {
        for Loaded { execution, rule } in loaded {
            let id = execution.id;
            if self.residents.insert(execution, rule, Listed::Yes) {
                self.residents.take_over(id, Listed::Yes)?;
            }
        }
        match purpose {
            Purpose::Commands => self.commands.lookup.is_loading = false,
            Purpose::Timers => self.timers.lookup.is_loading = false,
        }
        Ok(())
    }
}
