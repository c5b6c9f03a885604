//! A server freezes, stops and comes back. Each test has a server of its own.

use super::{SHARDS, assigned, connect_kafka, connect_scylla, messages, read_values, run};
use crate::harness::{Backend, Deployment, OwnServer, heavy_work, wait_until};
use std::fmt::Debug;
use std::process::Command;
use std::time::{Duration, Instant};
use stepmill_ports::{Change, Key, LogError, Table, Topic, Write};

impl OwnServer {
    fn signal(&self, signal: &str) {
        let pid = std::fs::read_to_string(self.folder.join(format!("{}.pid", self.name))).unwrap();
        assert!(Command::new("kill").args([signal, pid.trim()]).status().unwrap().success());
    }

    /// Runs `down` while the server is frozen and while it is stopped, and `back` after each.
    fn suffer_outages(&self, mut down: impl FnMut(), mut back: impl FnMut()) {
        self.signal("-STOP");
        down();
        self.signal("-CONT");
        back();
        self.order("stop");
        down();
        self.order("restart");
        back();
    }
}

#[track_caller]
fn fails_within<T: Debug, E>(limit: Duration, call: impl Future<Output = Result<T, E>>) -> E {
    let called = Instant::now();
    let error = run(call).unwrap_err();
    assert!(called.elapsed() < limit, "it took {:?} to fail", called.elapsed());
    error
}

#[test]
fn the_log_fails_quickly_while_kafka_is_away_and_recovers_by_itself() {
    let _turn = heavy_work();
    let broker = OwnServer::start("kafka");
    let mut deployment = Deployment::new(Backend::Cluster);
    deployment.kafka = broker.address();
    let log = run(connect_kafka(&deployment));
    let member = log.join().unwrap();
    let mut tail = log.tail(Topic::Steps, 0, 0);
    let append = async |value: &'static str| log.append(Topic::Steps, 0, messages([value])).await;
    run(assigned(&mut member.clone(), SHARDS));
    run(append("before")).unwrap();
    assert_eq!(run(read_values(&mut tail, 1)), ["before"]);

    // The promise is 2.5 s. The rest is for a busy machine.
    let limit = Duration::from_secs(3);
    let down = || {
        assert!(matches!(fails_within(limit, append("in doubt")), LogError::Unavailable(_)));
        assert!(matches!(fails_within(limit, log.end_offset(Topic::Steps, 0)), LogError::Unavailable(_)));
        assert!(matches!(fails_within(limit, log.check()), LogError::Unavailable(_)));
        wait_until("it is no member", || member.borrow().is_none());
    };
    let back = || {
        wait_until("the log answers", || run(log.check()).is_ok());
        wait_until("an append succeeds", || run(append("probe")).is_ok());
        run(append("after")).unwrap();
        wait_until("the tail reaches it", || run(read_values(&mut tail, 1)).contains(&"after".into()));
        run(assigned(&mut member.clone(), SHARDS));
    };
    broker.suffer_outages(down, back);
}

#[test]
fn the_store_fails_quickly_while_its_server_is_away_and_recovers_by_itself() {
    let _turn = heavy_work();
    let server = OwnServer::start("cassandra");
    let mut deployment = Deployment::new(Backend::Cluster);
    deployment.scylla = server.address();
    let store = run(connect_scylla(&deployment));
    let keys = ["a", "b"].map(|row| Key { table: Table::Joins, partition: "p".into(), row: row.into() });
    let writes = keys.clone().map(|key| Write { key, stamp: 1, change: Change::Put { value: "v".into(), ttl: None } });
    run(store.write(&writes)).unwrap();

    let limit = Duration::from_secs(5);
    let down = || {
        fails_within(limit, store.get(&keys));
        fails_within(limit, store.write(&writes));
    };
    let back = || {
        wait_until("the store answers", || run(store.get(&keys)).is_ok());
        assert_eq!(run(store.contains(&keys)), Ok(vec![true, true]));
        run(store.write(&writes)).unwrap();
    };
    server.suffer_outages(down, back);
}
