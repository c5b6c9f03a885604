//! One row a shard: where a new owner starts.

use crate::timers::TimerKey;
use crate::{TableError, codec};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use stepmill_core::ExecutionId;
use stepmill_ports::{Key, Offset, Shard, Store, Table, Write};

/// Every row that the records before `steps` changed has been written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub stamp: i64,
    pub epoch: Offset,
    pub sequence: i64,
    /// The next offset to replay.
    pub steps: Offset,
    pub progress: Progress,
    /// The executions with work in flight, which no timer would wake.
    pub busy: Vec<ExecutionId>,
}

/// How far the shard has got in its inputs. Only records move it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The next offsets to take.
    pub triggers: Offset,
    pub commands: Offset,
    /// The last timer that fired.
    pub timer: Option<TimerKey>,
    /// No execution with a later minted id has started.
    pub newest_minted_us: i64,
    /// Commands that overtook their execution's start, as they stood in `commands`.
    pub kept: BTreeMap<ExecutionId, Vec<Bytes>>,
}

fn key(shard: Shard) -> Key {
    Key { table: Table::Checkpoints, partition: codec::join(&[&shard.to_be_bytes()]), row: Bytes::from_static(&[0]) }
}

/// A shard that has never been written is at the start of its topics.
pub async fn read(store: &dyn Store, shard: Shard) -> Result<Checkpoint, TableError> {
    let row = store.get(&[key(shard)]).await?.pop().flatten();
    row.map_or_else(|| Ok(Checkpoint::default()), |row| codec::decode(Table::Checkpoints, &row))
}

pub(crate) fn write(shard: Shard, checkpoint: &Checkpoint) -> Write {
    codec::put(key(shard), checkpoint.stamp, codec::encode(checkpoint), None)
}
