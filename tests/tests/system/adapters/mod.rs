//! Holds every `Log` and `Store` to the contracts in `stepmill-ports`.

mod kafka;
mod log;
mod outages;
mod store;

use crate::harness::Deployment;
use bytes::Bytes;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use stepmill_ports::{Assignment, Entry, Log, Message, Store, Tail};
use tokio::runtime::Runtime;
use tokio::sync::watch;

const SHARDS: u32 = 2;
const RETENTION: Duration = Duration::from_secs(86_400);

/// Runs a scenario, and fails it if it hangs. The runtime is shared, as is a store whose tasks run on it.
fn run<T>(scenario: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(120), scenario).await.expect("it hangs") })
}

fn open_embedded(deployment: &Deployment) -> (Arc<dyn Log>, Arc<dyn Store>) {
    stepmill_embedded::open(&deployment.data_folder(), Some(SHARDS), RETENTION).unwrap()
}

async fn connect_kafka(deployment: &Deployment) -> Arc<dyn Log> {
    stepmill_kafka::connect(&deployment.kafka, &deployment.namespace, SHARDS).await.unwrap()
}

async fn connect_scylla(deployment: &Deployment) -> Arc<dyn Store> {
    stepmill_scylla::connect(std::slice::from_ref(&deployment.scylla), &deployment.namespace).await.unwrap()
}

fn messages<V: Into<Bytes>>(values: impl IntoIterator<Item = V>) -> Vec<Message> {
    values.into_iter().map(|value| Message { key: "tenant/rule".into(), value: value.into() }).collect()
}

/// Reads `count` entries or a few more, and checks the size of every batch on the way.
async fn read(tail: &mut Box<dyn Tail>, count: usize) -> Vec<Entry> {
    let mut entries = Vec::new();
    while entries.len() < count {
        let batch = tail.next().await.unwrap();
        assert!((1..=1024).contains(&batch.len()), "a batch of {} entries", batch.len());
        let bytes_before_last: usize = batch.iter().rev().skip(1).map(|entry| entry.value.len()).sum();
        assert!(bytes_before_last <= 1 << 20, "a batch went on after {bytes_before_last} bytes");
        entries.extend(batch);
    }
    entries
}

async fn read_values(tail: &mut Box<dyn Tail>, count: usize) -> Vec<Bytes> {
    read(tail, count).await.into_iter().map(|entry| entry.value).collect()
}

/// Waits until the member has `count` shards, and gives them.
async fn assigned(member: &mut watch::Receiver<Assignment>, count: u32) -> Vec<u32> {
    let has_enough = |assignment: &Assignment| assignment.as_ref().is_some_and(|shards| shards.len() == count as usize);
    member.wait_for(has_enough).await.unwrap().iter().flatten().copied().collect()
}
