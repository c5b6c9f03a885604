//! What only this adapter does. The behaviour that all adapters share is in the system tests.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use stepmill_ports::{Change, Clock, Key, Log, LogError, Message, Store, SystemClock, Table, Topic, Write};
use tempfile::tempdir;

use crate::cell::{Cell, row_key};
use crate::database::Database;
use crate::log::EmbeddedLog;
use crate::open;
use crate::store::EmbeddedStore;

const MONTH: Duration = Duration::from_secs(30 * 86_400);

fn one(value: &'static str) -> Vec<Message> {
    vec![Message { key: Bytes::new(), value: value.into() }]
}

fn key() -> Key {
    Key { table: Table::Executions, partition: "p".into(), row: "r".into() }
}

fn put() -> Write {
    Write { key: key(), stamp: 1, change: Change::Put { value: "v".into(), ttl: None } }
}

async fn until_dropped(log: &dyn Log, topic: Topic, offset: i64) {
    let dropped = async {
        while !matches!(log.tail(topic, 0, offset).next().await, Err(LogError::Gap(_))) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), dropped).await.expect("the entry is still there");
}

#[test]
fn a_folder_in_use_or_of_another_shape_is_refused() {
    let folder = tempdir().unwrap();
    let refusal = |shards| open(folder.path(), shards, MONTH).err().unwrap().to_string();
    assert!(refusal(Some(0)).contains("at least one shard"));

    let first = open(folder.path(), Some(2), MONTH).unwrap();
    assert!(refusal(None).contains("another process is using it"));
    drop(first);

    assert!(refusal(Some(3)).contains("created with 2 shards"));
    assert_eq!(open(folder.path(), None, MONTH).unwrap().0.shards(), 2);

    fs::write(folder.path().join("format"), "2\n").unwrap();
    assert!(refusal(None).contains("it has format 2"));
}

#[tokio::test]
async fn entries_rows_and_offsets_outlive_trimming_and_a_restart() {
    let folder = tempdir().unwrap();
    let (log, store) = open(folder.path(), None, MONTH).unwrap();
    // More chunks than one group trims.
    for _ in 0..600 {
        log.append(Topic::Steps, 0, one("step")).await.unwrap();
    }
    log.append(Topic::Triggers, 0, one("released")).await.unwrap();
    log.append(Topic::Triggers, 0, one("kept")).await.unwrap();
    store.write(&[put()]).await.unwrap();
    log.release(Topic::Triggers, 0, 1);
    log.release(Topic::Steps, 0, 600);
    until_dropped(&*log, Topic::Triggers, 0).await;
    until_dropped(&*log, Topic::Steps, 599).await;
    let mut forgotten = log.tail(Topic::Steps, 0, 600);
    drop((log, store));
    assert!(matches!(forgotten.next().await, Err(LogError::Unavailable(_))));

    let (log, store) = open(folder.path(), None, MONTH).unwrap();
    assert_eq!(log.append(Topic::Steps, 0, one("next")).await.unwrap().offset, 600);
    assert!(matches!(log.tail(Topic::Triggers, 0, 0).next().await, Err(LogError::Gap(_))));
    assert_eq!(log.tail(Topic::Triggers, 0, 1).next().await.unwrap()[0].value, "kept");
    assert_eq!(store.get(&[key()]).await.unwrap(), [Some("v".into())]);
}

#[tokio::test]
async fn dead_letters_expire_after_the_retention() {
    let folder = tempdir().unwrap();
    let (log, _) = open(folder.path(), None, MONTH).unwrap();
    log.append(Topic::DeadLetters, 0, one("letter")).await.unwrap();
    log.append(Topic::Outcomes, 0, one("outcome")).await.unwrap();
    drop(log);

    let (log, _) = open(folder.path(), None, Duration::ZERO).unwrap();
    until_dropped(&*log, Topic::DeadLetters, 0).await;
    assert_eq!(log.end_offset(Topic::DeadLetters, 0).await, Ok(1));
    assert_eq!(log.tail(Topic::Outcomes, 0, 0).next().await.unwrap()[0].value, "outcome");
}

#[test]
fn compaction_drops_what_expired_long_ago() {
    let folder = tempdir().unwrap();
    let database = Database::open(folder.path(), None, MONTH).unwrap();
    let rows = &database.keyspaces.rows;
    let now_us = SystemClock.now_us();
    let yesterday_us = now_us - 86_400_000_000;
    for (name, cell) in [
        ("expired", Cell::put(1, b"v", Some(Duration::from_secs(1)), yesterday_us)),
        ("kept: for ever", Cell::put(1, b"v", None, yesterday_us)),
        ("kept: for a month", Cell::put(1, b"v", Some(MONTH), yesterday_us)),
        ("kept: new tombstone", Cell::tombstone(1, now_us)),
        ("old tombstone", Cell::tombstone(1, yesterday_us)),
    ] {
        rows.insert(name, cell.bytes).unwrap();
    }
    rows.rotate_memtable_and_wait().unwrap();
    rows.major_compact().unwrap();
    let left: Vec<Bytes> = rows.iter().map(|guard| guard.key().unwrap().into()).collect();
    assert_eq!(left, ["kept: for a month", "kept: for ever", "kept: new tombstone"]);
}

#[tokio::test]
async fn after_one_failed_write_nothing_is_acknowledged() {
    let folder = tempdir().unwrap();
    let database = Arc::new(Database::open(folder.path(), None, MONTH).unwrap());
    database.keyspaces.rows.insert(row_key(Table::Executions, b"p", b"r"), "torn").unwrap();
    let (log, store) = (EmbeddedLog::new(database.clone()), EmbeddedStore(database));
    let mut tail = log.tail(Topic::Steps, 0, 0);

    assert!(store.write(&[put()]).await.unwrap_err().0.contains("a row on disk is damaged"));

    assert!(log.append(Topic::Steps, 0, one("step")).await.is_err());
    assert!(log.check().await.is_err());
    assert!(tail.next().await.is_err());
    assert!(store.get(&[Key { row: "other".into(), ..key() }]).await.is_err());
}
