//! The executions in memory: those with work in flight, and those whose rows have not been written yet.

use super::Interruption;
use bytes::Bytes;
use foldhash::fast::FixedState;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use stepmill_core::{BranchId, Execution, ExecutionId, Transition};
use stepmill_definitions::RuleVersion;
use tokio::sync::oneshot;

/// Unseeded, so that a simulation repeats exactly. Ids are hashes or random already.
type IdMap<T> = HashMap<ExecutionId, T, FixedState>;

#[derive(Default)]
pub struct Residents {
    all: IdMap<Box<Resident>>,
    /// From the start of a read until its answer has been used, an execution stays, so the answer cannot go stale.
    pins: IdMap<u32>,
    runnable: VecDeque<ExecutionId>,
    weight: usize,
}

pub struct Resident {
    pub execution: Execution,
    /// Present while the execution is live, once the shard runs.
    pub rule: Option<Arc<RuleVersion>>,
    pub message_key: Bytes,
    /// Records that have not come back yet.
    pub ahead: u32,
    /// From the attempt's record to the result. Dropping the sender abandons the call.
    pub calls: Vec<(BranchId, Option<oneshot::Sender<()>>)>,
    pub awaits_slot: bool,
    pub is_dirty: bool,
    pub listed: Listed,
    is_queued: bool,
    weight: usize,
}

/// Whether the execution has rows in the live listings. Most end before they are worth any.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    No,
    /// A former owner may have listed it.
    Perhaps,
    Yes,
}

impl Resident {
    /// A busy execution stays in memory, and the checkpoint names it. Any other has ended, or has a timer.
    pub fn is_busy(&self, now_us: i64) -> bool {
        !self.calls.is_empty() || self.execution.has_work(now_us)
    }
}

impl Residents {
    pub fn get(&self, id: &ExecutionId) -> Option<&Resident> {
        self.all.get(id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: &ExecutionId) -> Option<&mut Resident> {
        self.all.get_mut(id).map(Box::as_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Resident> {
        self.all.values().map(Box::as_ref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Resident> {
        self.all.values_mut().map(Box::as_mut)
    }

    pub fn ids(&self) -> Vec<ExecutionId> {
        self.all.keys().copied().collect()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// A read never replaces what is in memory. False if it would have.
    pub fn insert(&mut self, execution: Execution, rule: Option<Arc<RuleVersion>>, listed: Listed) -> bool {
        let Entry::Vacant(place) = self.all.entry(execution.id) else { return false };
        let (weight, message_key) = (execution.weight(), Bytes::copy_from_slice(execution.key.as_str().as_bytes()));
        self.weight += weight;
        let (calls, awaits_slot, is_dirty, is_queued) = (Vec::new(), false, false, false);
        let resident = Resident {
            execution,
            rule,
            message_key,
            ahead: 0,
            calls,
            awaits_slot,
            is_dirty,
            listed,
            is_queued,
            weight,
        };
        place.insert(Box::new(resident));
        true
    }

    /// Also says whether the transition was new to the execution.
    pub fn advance(&mut self, id: ExecutionId, transition: Transition, stamp: i64) -> Option<(&Resident, bool)> {
        let transition = match transition {
            Transition::Started(started) if !self.all.contains_key(&id) => {
                self.insert(Execution::new(id, *started, stamp), None, Listed::No);
                None
            }
            transition => Some(transition),
        };
        let resident = self.all.get_mut(&id)?;
        let is_new = transition.is_none() || resident.execution.stamp < stamp;
        if let Some(transition) = transition.filter(|_| is_new) {
            resident.execution.apply(transition, stamp);
            let weight = resident.execution.weight();
            self.weight = self.weight + weight - std::mem::replace(&mut resident.weight, weight);
        }
        // Also when skipped: the listings that go with the row may not have been written.
        resident.is_dirty = true;
        Some((resident, is_new))
    }

    /// Readies an execution that was read or replayed.
    pub fn take_over(&mut self, id: ExecutionId, listed: Listed) -> Result<(), Interruption> {
        let Some(resident) = self.all.get_mut(&id) else { return Ok(()) };
        if !resident.execution.joins_are_whole() {
            return Err(Interruption::Halt(format!("a join of execution {id} is missing from `joins`")));
        }
        resident.execution.take_over();
        resident.listed = listed;
        self.wake(id);
        Ok(())
    }

    pub fn wake(&mut self, id: ExecutionId) {
        if self.all.get_mut(&id).is_some_and(|resident| !std::mem::replace(&mut resident.is_queued, true)) {
            self.runnable.push_back(id);
        }
    }

    /// One of the execution's records has come back, which may let it run on.
    pub fn confirm(&mut self, id: ExecutionId, steps_ahead: u32) {
        let Some(resident) = self.all.get_mut(&id) else { return };
        resident.ahead -= 1;
        if resident.ahead == steps_ahead {
            self.wake(id);
        }
    }

    pub fn runnable(&self) -> usize {
        self.runnable.len()
    }

    pub fn next_runnable(&mut self) -> Option<ExecutionId> {
        let id = self.runnable.pop_front()?;
        if let Some(resident) = self.all.get_mut(&id) {
            resident.is_queued = false;
        }
        Some(id)
    }

    pub fn pin(&mut self, id: ExecutionId) {
        *self.pins.entry(id).or_default() += 1;
    }

    pub fn unpin(&mut self, id: ExecutionId) {
        if let Entry::Occupied(mut pins) = self.pins.entry(id) {
            *pins.get_mut() -= 1;
            if *pins.get() == 0 {
                pins.remove();
            }
        }
    }

    /// Drops all that the store can give back. Gives the latest minted time among those dropped.
    pub fn evict(&mut self, now_us: i64) -> i64 {
        let mut minted_us = 0;
        self.all.retain(|id, resident| {
            let stays = resident.is_dirty || resident.is_busy(now_us) || self.pins.contains_key(id);
            if !stays {
                self.weight -= resident.weight;
                minted_us = minted_us.max(id.minted_at_us().unwrap_or(0));
            }
            stays
        });
        minted_us
    }
}
