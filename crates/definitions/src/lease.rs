//! A bounded cache whose entries may be used for a short time after they were read.

use crate::DefinitionError;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;
use stepmill_ports::StoreError;
use tokio::time::Instant;

pub const LEASE: Duration = Duration::from_millis(500);

/// An entry that is used at this age is read again in the background, so that a busy one never runs out.
const RENEW_AFTER: Duration = Duration::from_millis(200);

/// Callers share one read, so a read that hangs would hold them all up for good.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Leases<K, V> {
    slots: Cache<K, Arc<Mutex<Slot<V>>>>,
}

struct Slot<V> {
    lease: Option<Lease<V>>,
    reading: Option<Reading<V>>,
}

type Reading<V> = Shared<BoxFuture<'static, Result<Lease<V>, DefinitionError>>>;

#[derive(Clone)]
struct Lease<V> {
    value: V,
    /// From before the read, because the value may have changed at any moment during it.
    since: Instant,
}

impl<K: Eq + Hash + Clone, V: Clone + Send + Sync + 'static> Leases<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { slots: Cache::new(capacity) }
    }

    /// A value that was true less than [`LEASE`] before this call.
    pub async fn get<Read>(&self, key: &K, read: impl Fn() -> Read) -> Result<V, DefinitionError>
    where
        Read: Future<Output = Result<V, DefinitionError>> + Send + 'static,
    {
        let asked = Instant::now();
        let Ok(shared) = self
            .slots
            .get_or_insert_with(key, || Ok::<_, Infallible>(Arc::new(Mutex::new(Slot { lease: None, reading: None }))));
        loop {
            let reading = {
                let slot = &mut *shared.lock();
                let start = || start_reading(shared.clone(), read());
                if let Some(lease) = slot.lease.as_ref().filter(|lease| asked < lease.since + LEASE) {
                    if asked >= lease.since + RENEW_AFTER && slot.reading.is_none() {
                        slot.reading = Some(start());
                    }
                    return Ok(lease.value.clone());
                }
                slot.reading.get_or_insert_with(start).clone()
            };
            let lease = reading.await?;
            if asked < lease.since + LEASE {
                return Ok(lease.value);
            }
        }
    }

    /// A read that is under way fills the slot that is dropped here, so it cannot bring the old value back.
    pub fn revoke(&self, key: &K) {
        self.slots.remove(key);
    }

    pub fn revoke_all(&self) {
        self.slots.clear();
    }
}

fn start_reading<V: Clone + Send + Sync + 'static>(
    slot: Arc<Mutex<Slot<V>>>,
    read: impl Future<Output = Result<V, DefinitionError>> + Send + 'static,
) -> Reading<V> {
    let reading = async move {
        let since = Instant::now();
        let answer = tokio::time::timeout(READ_TIMEOUT, read).await;
        let value = answer.unwrap_or_else(|_| Err(StoreError(format!("no answer in {READ_TIMEOUT:?}")).into()));
        let lease = value.map(|value| Lease { value, since });
        let mut slot = slot.lock();
        slot.reading = None;
        if let Ok(lease) = &lease {
            slot.lease = Some(lease.clone());
        }
        lease
    }
    .boxed()
    .shared();
    tokio::spawn(reading.clone());
    reading
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::future::join_all;
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use tokio::time::sleep;

    /// Each read takes `delay`, and gives the number of reads begun up to and including it.
    struct Counter {
        leases: Leases<(), u32>,
        reads: Arc<AtomicU32>,
        delay: Duration,
    }

    impl Counter {
        fn with_delay(millis: u64) -> Self {
            Self { leases: Leases::new(10), reads: Arc::default(), delay: Duration::from_millis(millis) }
        }

        async fn get(&self) -> u32 {
            let read = || {
                let number = self.reads.fetch_add(1, SeqCst) + 1;
                sleep(self.delay).map(move |()| Ok(number))
            };
            self.leases.get(&(), read).await.unwrap()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_one_read() {
        let counter = Counter::with_delay(50);
        assert_eq!(join_all((0..20).map(|_| counter.get())).await, [1; 20]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_entry_never_waits_again() {
        let counter = Counter::with_delay(50);
        counter.get().await;
        for _ in 0..200 {
            sleep(Duration::from_millis(10)).await;
            assert!(counter.get().now_or_never().is_some());
        }
        assert!((9..=11).contains(&counter.get().await));
    }

    #[tokio::test(start_paused = true)]
    async fn the_lease_counts_from_before_the_read() {
        let counter = Counter::with_delay(900);
        let latecomer = sleep(Duration::from_millis(600)).then(|()| counter.get());
        assert_eq!(tokio::join!(counter.get(), latecomer), (1, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_under_way_does_not_outlive_a_revocation() {
        let counter = Counter::with_delay(50);
        tokio::join!(counter.get(), sleep(Duration::from_millis(10)).map(|()| counter.leases.revoke(&())));
        assert_eq!(counter.get().await, 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_store_that_hangs_is_an_error_and_is_not_remembered() {
        let leases = Leases::<(), Option<u32>>::new(10);
        assert!(matches!(leases.get(&(), std::future::pending).await, Err(DefinitionError::Store(_))));
        assert_eq!(leases.get(&(), || async { Ok(Some(1)) }).await, Ok(Some(1)));
    }
}
