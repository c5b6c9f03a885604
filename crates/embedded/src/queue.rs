//! The work that waits for the writer.

use std::collections::VecDeque;
use std::mem;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use stepmill_ports::{Appended, Message};
use tokio::sync::oneshot;

use crate::slice::Edit;

/// Past this, appends are refused, so that a stalled disk does not fill the memory.
const MAX_WAITING_BYTES: usize = 64 << 20;
/// Soon enough that most released chunks are still in the memtable, and never reach a table.
const TRIM_DELAY: Duration = Duration::from_millis(100);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Append {
    pub stream: usize,
    pub messages: Vec<Message>,
    pub reply: oneshot::Sender<Appended>,
}

pub(crate) enum StoreJob {
    Write { edits: VecDeque<Edit>, reply: oneshot::Sender<()> },
    Create { key: Bytes, value: Bytes, reply: oneshot::Sender<Bytes> },
}

pub(crate) struct Work {
    pub appends: Vec<Append>,
    pub jobs: Vec<StoreJob>,
    pub trim: bool,
}

struct Waiting {
    appends: Vec<Append>,
    append_bytes: usize,
    jobs: Vec<StoreJob>,
    trim_at: Instant,
    closed: bool,
}

/// Work that the writer will never do is dropped, and its reply with it. [`Queue::why_stopped`] gives the reason.
pub(crate) struct Queue {
    waiting: Mutex<Waiting>,
    arrived: Condvar,
    failure: OnceLock<String>,
}

impl Queue {
    pub fn new() -> Self {
        let waiting =
            Waiting { appends: Vec::new(), append_bytes: 0, jobs: Vec::new(), trim_at: Instant::now(), closed: false };
        Self { waiting: Mutex::new(waiting), arrived: Condvar::new(), failure: OnceLock::new() }
    }

    pub fn append(&self, append: Append) -> Result<(), String> {
        let bytes: usize = append.messages.iter().map(|message| message.value.len()).sum();
        let mut waiting = self.waiting.lock();
        self.check()?;
        if waiting.append_bytes > MAX_WAITING_BYTES {
            return Err(format!("over {} MiB are waiting for the disk", MAX_WAITING_BYTES >> 20));
        }
        waiting.append_bytes += bytes;
        waiting.appends.push(append);
        drop(waiting);
        self.arrived.notify_one();
        Ok(())
    }

    pub fn submit(&self, job: StoreJob) -> Result<(), String> {
        let mut waiting = self.waiting.lock();
        self.check()?;
        waiting.jobs.push(job);
        drop(waiting);
        self.arrived.notify_one();
        Ok(())
    }

    pub fn trim_soon(&self) {
        let soon = Instant::now() + TRIM_DELAY;
        let mut waiting = self.waiting.lock();
        if soon < waiting.trim_at {
            waiting.trim_at = soon;
            self.arrived.notify_one();
        }
    }

    /// Waits for work, unless the writer has some left over. `None` once the queue is closed and all is done.
    pub fn take(&self, has_leftovers: bool) -> Option<Work> {
        let mut waiting = self.waiting.lock();
        while !has_leftovers && waiting.appends.is_empty() && waiting.jobs.is_empty() {
            if waiting.closed {
                return None;
            }
            let trim_at = waiting.trim_at;
            if self.arrived.wait_until(&mut waiting, trim_at).timed_out() {
                break;
            }
        }
        let now = Instant::now();
        let trim = now >= waiting.trim_at;
        if trim {
            waiting.trim_at = now + EXPIRY_INTERVAL;
        }
        waiting.append_bytes = 0;
        Some(Work { appends: mem::take(&mut waiting.appends), jobs: mem::take(&mut waiting.jobs), trim })
    }

    pub fn close(&self) {
        self.waiting.lock().closed = true;
        self.arrived.notify_one();
    }

    /// Refuses all work from now on: after a failed fsync, nothing is known about what is on disk.
    pub fn fail(&self, reason: String) {
        let mut waiting = self.waiting.lock();
        self.failure.get_or_init(|| reason);
        waiting.appends.clear();
        waiting.jobs.clear();
    }

    pub fn check(&self) -> Result<(), String> {
        self.failure.get().map_or(Ok(()), |reason| Err(reason.clone()))
    }

    pub fn why_stopped(&self) -> String {
        self.check().err().unwrap_or_else(|| "the database is closed".into())
    }
}
