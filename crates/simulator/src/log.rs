//! A log whose failed appends may land late, twice or never.

use crate::network::{Life, Link};
use crate::watched::Watched;
use crate::world::TENANT;
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use stepmill_core::ExecutionId;
use stepmill_ports::{Appended, Assignment, Clock, Entry, Log, LogError, Message, Offset, Shard, Tail, Topic};
use stepmill_wire::{Avro, Command, Order};
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

type Partition = Arc<Watched<Vec<Message>>>;

pub struct Broker {
    pub shards: u32,
    partitions: BTreeMap<(Topic, Shard), Partition>,
    /// The writer of this many more records on `steps` dies as the last one lands.
    pub fuse: Mutex<Option<usize>>,
}

impl Broker {
    pub fn new(shards: u32) -> Arc<Self> {
        let places = Topic::ALL.into_iter().flat_map(|topic| (0..shards).map(move |shard| (topic, shard)));
        let partitions = places.map(|place| (place, Partition::default())).collect();
        Arc::new(Self { shards, partitions, fuse: Mutex::default() })
    }

    pub fn partition(&self, topic: Topic, shard: Shard) -> &Partition {
        &self.partitions[&(topic, shard)]
    }

    pub fn messages(&self, topic: Topic) -> Vec<Message> {
        (0..self.shards).flat_map(|shard| self.partition(topic, shard).get().clone()).collect()
    }

    /// Gives the offset of the last message.
    pub fn land(&self, topic: Topic, shard: Shard, messages: &[Message]) -> Offset {
        let partition = self.partition(topic, shard);
        partition.change(|all| all.extend_from_slice(messages));
        partition.get().len() as Offset - 1
    }

    pub fn command(&self, execution: ExecutionId, order: Order) {
        let shard = execution.shard(self.shards);
        let triggers_end = self.partition(Topic::Triggers, shard).get().len() as Offset;
        let value = Command { execution, tenant: TENANT.into(), triggers_end, order }.encode();
        self.land(Topic::Commands, shard, &[Message { key: Bytes::new(), value }]);
    }

    /// How many of the messages land before the fuse blows, if it does.
    fn burn(&self, count: usize) -> Option<usize> {
        let mut fuse = self.fuse.lock();
        let left = fuse.take()?;
        *fuse = left.checked_sub(count).filter(|left| *left > 0);
        fuse.is_none().then_some(left)
    }
}

pub struct SimulatedLog {
    broker: Arc<Broker>,
    link: Link,
    pub assignment: watch::Sender<Assignment>,
    /// Closes when the process's latest append is through, so that the next one can follow it.
    last_append: Mutex<Option<oneshot::Receiver<()>>>,
}

impl SimulatedLog {
    pub fn new(broker: Arc<Broker>, link: Link) -> Self {
        Self { broker, link, assignment: watch::Sender::default(), last_append: Mutex::default() }
    }
}

#[async_trait]
impl Log for SimulatedLog {
    fn shards(&self) -> u32 {
        self.broker.shards
    }

    fn append(
        &self,
        topic: Topic,
        shard: Shard,
        messages: Vec<Message>,
    ) -> BoxFuture<'static, Result<Appended, LogError>> {
        let (broker, link) = (self.broker.clone(), self.link.clone());
        let (through, next) = oneshot::channel::<()>();
        let previous = self.last_append.lock().replace(next);
        let append = tokio::spawn(async move {
            link.travel().await;
            if let Some(previous) = previous {
                _ = previous.await;
            }
            link.running().await;
            if link.fails() {
                drop(through);
                tokio::spawn(async move {
                    for _ in 0..link.network.below(3) {
                        sleep(link.network.delay() * 2).await;
                        broker.land(topic, shard, &messages[link.network.below(messages.len() as u64) as usize..]);
                    }
                });
                return Err(LogError::Unavailable("the append timed out".into()));
            }
            let fatal = (topic == Topic::Steps).then(|| broker.burn(messages.len())).flatten();
            if fatal.is_some() {
                link.life.set(Life::Dead);
            }
            let offset = broker.land(topic, shard, &messages[..fatal.unwrap_or(messages.len())]);
            let log_time_us = Some(link.network.now_us());
            drop(through);
            link.travel().await;
            Ok(Appended { offset, log_time_us })
        });
        append.map(|joined| joined.expect("the append does not panic")).boxed()
    }

    fn tail(&self, topic: Topic, shard: Shard, from: Offset) -> Box<dyn Tail> {
        let partition = self.broker.partition(topic, shard).clone();
        Box::new(SimulatedTail { partition, link: self.link.clone(), next: from as usize })
    }

    async fn end_offset(&self, topic: Topic, shard: Shard) -> Result<Offset, LogError> {
        self.link.travel().await;
        Ok(self.broker.partition(topic, shard).get().len() as Offset)
    }

    fn join(&self) -> Result<watch::Receiver<Assignment>, LogError> {
        Ok(self.assignment.subscribe())
    }

    async fn leave(&self) {}

    fn release(&self, _: Topic, _: Shard, _: Offset) {}

    async fn check(&self) -> Result<(), LogError> {
        Ok(())
    }
}

struct SimulatedTail {
    partition: Partition,
    link: Link,
    next: usize,
}

#[async_trait]
impl Tail for SimulatedTail {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        let next = self.next;
        self.partition.until(|all| all.len() != next).await;
        let end = self.partition.get().len();
        if end < next {
            return Err(LogError::Gap(format!("offset {next} is past the end")));
        }
        self.link.travel().await;
        let most = if self.link.network.chance(0.2) { 1 + self.link.network.below(4) as usize } else { 1024 };
        self.next = end.min(next + most);
        let all = self.partition.get();
        let entry = |at: usize| Entry { offset: at as Offset, value: all[at].value.clone(), unreadable: None };
        Ok((next..self.next).map(entry).collect())
    }
}
