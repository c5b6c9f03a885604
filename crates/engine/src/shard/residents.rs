//! The executions in memory: those with work in flight, and those whose rows have not been written yet.

use super::Interruption;
use super::calls::CallInFlight;
use bytes::Bytes;
use foldhash::fast::FixedState;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use stepmill_core::{Effect, Execution, ExecutionId, Transition};
use stepmill_definitions::RuleVersion;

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
    /// Present unless the execution has completed, once the shard runs.
    pub rule: Option<Arc<RuleVersion>>,
    pub message_key: Bytes,
    /// Records that have not come back yet.
    pub ahead: u32,
    pub calls: Vec<CallInFlight>,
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
    pub fn is_unlisted(&self) -> bool {
        self.listed != Listed::Yes && !self.execution.state.has_ended()
    }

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

    /// Gives no effects if the execution's row had the transition already.
    pub fn advance(
        &mut self,
        id: ExecutionId,
        transition: Transition,
        stamp: i64,
    ) -> Option<(&Resident, Option<Vec<Effect>>)> {
        let (transition, mut effects) = match transition {
            Transition::Started(started) if !self.all.contains_key(&id) => {
                self.insert(Execution::new(id, *started, stamp), None, Listed::No);
                (None, Some(Vec::new()))
            }
            transition => (Some(transition), None),
        };
        let resident = self.all.get_mut(&id)?;
        if let Some(transition) = transition.filter(|_| resident.execution.stamp < stamp) {
            if matches!(transition, Transition::Resumed(_)) {
                resident.listed = Listed::Perhaps;
            }
            effects = Some(resident.execution.apply(transition, stamp));
            let weight = resident.execution.weight();
            self.weight = self.weight + weight - std::mem::replace(&mut resident.weight, weight);
        }
        // Also when skipped: the listings that go with the row may not have been written.
        resident.is_dirty = true;
        Some((resident, effects))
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

    /// Drops all that the store can give back.
    pub fn evict(&mut self, now_us: i64, mut evicted: impl FnMut(&Execution)) {
        self.all.retain(|id, resident| {
            let is_pending = resident.is_dirty || resident.is_unlisted();
            let stays = is_pending || resident.is_busy(now_us) || self.pins.contains_key(id);
            if !stays {
                self.weight -= resident.weight;
                evicted(&resident.execution);
            }
            stays
        });
    }
}
