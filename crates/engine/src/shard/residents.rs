//! The executions in memory: those with work in flight, and those whose rows have not been written yet.

use super::Interruption;
use super::calls::CallInFlight;
use bytes::Bytes;
use foldhash::fast::FixedState;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;
use stepmill_core::{Effect, Execution, ExecutionId, RuleKey, Transition};
use stepmill_definitions::RuleVersion;

/// Unseeded, so that a simulation repeats exactly. Ids are hashes or random already.
type IdMap<T> = HashMap<ExecutionId, T, FixedState>;

#[derive(Default)]
pub struct Residents {
    all: IdMap<Box<Resident>>,
    /// From the start of a read until its answer has been used, an execution stays, so the answer cannot go stale.
    pins: IdMap<u32>,
    /// For the ids of staged triggers: how many there are, and whether the execution has left memory since.
    staged: IdMap<(u32, bool)>,
    /// By a hash of rule and object.
    by_object: BTreeSet<(u64, Option<ExecutionId>)>,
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

fn object_hash(rule: &RuleKey, object: &str) -> u64 {
    FixedState::default().hash_one((rule, object))
}

fn object_entry(execution: &Execution) -> Option<(u64, Option<ExecutionId>)> {
    Some((object_hash(&execution.key, execution.object.as_ref()?), Some(execution.id)))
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

    /// Oldest first.
    pub fn ids(&self) -> Vec<ExecutionId> {
        let mut ids: Vec<_> =
            self.iter().map(|resident| (resident.execution.started_us, resident.execution.id)).collect();
        ids.sort_unstable();
        ids.into_iter().map(|(_, id)| id).collect()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// A read never replaces what is in memory. False if it would have.
    pub fn insert(&mut self, execution: Execution, rule: Option<Arc<RuleVersion>>, listed: Listed) -> bool {
        let Entry::Vacant(place) = self.all.entry(execution.id) else { return false };
        let (weight, message_key) = (execution.weight(), Bytes::copy_from_slice(execution.key.as_str().as_bytes()));
        self.weight += weight;
        self.by_object.extend(object_entry(&execution));
        let (calls, is_dirty, is_queued) = (Vec::new(), false, false);
        let resident = Resident { execution, rule, message_key, ahead: 0, calls, is_dirty, listed, is_queued, weight };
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
            // In replay, the row of an expired execution with the same id may have been read.
            Transition::Started(started) if self.all.get(&id).is_none_or(|old| old.execution.stamp < stamp) => {
                self.remove(id);
                self.insert(Execution::new(id, *started, stamp), None, Listed::No);
                (None, Some(Vec::new()))
            }
            transition => (Some(transition), None),
        };
        let resident = self.all.get_mut(&id)?;
        if let Some(transition) = transition.filter(|_| resident.execution.stamp < stamp) {
            if matches!(transition, Transition::Resumed) {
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
            return Err(Interruption::Doubt(format!("a join of execution {id} is missing from `joins`")));
        }
        resident.execution.take_over();
        resident.listed = listed;
        self.wake(id);
        Ok(())
    }

    fn remove(&mut self, id: ExecutionId) {
        let Some(resident) = self.all.remove(&id) else { return };
        self.weight -= resident.weight;
        if let Some(entry) = object_entry(&resident.execution) {
            self.by_object.remove(&entry);
        }
    }

    /// Before all others, so that those who waited for a read keep their place.
    pub fn wake_first(&mut self, id: ExecutionId) {
        if let Some(resident) = self.all.get_mut(&id) {
            resident.is_queued = true;
            self.runnable.push_front(id);
        }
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

    pub fn stage(&mut self, id: ExecutionId) {
        self.staged.entry(id).or_default().0 += 1;
    }

    /// Whether the execution has been in memory at any time since its trigger was staged, which a read may have missed.
    pub fn unstage(&mut self, id: ExecutionId) -> bool {
        let Entry::Occupied(mut staged) = self.staged.entry(id) else { return false };
        staged.get_mut().0 -= 1;
        let (_, was_evicted) = if staged.get().0 == 0 { staged.remove() } else { *staged.get() };
        was_evicted || self.all.contains_key(&id)
    }

    pub fn live_of_object<'a>(&'a self, rule: &'a RuleKey, object: &'a str) -> impl Iterator<Item = ExecutionId> {
        let hash = object_hash(rule, object);
        let ids =
            self.by_object.range((hash, None)..).take_while(move |(other, _)| *other == hash).filter_map(|(_, id)| *id);
        ids.filter(move |id| {
            let execution = &self.all[id].execution;
            !execution.state.has_ended() && execution.key == *rule && execution.object.as_deref() == Some(object)
        })
    }

    /// Their timers may stand behind one that waits for the room which they hold.
    pub fn wake_the_due(&mut self, now_us: i64) {
        let executions = self.iter().map(|resident| &resident.execution);
        let due: Vec<_> =
            executions.filter(|execution| execution.is_due(now_us)).map(|execution| execution.id).collect();
        due.into_iter().for_each(|id| self.wake(id));
    }

    /// Drops all that the store can give back.
    pub fn evict(&mut self, now_us: i64, mut evicted: impl FnMut(&Execution)) {
        let stays = |id, resident: &Resident| {
            resident.is_dirty || resident.is_unlisted() || resident.is_busy(now_us) || self.pins.contains_key(id)
        };
        let leaving: Vec<_> =
            self.all.iter().filter(|(id, resident)| !stays(*id, resident)).map(|(id, _)| *id).collect();
        for id in leaving {
            evicted(&self.all[&id].execution);
            self.remove(id);
            if let Some((_, was_evicted)) = self.staged.get_mut(&id) {
                *was_evicted = true;
            }
        }
    }
}
