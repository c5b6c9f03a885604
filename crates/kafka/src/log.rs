use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rdkafka::error::KafkaResult;
use stepmill_ports::{Appended, Assignment, Clock, Log, LogError, Message, Offset, Shard, SystemClock, Tail, Topic};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::appender::Appender;
use crate::group::Membership;
use crate::offsets::EndOffsets;
use crate::reader::Reader;
use crate::releases::Releases;
use crate::settings::Cluster;
use crate::surplus::Surplus;
use crate::unavailable;

const LEADER_WAIT: Duration = Duration::from_secs(15);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(2);
const TRIM_INTERVAL: Duration = Duration::from_secs(600);
/// A store that was restored from a backup less old than this can still catch up from the log.
const KEPT_MS: i64 = 86_400_000;

pub(crate) struct KafkaLog {
    cluster: Arc<Cluster>,
    runtime: Handle,
    appender: Arc<Appender>,
    readers: Arc<Readers>,
    end_offsets: EndOffsets,
    releases: Arc<Releases>,
    assignment: watch::Sender<Assignment>,
    membership: Mutex<Option<Membership>>,
    /// The upkeep thread ends when this is dropped.
    _upkeep: mpsc::Sender<()>,
}

/// Two, so that a backlog of triggers never delays a step.
struct Readers {
    triggers: Reader,
    others: Reader,
}

impl KafkaLog {
    /// Blocks.
    pub fn start(cluster: Arc<Cluster>) -> KafkaResult<Self> {
        let readers =
            Arc::new(Readers { triggers: Reader::start(cluster.clone())?, others: Reader::start(cluster.clone())? });
        let releases = Arc::new(Releases::new(cluster.shards));
        Ok(Self {
            end_offsets: EndOffsets::start(cluster.clone())?,
            appender: Arc::new(Appender::start(cluster.clone())?),
            runtime: Handle::current(),
            assignment: watch::Sender::new(None),
            membership: Mutex::new(None),
            _upkeep: start_upkeep(cluster.clone(), readers.clone(), releases.clone()),
            cluster,
            readers,
            releases,
        })
    }

    /// A new partition is listed a moment before its leader serves it. A longer wait is an outage, which calls report.
    pub async fn await_leaders(&self) {
        let deadline = Instant::now() + LEADER_WAIT;
        for topic in Topic::ALL {
            while Instant::now() < deadline && self.end_offsets.get(topic, 0..self.cluster.shards).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

fn start_upkeep(cluster: Arc<Cluster>, readers: Arc<Readers>, releases: Arc<Releases>) -> mpsc::Sender<()> {
    let (running, stop) = mpsc::channel();
    let runtime = Handle::current();
    thread::spawn(move || {
        let _runtime = runtime.enter();
        let mut trimmed_at = Instant::now();
        while stop.recv_timeout(UPKEEP_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            readers.triggers.log_events();
            readers.others.log_events();
            if trimmed_at.elapsed() >= TRIM_INTERVAL {
                trimmed_at = Instant::now();
                if let Err(error) = releases.trim(&cluster, SystemClock.now_us() / 1000 - KEPT_MS) {
                    tracing::warn!("cannot trim the Kafka topics: {error}");
                }
            }
        }
    });
    running
}

#[async_trait]
impl Log for KafkaLog {
    fn shards(&self) -> u32 {
        self.cluster.shards
    }

    fn append(
        &self,
        topic: Topic,
        shard: Shard,
        messages: Vec<Message>,
    ) -> BoxFuture<'static, Result<Appended, LogError>> {
        self.appender.append(topic, shard, &messages)
    }

    fn tail(&self, topic: Topic, shard: Shard, from: Offset) -> Box<dyn Tail> {
        let reader = if topic == Topic::Triggers { &self.readers.triggers } else { &self.readers.others };
        reader.tail(topic, shard, from)
    }

    async fn end_offset(&self, topic: Topic, shard: Shard) -> Result<Offset, LogError> {
        Ok(self.end_offsets.get(topic, shard..shard + 1).await?[0])
    }

    fn join(&self) -> Result<watch::Receiver<Assignment>, LogError> {
        let receiver = self.assignment.subscribe();
        let surplus = Surplus::new(self.cluster.clone(), self.appender.clone(), self.runtime.clone());
        let membership =
            Membership::join(self.cluster.clone(), self.releases.clone(), surplus, self.assignment.clone());
        *self.membership.lock() = Some(membership.map_err(unavailable)?);
        Ok(receiver)
    }

    async fn leave(&self) {
        let membership = self.membership.lock().take();
        if let Some(membership) = membership {
            membership.leave().await;
        }
    }

    fn release(&self, topic: Topic, shard: Shard, before: Offset) {
        self.releases.note(topic, shard, before);
    }

    /// Only a partition's leader gives its end, so an answer shows that every leader is there.
    async fn check(&self) -> Result<(), LogError> {
        self.end_offsets.get(Topic::Triggers, 0..self.cluster.shards).await.map(drop)
    }
}
