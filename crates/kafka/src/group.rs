//! Membership of the consumer group, which shares the shards out. The shards' partitions stay paused.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{ClientContext, TopicPartitionList};
use stepmill_ports::{Assignment, Shard, Topic};
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::sync::watch;

use crate::context::Logging;
use crate::releases::Releases;
use crate::settings::{CALL_TIMEOUT, Cluster};
use crate::surplus::Surplus;

/// Also how long it takes to notice the order to leave.
const POLL_TIMEOUT: Duration = Duration::from_millis(100);
const COMMIT_INTERVAL: Duration = Duration::from_secs(3);

/// The member leaves when this is dropped.
pub(crate) struct Membership {
    stay: oneshot::Sender<()>,
    left: oneshot::Receiver<()>,
}

impl Membership {
    pub fn join(
        cluster: Arc<Cluster>,
        releases: Arc<Releases>,
        mut surplus: Surplus,
        assignment: watch::Sender<Assignment>,
    ) -> KafkaResult<Self> {
        let member = Member { shards: cluster.shards, assignment: assignment.clone() };
        let consumer: BaseConsumer<Member> = cluster.group().create_with_context(member)?;
        consumer.subscribe(&[cluster.topic(Topic::Triggers)])?;
        let (stay, mut staying) = oneshot::channel();
        let (has_left, left) = oneshot::channel();
        thread::spawn(move || {
            let mut committed_at = Instant::now();
            while staying.try_recv() == Err(TryRecvError::Empty) {
                // The context has dealt with rebalances and errors.
                let record = consumer.poll(POLL_TIMEOUT).and_then(Result::ok);
                record.iter().for_each(|record| surplus.hold(record));
                if surplus.is_due()
                    && let Err(error) = surplus.copy(&consumer)
                {
                    tracing::warn!("cannot keep the place in a partition that is no shard: {error}");
                }
                if committed_at.elapsed() >= COMMIT_INTERVAL {
                    committed_at = Instant::now();
                    if let Err(error) = report_progress(&consumer, &cluster, &releases) {
                        tracing::debug!("cannot commit the triggers' offsets: {error}");
                    }
                }
            }
            assignment.send_replace(None);
            drop(consumer);
            has_left.send(()).ok();
        });
        Ok(Self { stay, left })
    }

    pub async fn leave(self) {
        drop(self.stay);
        if tokio::time::timeout(CALL_TIMEOUT, self.left).await.is_err() {
            tracing::warn!("Kafka did not confirm that this engine left: its shards move when its session ends");
        }
    }
}

/// For tools that show a group's lag. Nothing reads from these offsets.
fn report_progress(consumer: &BaseConsumer<Member>, cluster: &Cluster, releases: &Releases) -> KafkaResult<()> {
    let owned = consumer.context().assignment.borrow().clone().unwrap_or_default();
    let mut list = TopicPartitionList::new();
    for (shard, before) in releases.of(Topic::Triggers).filter(|(shard, _)| owned.contains(shard)) {
        list.add_partition_offset(cluster.topic(Topic::Triggers), shard as i32, rdkafka::Offset::Offset(before))?;
    }
    if list.count() == 0 { Ok(()) } else { consumer.commit(&list, CommitMode::Async) }
}

struct Member {
    shards: u32,
    assignment: watch::Sender<Assignment>,
}

impl Member {
    /// Partitions that were added to the topic later are no shards.
    fn shards_in(&self, partitions: &TopicPartitionList) -> BTreeSet<Shard> {
        let numbers = partitions.elements().into_iter().map(|element| element.partition() as Shard);
        numbers.filter(|&shard| shard < self.shards).collect()
    }

    fn update(&self, change: impl FnOnce(Assignment) -> Assignment) {
        self.assignment.send_if_modified(|assignment| {
            let before = assignment.clone();
            *assignment = change(assignment.take());
            *assignment != before
        });
    }
}

impl ClientContext for Member {
    fn error(&self, error: KafkaError, reason: &str) {
        Logging.error(error, reason);
    }
}

/// The lists of a cooperative rebalance hold only what changes.
impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(_) => {}
            Rebalance::Revoke(revoked) if !consumer.assignment_lost() => {
                self.update(|owned| Some(&owned? - &self.shards_in(revoked)));
            }
            Rebalance::Revoke(_) | Rebalance::Error(_) => self.update(|_| None),
        }
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(added) = rebalance {
            let (mut shards, mut surplus) = (TopicPartitionList::new(), TopicPartitionList::new());
            for element in added.elements() {
                let list = if (element.partition() as Shard) < self.shards { &mut shards } else { &mut surplus };
                list.add_partition(element.topic(), element.partition());
            }
            if surplus.count() > 0 {
                tracing::warn!(
                    "`triggers` has more partitions than the {0} shards. What lands beyond them is forwarded, which is \
                     slower, and is never trimmed: have producers choose among the first {0}",
                    self.shards
                );
            }
            // A pause outlasts the assignment in which it was made.
            if let Err(error) = consumer.pause(&shards).and_then(|()| consumer.resume(&surplus)) {
                tracing::warn!("cannot pause the group's partitions: {error}");
            }
            self.update(|owned| Some(&owned.unwrap_or_default() | &self.shards_in(added)));
        }
    }
}
