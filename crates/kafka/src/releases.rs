//! How far checkpoints have passed each partition, and the trimming that this allows.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::error::KafkaResult;
use stepmill_ports::{Offset, Shard, Topic};
use tokio::runtime::Handle;

use crate::context::Logging;
use crate::offsets::look_up;
use crate::settings::Cluster;

const NONE: Offset = -1;
const TRIM_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Releases([Vec<AtomicI64>; Topic::ALL.len()]);

impl Releases {
    pub fn new(shards: u32) -> Self {
        Self(Topic::ALL.map(|_| (0..shards).map(|_| AtomicI64::new(NONE)).collect()))
    }

    pub fn note(&self, topic: Topic, shard: Shard, before: Offset) {
        if let Some(released) = self.0[topic as usize].get(shard as usize) {
            released.fetch_max(before, Ordering::Relaxed);
        }
    }

    pub fn of(&self, topic: Topic) -> impl Iterator<Item = (Shard, Offset)> {
        let offsets = self.0[topic as usize].iter().map(|released| released.load(Ordering::Relaxed));
        (0..).zip(offsets).filter(|&(_, before)| before != NONE)
    }

    /// Deletes the entries that are both released and older than `keep_from_ms`. Blocks.
    pub fn trim(&self, cluster: &Cluster, keep_from_ms: i64) -> KafkaResult<()> {
        if Topic::ALL.into_iter().all(|topic| self.of(topic).next().is_none()) {
            return Ok(());
        }
        // Rare and slow, so it has clients of its own.
        let consumer = cluster.offsets().create_with_context(Logging)?;
        let admin: AdminClient<Logging> = cluster.client("admin").create_with_context(Logging)?;
        for topic in Topic::ALL.into_iter().filter(|topic| topic.is_trimmed()) {
            let (name, released) = (cluster.topic(topic), Vec::from_iter(self.of(topic)));
            if released.is_empty() {
                continue;
            }
            let shards = released.iter().map(|&(shard, _)| shard);
            let mut kept = look_up(&consumer, name, shards, rdkafka::Offset::Offset(keep_from_ms), TRIM_TIMEOUT)?;
            let mut list = TopicPartitionList::new();
            for (shard, before) in released {
                let first_kept = kept.remove(&shard).transpose()?.flatten().unwrap_or(before);
                list.add_partition_offset(name, shard as i32, rdkafka::Offset::Offset(before.min(first_kept)))?;
            }
            let options = AdminOptions::new().request_timeout(Some(TRIM_TIMEOUT)).operation_timeout(Some(TRIM_TIMEOUT));
            let results = Handle::current().block_on(admin.delete_records(&list, &options))?;
            results.elements().iter().try_for_each(|result| result.error())?;
        }
        Ok(())
    }
}
