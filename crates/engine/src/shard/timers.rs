//! Fires timers in order. Only the nearest are in memory, so a million sleepers cost what a thousand do.

use super::lookup::Lookup;
use super::{Purpose, Request, ShardState};
use std::collections::BTreeMap;
use stepmill_tables::Batch;
use stepmill_tables::timers::{Timer, TimerKey};
use stepmill_wire::{Body, Used};

const LOADS_AT_ONCE: usize = 512;
const LOAD_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Timers {
    /// Every timer up to the horizon, and any other that a scan might miss because it is not written yet.
    known: BTreeMap<TimerKey, Timer>,
    horizon: Horizon,
    is_scanning: bool,
    pub lookup: Lookup<(TimerKey, Timer)>,
    /// Since the last capture: filed with these stamps, and used up, after the cursor that the first one replaced.
    filed: BTreeMap<TimerKey, (Timer, i64)>,
    used: Vec<TimerKey>,
    former_cursor: Option<TimerKey>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Horizon {
    #[default]
    Start,
    At(TimerKey),
    /// The store has no timer that is not known.
    End,
}

impl Timers {
    pub fn start_after(&mut self, cursor: Option<TimerKey>) {
        self.horizon = cursor.map_or(Horizon::Start, Horizon::At);
    }

    pub fn file(&mut self, key: TimerKey, timer: Timer, stamp: i64) {
        self.known.insert(key, timer.clone());
        self.filed.insert(key, (timer, stamp));
    }

    pub fn use_up(&mut self, key: TimerKey, former_cursor: Option<TimerKey>) {
        self.known.remove(&key);
        self.filed.remove(&key);
        if self.used.is_empty() {
            self.former_cursor = former_cursor;
        }
        self.used.push(key);
    }

    pub fn scanned(&mut self, timers: Vec<(TimerKey, Timer)>, limit: usize) {
        self.is_scanning = false;
        self.horizon =
            timers.last().filter(|_| timers.len() == limit).map_or(Horizon::End, |(key, _)| Horizon::At(*key));
        self.known.extend(timers);
    }

    pub fn capture(&mut self, batch: &mut Batch) {
        batch.put_timers(std::mem::take(&mut self.filed).into_iter().map(|(key, (timer, stamp))| (key, timer, stamp)));
        batch.delete_buckets_behind(self.former_cursor.take().into_iter().chain(self.used.iter().copied()));
        for key in std::mem::take(&mut self.used) {
            batch.delete_timer(key);
        }
    }

    /// The capture has been written, so a scan that begins from now on finds its timers.
    pub fn forget_far_ones(&mut self, keep: usize) {
        let Some(last_kept) = self.known.keys().nth(keep).filter(|_| !self.is_scanning) else { return };
        let horizon = self.horizon.min(Horizon::At(*last_kept));
        self.known.retain(|key, _| Horizon::At(*key) <= horizon || self.filed.contains_key(key));
        self.horizon = horizon;
    }

    fn next(&self) -> Option<(TimerKey, &Timer)> {
        let (key, timer) = self.known.first_key_value()?;
        (Horizon::At(*key) <= self.horizon).then_some((*key, timer))
    }
}

impl ShardState {
    /// A timer that is due and has not fired waits for room or a read, not for the clock.
    pub(super) fn next_timer_us(&self) -> Option<i64> {
        self.timers.next().map(|(key, _)| key.due_us).filter(|due_us| !self.is_draining && *due_us > self.now_us)
    }

    /// A tick needs no room, and would count as missed if it waited for some.
    fn next_due(&self) -> Option<TimerKey> {
        let (key, timer) = self.timers.next().filter(|(key, _)| key.due_us <= self.now_us)?;
        (matches!(timer, Timer::Tick { .. }) || self.has_room() || self.is_resident(&key.execution)).then_some(key)
    }

    pub(super) fn can_fire(&self) -> bool {
        let lookup = &self.timers.lookup;
        self.may_record() && (lookup.is_ready() || lookup.is_empty() && self.next_due().is_some())
    }

    pub(super) fn fire_timers(&mut self) {
        if self.can_fire() && self.timers.lookup.is_empty() {
            self.look_up_due_timers();
        }
        while self.timers.lookup.is_ready()
            && self.may_record()
            && let Some((key, timer)) = self.timers.lookup.pop()
        {
            self.fire(key, timer);
        }
        let timers = &mut self.timers;
        if timers.next().is_none() && timers.horizon != Horizon::End && !timers.is_scanning {
            timers.is_scanning = true;
            let after = if let Horizon::At(key) = timers.horizon { Some(key) } else { None };
            self.requests.push(Request::ScanTimers { after, limit: self.bounds.timers });
        }
    }

    fn look_up_due_timers(&mut self) {
        let (mut group, mut ids, mut bytes) = (Vec::new(), Vec::new(), 0);
        while group.len() < LOADS_AT_ONCE
            && bytes < LOAD_BYTES.min(self.bounds.room_bytes / 4)
            && let Some((key, timer)) = self.next_due().and_then(|key| self.timers.known.remove_entry(&key))
        {
            ids.extend((!matches!(timer, Timer::Tick { .. })).then_some(key.execution));
            bytes += if let Timer::Wake { weight } = timer { weight } else { 0 };
            group.push((key, timer));
        }
        self.timers.lookup = Lookup::new(group, self.begin_lookup(Purpose::Timers, ids));
    }

    /// The record names the execution even if it changes nothing, so that a new owner wakes it too.
    fn fire(&mut self, key: TimerKey, timer: Timer) {
        self.tick();
        let (id, used) = (key.execution, Used::TimerUsed { due_us: key.due_us, execution: key.execution });
        // An execution that was resumed still has its row, and files another purge when it ends again.
        let has_row =
            |started_us| self.residents.get(&id).is_some_and(|resident| resident.execution.started_us == started_us);
        match timer {
            Timer::Tick { rule, from_us } => return self.ask_for_ticks(used, &rule, from_us),
            Timer::Purge { started_us } if !has_row(started_us) => {
                self.emit(used, Body::Purged { execution: id, started_us })
            }
            Timer::Purge { .. } | Timer::Wake { .. } => {
                let transition = self.decide(id);
                self.advance_or_pass(used, id, transition);
            }
        }
        self.residents.unpin(id);
    }
}
