//! What every log does.

use super::{SHARDS, assigned, connect_kafka, messages, open_embedded, read, read_values, run};
use crate::harness::{Backend, Deployment, on_both_backends};
use bytes::Bytes;
use futures_util::FutureExt;
use std::time::Duration;
use stepmill_ports::{Clock, Log, LogError, MAX_MESSAGE_BYTES, SystemClock, Topic};

on_both_backends!(
    each_shard_of_each_topic_has_its_own_offsets,
    appends_land_in_the_order_of_the_calls_even_if_nobody_waits,
    a_waiting_tail_gets_new_entries_and_survives_being_cancelled,
    a_new_tail_replaces_the_old_and_starts_exactly_where_it_is_told,
    an_offset_past_the_end_is_a_gap,
    a_tail_that_is_not_read_delays_no_other_and_misses_nothing,
    the_largest_and_the_smallest_value_come_back_whole,
    releasing_keeps_the_later_entries_and_the_offsets,
    a_lone_member_has_every_shard_until_it_leaves,
);

fn with_log(backend: Backend, scenario: impl AsyncFnOnce(&dyn Log)) {
    let deployment = Deployment::new(backend);
    run(async {
        let log = match backend {
            Backend::Embedded => open_embedded(&deployment).0,
            Backend::Cluster => connect_kafka(&deployment).await,
        };
        scenario(&*log).await;
    });
}

fn each_shard_of_each_topic_has_its_own_offsets(backend: Backend) {
    with_log(backend, async |log| {
        assert_eq!(log.shards(), SHARDS);
        log.check().await.unwrap();
        assigned(&mut log.join().unwrap(), SHARDS).await;
        for topic in Topic::ALL {
            for shard in 0..SHARDS {
                let values = [0, 1, 2].map(|number| format!("{} {shard} {number}", topic.name()));
                assert_eq!(log.end_offset(topic, shard).await, Ok(0));
                let appended = log.append(topic, shard, messages(values.clone())).await.unwrap();
                assert_eq!(appended.offset, 2);
                assert_eq!(log.end_offset(topic, shard).await, Ok(3));
                assert_eq!(read_values(&mut log.tail(topic, shard, 0), 3).await, values);
                if topic == Topic::Steps {
                    assert!((SystemClock.now_us() - appended.log_time_us.unwrap()).abs() < 60_000_000);
                }
            }
        }
    });
}

fn appends_land_in_the_order_of_the_calls_even_if_nobody_waits(backend: Backend) {
    with_log(backend, async |log| {
        for number in 0..5000 {
            drop(log.append(Topic::Steps, 0, messages([number.to_string()])));
        }
        assert_eq!(log.append(Topic::Steps, 0, messages(["5000"])).await.unwrap().offset, 5000);

        for (number, entry) in (0..).zip(read(&mut log.tail(Topic::Steps, 0, 0), 5001).await) {
            assert_eq!((entry.offset, entry.value), (number, number.to_string().into()));
        }
    });
}

fn a_waiting_tail_gets_new_entries_and_survives_being_cancelled(backend: Backend) {
    with_log(backend, async |log| {
        let mut tail = log.tail(Topic::Commands, 1, 0);
        for number in 0..50 {
            assert!(tokio::time::timeout(Duration::from_millis(2), tail.next()).await.is_err());
            let value = number.to_string();
            let append = async { log.append(Topic::Commands, 1, messages([value.clone()])).await.unwrap() };
            assert_eq!(tokio::join!(read_values(&mut tail, 1), append).0, [value]);
        }
    });
}

fn a_new_tail_replaces_the_old_and_starts_exactly_where_it_is_told(backend: Backend) {
    with_log(backend, async |log| {
        assigned(&mut log.join().unwrap(), SHARDS).await;
        for topic in [Topic::Triggers, Topic::Steps] {
            log.append(topic, 0, messages((0..3000).map(|number| number.to_string()))).await.unwrap();
            let mut old = log.tail(topic, 0, 0);
            for from in [7, 2999, 0, 1500, 1500, 3] {
                // Whatever the old tail has fetched or taken must not show in the new one.
                old.next().now_or_never();
                old = log.tail(topic, 0, from);
                let first = old.next().await.unwrap().remove(0);
                assert_eq!((first.offset, first.value), (from, from.to_string().into()));
            }

            let mut replaced = log.tail(topic, 0, 3000);
            let mut new = log.tail(topic, 0, 3000);
            assert!(replaced.next().await.is_err());
            drop((old, replaced));
            log.append(topic, 0, messages(["last"])).await.unwrap();
            assert_eq!(read_values(&mut new, 1).await, ["last"]);
        }
    });
}

fn an_offset_past_the_end_is_a_gap(backend: Backend) {
    with_log(backend, async |log| {
        log.append(Topic::Steps, 0, messages(["only"])).await.unwrap();
        for from in [2, 1_000_000, -1] {
            assert!(matches!(log.tail(Topic::Steps, 0, from).next().await, Err(LogError::Gap(_))), "from {from}");
        }
        assert_eq!(read_values(&mut log.tail(Topic::Steps, 0, 0), 1).await, ["only"]);
    });
}

fn a_tail_that_is_not_read_delays_no_other_and_misses_nothing(backend: Backend) {
    with_log(backend, async |log| {
        assigned(&mut log.join().unwrap(), SHARDS).await;
        let mut unread = log.tail(Topic::Triggers, 0, 0);
        let mut other = log.tail(Topic::Triggers, 1, 0);
        // Several times what either log keeps in memory for a tail.
        for _ in 0..12 {
            log.append(Topic::Triggers, 0, messages(vec![Bytes::from(vec![7; 2000]); 500])).await.unwrap();
            log.append(Topic::Triggers, 1, messages(["other"])).await.unwrap();
            assert_eq!(read_values(&mut other, 1).await, ["other"]);
        }

        assert!(read(&mut unread, 6000).await.iter().map(|entry| entry.offset).eq(0..6000));
        log.append(Topic::Triggers, 0, messages(["live"])).await.unwrap();
        assert_eq!(read_values(&mut unread, 1).await, ["live"]);
    });
}

fn the_largest_and_the_smallest_value_come_back_whole(backend: Backend) {
    with_log(backend, async |log| {
        let largest = Bytes::from((0..=250).collect::<Vec<u8>>().repeat(MAX_MESSAGE_BYTES / 250));
        let values = [Bytes::new(), largest.slice(..MAX_MESSAGE_BYTES), "after".into()];
        log.append(Topic::Steps, 1, messages(values.clone())).await.unwrap();
        assert!(read_values(&mut log.tail(Topic::Steps, 1, 0), 3).await == values);
    });
}

fn releasing_keeps_the_later_entries_and_the_offsets(backend: Backend) {
    with_log(backend, async |log| {
        log.append(Topic::Steps, 0, messages(["0", "1"])).await.unwrap();
        log.append(Topic::Steps, 0, messages(["2", "3"])).await.unwrap();
        log.release(Topic::Steps, 0, 3);
        tokio::time::sleep(Duration::from_millis(500)).await;
        assert_eq!(log.append(Topic::Steps, 0, messages(["4"])).await.unwrap().offset, 4);
        assert_eq!(read_values(&mut log.tail(Topic::Steps, 0, 3), 2).await, ["3", "4"]);
    });
}

fn a_lone_member_has_every_shard_until_it_leaves(backend: Backend) {
    with_log(backend, async |log| {
        let mut member = log.join().unwrap();
        assert_eq!(assigned(&mut member, SHARDS).await, [0, 1]);
        log.leave().await;
        assert_eq!(*member.borrow(), None);
    });
}
