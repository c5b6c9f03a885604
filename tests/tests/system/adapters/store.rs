//! What every store does.

use super::{connect_scylla, open_embedded, run};
use crate::harness::{Backend, Deployment, on_both_backends, unique};
use bytes::Bytes;
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use stepmill_ports::{Change, Key, Order, Row, Scan, Store, Table, Write};

on_both_backends!(
    tables_and_partitions_keep_their_rows_apart,
    the_later_stamp_wins_in_any_order,
    a_deleted_partition_keeps_only_later_rows,
    an_expired_row_is_absent_and_still_defeats_earlier_writes,
    scans_honour_bounds_order_and_limit,
    one_call_takes_thousands_of_rows,
    the_largest_keys_and_values_come_back_whole,
    all_who_race_to_create_a_row_get_one_value,
);

/// Gives the scenario a partition of its own in a shared store, because a keyspace takes seconds to create.
fn with_store(backend: Backend, scenario: impl AsyncFnOnce(&dyn Store, Partition)) {
    static EMBEDDED: LazyLock<(Arc<dyn Store>, Deployment)> = LazyLock::new(|| {
        let deployment = Deployment::new(Backend::Embedded);
        (open_embedded(&deployment).1, deployment)
    });
    static CLUSTER: LazyLock<Arc<dyn Store>> = LazyLock::new(|| {
        let deployment = Deployment::new(Backend::Cluster);
        // As engines do that start together on a new namespace.
        run(join_all([(); 3].map(|()| connect_scylla(&deployment)))).remove(0)
    });
    let store = match backend {
        Backend::Embedded => &*EMBEDDED.0,
        Backend::Cluster => &**CLUSTER,
    };
    run(scenario(store, Partition(Table::Executions, unique("partition").into())));
}

struct Partition(Table, Bytes);

impl Partition {
    fn key(&self, row: impl Into<Bytes>) -> Key {
        Key { table: self.0, partition: self.1.clone(), row: row.into() }
    }

    fn write(&self, row: impl Into<Bytes>, stamp: i64, change: Change) -> Write {
        Write { key: self.key(row), stamp, change }
    }

    fn put(&self, row: impl Into<Bytes>, stamp: i64, value: impl Into<Bytes>) -> Write {
        self.write(row, stamp, Change::Put { value: value.into(), ttl: None })
    }

    fn suffixed(&self, suffix: &[u8]) -> Self {
        Self(self.0, [&self.1, suffix].concat().into())
    }

    async fn rows(&self, store: &dyn Store) -> Vec<Row> {
        store.scan(Scan::of(self.0, self.1.clone(), usize::MAX)).await.unwrap()
    }

    async fn row_keys(&self, store: &dyn Store) -> Vec<Bytes> {
        self.rows(store).await.into_iter().map(|row| row.key).collect()
    }
}

fn tables_and_partitions_keep_their_rows_apart(backend: Backend) {
    with_store(backend, async |store, partition| {
        // Partition and row run together to the same bytes.
        let longer = partition.suffixed(b"a");
        let timers = Partition(Table::Timers, partition.1.clone());
        let writes = [partition.put("ab", 1, "short"), longer.put("b", 1, "long"), timers.put("ab", 1, "timer")];
        store.write(&writes).await.unwrap();

        let keys = [timers.key("ab"), partition.key("b"), longer.key("b"), partition.key("ab"), timers.key("ab")];
        let values = [Some("timer"), None, Some("long"), Some("short"), Some("timer")];
        assert_eq!(store.get(&keys).await.unwrap(), values.map(|value| value.map(Bytes::from)));
        assert_eq!(store.contains(&keys).await.unwrap(), values.map(|value| value.is_some()));
        assert_eq!(partition.row_keys(store).await, ["ab"]);

        store.write(&[]).await.unwrap();
        assert!(store.get(&[]).await.unwrap().is_empty());
    });
}

fn the_later_stamp_wins_in_any_order(backend: Backend) {
    let seed = std::env::var("STEPMILL_SEED").map_or_else(|_| rand::random(), |seed| seed.parse().unwrap());
    println!("STEPMILL_SEED={seed}");
    let mut random = StdRng::seed_from_u64(seed);
    with_store(backend, async |store, base| {
        for round in 0..20 {
            let partition = base.suffixed(&[round]);
            // Few stamps, so that there are ties.
            let mut any_write = |_| {
                let (row, stamp) = (vec![random.random_range(0..6)], random.random_range(1..12));
                match random.random_range(0..20) {
                    0 => partition.write(row, stamp, Change::DeletePartition),
                    1..4 => partition.write(row, stamp, Change::Delete),
                    value => partition.put(row, stamp, vec![value]),
                }
            };
            let writes: Vec<Write> = (0..30).map(&mut any_write).collect();
            for call in writes.chunks(random.random_range(1..=30)) {
                store.write(call).await.unwrap();
            }
            let expected: Vec<Row> = (0..6).filter_map(|row| survivor(&writes, &[row])).collect();
            assert_eq!(partition.rows(store).await, expected, "after {writes:?}");
        }
    });
}

/// On a tie a deletion wins, and then the larger value.
fn survivor(writes: &[Write], row: &[u8]) -> Option<Row> {
    let rank = |write: &Write| match &write.change {
        Change::Put { value, .. } => (write.stamp, false, value.clone()),
        _ => (write.stamp, true, Bytes::new()),
    };
    let relevant = writes.iter().filter(|write| write.key.row == row || write.change == Change::DeletePartition);
    let (stamp, is_deleted, value) = relevant.map(rank).max()?;
    (!is_deleted).then(|| Row { key: Bytes::copy_from_slice(row), stamp, value })
}

fn a_deleted_partition_keeps_only_later_rows(backend: Backend) {
    with_store(backend, async |store, partition| {
        let neighbour = partition.suffixed(b"x");
        let mut writes: Vec<Write> = (0..2000).map(|number| partition.put(format!("{number:04}"), 10, "v")).collect();
        writes.extend([partition.put("later", 11, "v"), neighbour.put("row", 1, "v")]);
        store.write(&writes).await.unwrap();

        store.write(&[partition.write("any", 10, Change::DeletePartition)]).await.unwrap();
        store.write(&[partition.put("late", 10, "v"), partition.put("new", 11, "v")]).await.unwrap();

        assert_eq!(partition.row_keys(store).await, ["later", "new"]);
        assert_eq!(store.contains(&[partition.key("1999"), neighbour.key("row")]).await.unwrap(), [false, true]);
    });
}

fn an_expired_row_is_absent_and_still_defeats_earlier_writes(backend: Backend) {
    with_store(backend, async |store, partition| {
        let put = |row, stamp, ttl| partition.write(row, stamp, Change::Put { value: "v".into(), ttl: Some(ttl) });
        let (moment, century) = (Duration::from_millis(1), Duration::from_secs(100 * 365 * 86_400));
        let hour = Duration::from_secs(3600);
        let writes =
            [put("brief", 5, moment), put("hour", 5, hour), put("century", 5, century), put("kept", 5, moment)];
        store.write(&writes).await.unwrap();
        store.write(&[partition.put("kept", 6, "v")]).await.unwrap();

        tokio::time::sleep(Duration::from_millis(2100)).await;
        store.write(&[partition.put("brief", 4, "late")]).await.unwrap();

        assert_eq!(partition.row_keys(store).await, ["century", "hour", "kept"]);
        assert_eq!(store.get(&[partition.key("brief")]).await.unwrap(), [None]);
        assert_eq!(store.contains(&[partition.key("brief")]).await.unwrap(), [false]);
    });
}

fn scans_honour_bounds_order_and_limit(backend: Backend) {
    with_store(backend, async |store, partition| {
        let keys = [&b"\0"[..], b"a", b"a\0", b"b", b"\x80", b"\xff\xff"].map(Bytes::from_static);
        let mut writes = Vec::from(keys.clone().map(|key| partition.put(key, 1, "v")));
        writes.extend([partition.write("ab", 1, Change::Delete), partition.suffixed(b"x").put("a", 1, "v")]);
        store.write(&writes).await.unwrap();

        let bounds = [Unbounded, Included("a"), Excluded("a"), Included("b"), Excluded("b"), Included("c")];
        let bounds = bounds.map(|bound| bound.map(Bytes::from));
        for range in bounds.iter().flat_map(|lower| bounds.iter().map(|upper| (lower.clone(), upper.clone()))) {
            for (order, limit) in [(Order::Ascending, 9), (Order::Ascending, 2), (Order::Descending, 2)] {
                let mut expected: Vec<&Bytes> = keys.iter().filter(|key| range.contains(*key)).collect();
                if order == Order::Descending {
                    expected.reverse();
                }
                expected.truncate(limit);
                let (lower, upper) = range.clone();
                let scan = Scan { lower, upper, order, ..Scan::of(partition.0, partition.1.clone(), limit) };
                let rows = store.scan(scan.clone()).await.unwrap();
                assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.key)), expected, "{scan:?}");
            }
        }
        assert_eq!(store.scan(Scan::of(partition.0, partition.1, 0)).await, Ok(Vec::new()));
    });
}

fn one_call_takes_thousands_of_rows(backend: Backend) {
    with_store(backend, async |store, partition| {
        let value = |number: u32| Bytes::from(number.to_be_bytes().repeat(256));
        let together = (0..9000).map(|number| partition.put(format!("{number:04}"), 1, value(number)));
        let apart = (0..1000_u32).map(|number| partition.suffixed(&number.to_be_bytes()).put("r", 1, value(number)));
        let writes: Vec<Write> = together.chain(apart).collect();
        store.write(&writes).await.unwrap();

        let keys: Vec<Key> = writes.into_iter().map(|write| write.key).collect();
        assert!(store.get(&keys).await.unwrap().into_iter().eq((0..9000).chain(0..1000).map(value).map(Some)));
        let rows = store.scan(Scan::of(partition.0, partition.1, 2500)).await.unwrap();
        assert!(rows.into_iter().map(|row| row.value).eq((0..2500).map(value)));
    });
}

fn the_largest_keys_and_values_come_back_whole(backend: Backend) {
    with_store(backend, async |store, partition| {
        let partition = partition.suffixed(&vec![0xff; 4096 - partition.1.len()]);
        let (key, value) = (Bytes::from(vec![0xff; 4096]), Bytes::from(vec![9; 12 << 20]));
        store.write(&[partition.put(key.clone(), 1, value.clone()), partition.put("small", 1, "v")]).await.unwrap();

        assert!(store.get(&[partition.key(key.clone())]).await.unwrap() == [Some(value)]);
        assert!(partition.row_keys(store).await == ["small".into(), key]);
    });
}

fn all_who_race_to_create_a_row_get_one_value(backend: Backend) {
    with_store(backend, async |store, partition| {
        let key = Partition(Table::Versions, partition.1).key("1");
        let offers = ["a", "b", "c", "d", "e"].map(Bytes::from);
        let answers = join_all(offers.clone().map(|value| store.create(key.clone(), value))).await;

        let winner = answers[0].clone().unwrap();
        assert!(offers.contains(&winner));
        assert_eq!(answers, vec![Ok(winner.clone()); 5]);
        assert_eq!(store.create(key.clone(), "late".into()).await, Ok(winner.clone()));
        assert_eq!(store.get(&[key]).await.unwrap(), [Some(winner)]);
    });
}
