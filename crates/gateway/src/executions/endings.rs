//! Tells waiting requests that their execution has ended, by tailing `outcomes`.

use super::lookup::is_superseded;
use crate::Gateway;
use crate::refusal::Refusal;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::{ExecutionId, Summary};
use stepmill_ports::{Entry, Log, LogError, Shard, Tail, Topic};
use stepmill_wire::{Avro, Outcome};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// A tail that nobody has used for this long is dropped.
const IDLE: Duration = Duration::from_secs(60);

/// How long it is remembered that a client was told of an end. Its row normally follows within a quarter of a second.
const MEMORY: Duration = Duration::from_secs(15);

pub struct Endings {
    log: Arc<dyn Log>,
    shards: Vec<Arc<Mutex<Watch>>>,
}

/// Of one shard.
struct Watch {
    waiters: HashMap<ExecutionId, watch::Sender<Option<Summary>>>,
    /// Present while a tail runs, and cancelled once that tail knows its first offset.
    positioned: Option<CancellationToken>,
    last_used: Instant,
    told: HashMap<ExecutionId, Told>,
    last_forgotten: Instant,
}

/// An execution ends once more for each resume, so their count says which end this was.
struct Told {
    at: Instant,
    resumes: u32,
}

pub struct Waiter {
    id: ExecutionId,
    watch: Arc<Mutex<Watch>>,
    outcome: watch::Receiver<Option<Summary>>,
}

impl Endings {
    pub fn new(log: Arc<dyn Log>) -> Self {
        let now = Instant::now();
        let new = || Watch {
            waiters: HashMap::new(),
            positioned: None,
            last_used: now,
            told: HashMap::new(),
            last_forgotten: now,
        };
        Self { shards: (0..log.shards()).map(|_| Arc::new(Mutex::new(new()))).collect(), log }
    }

    /// The waiter hears of an outcome that is appended after this returns, unless the log fails.
    pub async fn watch(&self, id: ExecutionId) -> Waiter {
        let shard = id.shard(self.log.shards());
        let shared = &self.shards[shard as usize];
        let (outcome, positioned) = {
            let mut watch = shared.lock();
            let positioned = watch.positioned.get_or_insert_with(|| {
                let positioned = CancellationToken::new();
                tokio::spawn(follow(self.log.clone(), shard, shared.clone(), positioned.clone()));
                positioned
            });
            let positioned = positioned.clone();
            (watch.waiters.entry(id).or_default().subscribe(), positioned)
        };
        let waiter = Waiter { id, watch: shared.clone(), outcome };
        positioned.cancelled().await;
        waiter
    }

    /// The `resumes` of an end that a client has lately been told of, which the store may not show yet.
    pub fn told(&self, id: ExecutionId) -> Option<u32> {
        let watch = self.shards[id.shard(self.log.shards()) as usize].lock();
        watch.told.get(&id).filter(|told| told.at.elapsed() < MEMORY).map(|told| told.resumes)
    }
}

impl Waiter {
    /// The ended execution, from its outcome or from `fallback`. `None` if the time runs out or the gateway stops.
    pub async fn wait(
        mut self,
        gateway: &Gateway,
        longest: Duration,
        fallback: impl Future<Output = Result<Summary, Refusal>>,
    ) -> Result<Option<Summary>, Refusal> {
        let outcome = async {
            // An outcome may have come before this waiter subscribed.
            self.outcome.mark_changed();
            loop {
                self.outcome.changed().await.ok()?;
                let latest = self.outcome.borrow_and_update().clone();
                if let Some(ended) = latest
                    && !is_superseded(gateway, &ended).await
                {
                    return Some(ended);
                }
            }
        };
        let ended = tokio::select! {
            Some(ended) = outcome => ended,
            ended = fallback => return ended.map(Some),
            _ = timeout(longest, gateway.stopping.cancelled()) => return Ok(None),
        };
        let (mut watch, now) = (self.watch.lock(), Instant::now());
        if now > watch.last_forgotten + MEMORY {
            watch.told.retain(|_, told| now < told.at + MEMORY);
            watch.last_forgotten = now;
        }
        let earlier = watch.told.get(&self.id).filter(|told| now < told.at + MEMORY).map_or(0, |told| told.resumes);
        watch.told.insert(self.id, Told { at: now, resumes: earlier.max(ended.resumes) });
        Ok(Some(ended))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut watch = self.watch.lock();
        watch.last_used = Instant::now();
        // Unsubscribes under the lock, so that of two waiters that leave together one sees that it is the last.
        self.outcome = watch::channel(None).1;
        if watch.waiters.get(&self.id).is_some_and(watch::Sender::is_closed) {
            watch.waiters.remove(&self.id);
        }
    }
}

/// After a failure the waiters fall back on the store, and the next one to come starts a new tail.
async fn follow(log: Arc<dyn Log>, shard: Shard, watch: Arc<Mutex<Watch>>, positioned: CancellationToken) {
    let tail = log.end_offset(Topic::Outcomes, shard).await.map(|end| log.tail(Topic::Outcomes, shard, end));
    positioned.cancel();
    if let Err(error) = async { relay(tail?, &watch).await }.await {
        tracing::debug!(shard, %error, "cannot follow outcomes");
        watch.lock().positioned = None;
    }
}

async fn relay(mut tail: Box<dyn Tail>, shared: &Mutex<Watch>) -> Result<(), LogError> {
    loop {
        let entries = timeout(IDLE, tail.next()).await.unwrap_or(Ok(Vec::new()))?;
        let mut watch = shared.lock();
        if !watch.waiters.is_empty() {
            drop(watch);
            for entry in entries {
                deliver(entry, shared);
            }
        } else if watch.last_used.elapsed() >= IDLE {
            // Under the lock, so that it is gone before its successor exists.
            drop(tail);
            watch.positioned = None;
            return Ok(());
        }
    }
}

/// An outcome that cannot be decoded is passed over: its waiters find the row.
fn deliver(entry: Entry, watch: &Mutex<Watch>) {
    let Ok(outcome) = Outcome::decode(&entry.value) else { return };
    let waiters = outcome.execution.parse().ok().and_then(|id: ExecutionId| watch.lock().waiters.get(&id).cloned());
    if let Some(waiters) = waiters {
        waiters.send_replace(outcome.into_summary().ok());
    }
}
