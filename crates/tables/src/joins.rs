//! One row a fork: the branches expected, and those that have arrived.

use crate::{Batch, TableError, codec};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use stepmill_core::{Execution, ExecutionId, Join, JoinState};
use stepmill_ports::{Key, Store, Table};

#[derive(Serialize, Deserialize)]
struct JoinRow {
    expected: u32,
    arrived: RangeSet<u32>,
    state: JoinState,
}

fn key(id: ExecutionId, started_us: i64, fork: u32, shards: u32) -> Key {
    let row = codec::join(&[id.as_bytes(), &started_us.to_be_bytes(), &fork.to_be_bytes()]);
    Key { table: Table::Joins, partition: codec::execution_partition(id, shards), row }
}

impl Batch {
    pub(crate) fn put_joins(&mut self, execution: &mut Execution) {
        let (id, started_us, stamp) = (execution.id, execution.started_us, execution.stamp);
        let closed = execution.take_closed_joins();
        for join in closed.into_iter().chain(execution.unfired_joins().map(|join| join.clone())) {
            let Join { fork, expected, arrived, state } = join;
            let ttl = (state != JoinState::Open).then(|| self.retention.saturating_add(crate::GRACE));
            let value = codec::encode(&JoinRow { expected, arrived, state });
            self.parts.push(codec::put(key(id, started_us, fork, self.shards), stamp, value, ttl));
        }
    }
}

/// Fills in the arrivals of every join that has not fired. A missing row shows in [`Execution::joins_are_whole`].
pub async fn fill(store: &dyn Store, shards: u32, executions: &mut [Execution]) -> Result<(), TableError> {
    let (mut keys, mut joins) = (Vec::new(), Vec::new());
    for execution in executions {
        let (id, started_us) = (execution.id, execution.started_us);
        for join in execution.unfired_joins() {
            keys.push(key(id, started_us, join.fork, shards));
            joins.push(join);
        }
    }
    if keys.is_empty() {
        return Ok(());
    }
    for (join, row) in joins.into_iter().zip(store.get(&keys).await?) {
        if let Some(row) = row {
            join.arrived = codec::decode::<JoinRow>(Table::Joins, &row)?.arrived;
        }
    }
    Ok(())
}
