//! Lookups, grouped by partition, and scans.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, ControlFlow};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::deserialize::row::DeserializeRow;
use scylla::response::PagingState;
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;
use stepmill_ports::{Key, Order, Row, Scan, StoreError, Table};

use crate::statements::Statements;
use crate::{CONCURRENCY, ScyllaStore, unavailable};

/// ScyllaDB's limit for `IN`.
const MAX_IN_KEYS: usize = 100;
/// Row keys are 1 to 4,096 bytes long, so these stand in for open bounds.
const FIRST_KEY: &[u8] = &[0];
const PAST_LAST_KEY: &[u8] = &[0xff; 4097];

pub(crate) async fn get(store: &ScyllaStore, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
    look_up(store, keys, |statements| &statements.get, |row: (Bytes, Bytes)| row).await
}

pub(crate) async fn contains(store: &ScyllaStore, keys: &[Key]) -> Result<Vec<bool>, StoreError> {
    let found = look_up(store, keys, |statements| &statements.contains, |(row,): (Bytes,)| (row, ())).await?;
    Ok(found.iter().map(Option::is_some).collect())
}

/// `split` parts a result row into its row key and the answer.
async fn look_up<R, T: Clone>(
    store: &ScyllaStore,
    keys: &[Key],
    statement: fn(&Statements) -> &PreparedStatement,
    split: fn(R) -> (Bytes, T),
) -> Result<Vec<Option<T>>, StoreError>
where
    R: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata>,
{
    let mut partitions: BTreeMap<(Table, &[u8]), BTreeSet<&[u8]>> = BTreeMap::new();
    for key in keys {
        partitions.entry((key.table, &key.partition)).or_default().insert(&key.row);
    }
    let mut requests = Vec::new();
    for ((table, partition), rows) in partitions {
        for rows in Vec::from_iter(rows).chunks(MAX_IN_KEYS) {
            let values = (partition, rows.to_vec());
            requests.push(async move {
                let rows: Vec<R> = all_pages(store, statement(store.statements(table)), values).await?;
                Ok::<_, StoreError>(((table, partition), rows))
            });
        }
    }
    let mut found: BTreeMap<(Table, &[u8]), BTreeMap<Bytes, T>> = BTreeMap::new();
    let mut answers = stream::iter(requests).buffer_unordered(CONCURRENCY);
    while let Some((partition, rows)) = answers.try_next().await? {
        found.entry(partition).or_default().extend(rows.into_iter().map(split));
    }
    Ok(keys.iter().map(|key| found.get(&(key.table, &*key.partition))?.get(&key.row).cloned()).collect())
}

pub(crate) async fn scan(store: &ScyllaStore, scan: Scan) -> Result<Vec<Row>, StoreError> {
    let successor = |key: &[u8]| [key, &[0]].concat();
    let from = match &scan.lower {
        Bound::Included(key) => key.to_vec(),
        Bound::Excluded(key) => successor(key),
        Bound::Unbounded => FIRST_KEY.to_vec(),
    };
    let before = match &scan.upper {
        Bound::Included(key) => successor(key),
        Bound::Excluded(key) => key.to_vec(),
        Bound::Unbounded => PAST_LAST_KEY.to_vec(),
    };
    if scan.limit == 0 || from >= before {
        return Ok(Vec::new());
    }
    let statements = store.statements(scan.table);
    let statement = match scan.order {
        Order::Ascending => &statements.scan_ascending,
        Order::Descending => &statements.scan_descending,
    };
    let limit = i32::try_from(scan.limit).unwrap_or(i32::MAX);
    let rows: Vec<(Bytes, i64, Bytes)> = all_pages(store, statement, (scan.partition, from, before, limit)).await?;
    Ok(rows.into_iter().map(|(key, stamp, value)| Row { key, stamp, value }).collect())
}

/// Only the server says which page is the last: ScyllaDB cuts one short, or empty, after many tombstones.
async fn all_pages<R>(
    store: &ScyllaStore,
    statement: &PreparedStatement,
    values: impl SerializeRow,
) -> Result<Vec<R>, StoreError>
where
    R: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata>,
{
    let mut rows = Vec::new();
    let mut position = PagingState::start();
    loop {
        let (page, next) =
            store.session.execute_single_page(statement, &values, position).await.map_err(unavailable)?;
        for row in page.into_rows_result().map_err(unavailable)?.rows::<R>().map_err(unavailable)? {
            rows.push(row.map_err(unavailable)?);
        }
        match next.into_paging_control_flow() {
            ControlFlow::Continue(next) => position = next,
            ControlFlow::Break(()) => return Ok(rows),
        }
    }
}
