//! Slots, and the queue for them. The queue is a cell for each entry, so its length costs no memory.

use super::{Arrival, Decided, Unread, gated, skipped};
use crate::{CellWrite, ExecutionId, Gate, Nudge, Nudged, Passage};
use serde::{Deserialize, Serialize};
use stepmill_rule::{Concurrency, OnLimit};

#[derive(Default, Serialize, Deserialize)]
struct Slots {
    /// That of the newest version that has come by.
    limit: u32,
    version: u32,
    taken: u32,
    /// The places before `head` have been granted a slot, or were given up.
    head: i64,
    tail: i64,
    /// With `replace`: those that run or wait and have not been told to end, oldest first.
    members: Vec<ExecutionId>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    execution: ExecutionId,
    queued_us: i64,
}

impl Slots {
    fn can_grant(&self) -> bool {
        self.taken < self.limit && self.head < self.tail
    }
}

impl Arrival<'_> {
    fn slots_key(&self) -> String {
        format!("slots/{}", self.keys.concurrency.as_deref().unwrap_or_default())
    }

    fn entry_key(&self, place: i64) -> String {
        format!("queue/{place}/{}", self.keys.concurrency.as_deref().unwrap_or_default())
    }

    fn slots(&self) -> Result<Slots, Unread> {
        Ok(self.read(&self.slots_key())?.unwrap_or_default())
    }

    /// Whoever leaves a free slot and a queue behind goes on to grant it.
    fn finish(&self, slots: Slots, passage: Passage, entry: Option<CellWrite>, nudges: Vec<Nudged>) -> Decided {
        let is_unused = slots.taken == 0 && slots.head == slots.tail;
        let write = if is_unused { self.clear(self.slots_key()) } else { self.write(self.slots_key(), &slots) };
        Ok(gated(
            Passage { is_granting: slots.can_grant(), ..passage },
            entry.into_iter().chain([write]).collect(),
            nudges,
        ))
    }

    pub(super) fn take_slot(&self, concurrency: &Concurrency) -> Decided {
        let (execution, mut slots, mut nudges) = (self.execution, self.slots()?, Vec::new());
        if execution.version >= slots.version {
            (slots.limit, slots.version) = (concurrency.limit, execution.version);
        }
        if matches!(concurrency.on_limit, OnLimit::Replace) {
            slots.members.push(execution.id);
            let replaced = slots.members.drain(..slots.members.len().saturating_sub(slots.limit as usize));
            nudges.extend(replaced.map(|execution| Nudged { execution, nudge: Nudge::Replace }));
        }
        if slots.taken < slots.limit && slots.head == slots.tail {
            slots.taken += 1;
            return self.finish(slots, Passage::at(Gate::Holding), None, nudges);
        }
        if matches!(concurrency.on_limit, OnLimit::Skip) && execution.counts.resumes == 0 {
            return Ok(skipped(format!("concurrency: the limit of {} was reached", slots.limit)));
        }
        let (place, queued_us) = (slots.tail, self.around.now_us);
        slots.tail += 1;
        let entry = self.write(self.entry_key(place), &Entry { execution: execution.id, queued_us });
        self.finish(slots, Passage { place: Some(place), queued_us, ..self.passage }, Some(entry), nudges)
    }

    /// An execution that ended in the queue may have been granted a slot that it never heard of.
    pub(super) fn give_up_slot(&self) -> Decided {
        let mut slots = self.slots()?;
        slots.members.retain(|member| *member != self.execution.id);
        let entry =
            self.passage.place.filter(|place| *place >= slots.head).map(|place| self.clear(self.entry_key(place)));
        slots.taken = slots.taken.saturating_sub(entry.is_none().into());
        self.finish(slots, Passage::at(Gate::Through), entry, Vec::new())
    }

    /// Takes one entry from the head of the queue.
    pub(super) fn grant(&self) -> Decided {
        let (mut slots, mut cleared, mut nudges) = (self.slots()?, None, Vec::new());
        if slots.can_grant() {
            let key = self.entry_key(slots.head);
            if let Some(Entry { execution, queued_us }) = self.read(&key)? {
                slots.taken += 1;
                cleared = Some(self.clear(key));
                nudges.push(Nudged { execution, nudge: Nudge::Admit { queued_us } });
            }
            slots.head += 1;
        }
        self.finish(slots, self.passage, cleared, nudges)
    }
}
