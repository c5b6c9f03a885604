//! One shard, as a state machine that does no I/O and never waits.
//!
//! Triggers, commands, timers and the results of calls are inputs. Each is turned into a record, and only records
//! change what is stored. A record is applied when it is made, but nothing that others can see happens until it has
//! come back from the log and counts.

mod admission;
mod broadcast;
mod calls;
mod cells;
mod checkpoint;
mod commands;
mod effects;
mod journal;
mod lookup;
mod outbox;
mod protocol;
mod records;
mod replay;
mod residents;
mod room;
mod running;
mod schedule;
mod staging;
mod timers;

pub use broadcast::Audience;
pub use protocol::{CallRequest, Event, Interruption, Loaded, Purpose, Reply, Request, Send};
pub use room::SharedRoom;
pub use staging::{Admission, Staged};

use crate::owner::Context;
use crate::{Bounds, Settings};
use std::sync::Arc;
use std::time::Duration;
use stepmill_ports::{Clock, Message, Shard};
use stepmill_tables::checkpoints::{Checkpoint, Progress};

/// Other shards do not say when they free room.
const ROOM_POLL: Duration = Duration::from_millis(50);

pub struct ShardState {
    number: Shard,
    shards: u32,
    settings: Settings,
    bounds: Bounds,
    clock: Arc<dyn Clock>,
    /// The shard's clock. It never goes back, whatever the machine's does.
    now_us: i64,
    progress: Progress,
    journal: journal::Journal,
    residents: residents::Residents,
    room: room::Room,
    triggers: admission::Triggers,
    commands: commands::Commands,
    timers: timers::Timers,
    slots: calls::Slots,
    cells: cells::Cells,
    audiences: broadcast::Audiences,
    outbox: outbox::Outbox,
    checkpoints: checkpoint::Checkpoints,
    requests: Vec<Request>,
    is_draining: bool,
}

impl ShardState {
    pub fn new(context: &Context, number: Shard, checkpoint: Checkpoint) -> Self {
        let shards = context.parts.log.shards();
        Self {
            number,
            shards,
            settings: context.settings,
            bounds: context.bounds,
            clock: context.parts.clock.clone(),
            now_us: checkpoint.stamp,
            journal: journal::Journal::at(&checkpoint),
            residents: Default::default(),
            room: room::Room::new(context.room.clone(), context.bounds.room_bytes, shards),
            triggers: Default::default(),
            commands: Default::default(),
            timers: Default::default(),
            slots: Default::default(),
            cells: Default::default(),
            audiences: Default::default(),
            outbox: Default::default(),
            checkpoints: checkpoint::Checkpoints::after(checkpoint.sequence),
            progress: checkpoint.progress,
            requests: Vec::new(),
            is_draining: false,
        }
    }

    pub fn number(&self) -> Shard {
        self.number
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// One turn, of bounded length. [`Self::has_work`] says whether to take another at once.
    pub fn work(&mut self) {
        self.tick();
        if !self.is_draining {
            self.share_slots();
            self.obey_commands();
            self.fire_timers();
            self.admit_triggers();
            self.run_steps();
        }
        self.request_cells();
        self.flush_outbox();
        self.advance_checkpoint();
        self.room.publish(self.used_bytes());
    }

    pub fn has_work(&self) -> bool {
        !self.is_draining
            && (self.can_run() || self.can_share_slots() || self.can_admit() || self.can_obey() || self.can_fire())
    }

    /// How long the shard can be left alone if no input comes.
    pub fn idle_time(&self) -> Option<Duration> {
        let until = |time_us: i64| Duration::from_micros((time_us - self.now_us).max(0) as u64);
        let room = self.is_past_its_reserve().then_some(ROOM_POLL);
        [self.next_timer_us().map(until), self.time_to_capture(), room].into_iter().flatten().min()
    }

    pub fn receive(&mut self, reply: Reply) -> Result<(), Interruption> {
        match reply {
            Reply::Appended | Reply::Abandoned => {}
            Reply::Prepared(admissions) => self.triggers.prepared(admissions),
            Reply::Loaded { purpose, loaded } => self.finish_lookup(purpose, loaded)?,
            Reply::Timers(timers) => self.timers.scanned(timers, self.bounds.timers),
            Reply::Cells(cells) => self.receive_cells(cells),
            Reply::Called { execution, attempt, result } => self.record_result(execution, attempt, result),
            Reply::Sent => self.outbox.acknowledge(),
            Reply::Written => self.finish_checkpoint(),
        }
        Ok(())
    }

    /// To be appended to `steps`, in order.
    pub fn take_records(&mut self) -> Option<Vec<Message>> {
        self.journal.take_outgoing()
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    /// From now on only the results of the calls in flight are recorded.
    pub fn drain(&mut self) {
        self.is_draining = true;
    }

    /// The next owner would have nothing to replay and no call to repeat.
    pub fn is_drained(&self) -> bool {
        self.slots.is_idle() && self.checkpoints.covers(self.journal.sequence)
    }

    /// The stamp for the next record.
    fn tick(&mut self) -> i64 {
        self.now_us = self.now_us.max(self.journal.stamp + 1).max(self.clock.now_us());
        self.now_us
    }
}
