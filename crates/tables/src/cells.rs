//! One row for each of a rule's cells: its `state` values, and what its flow control keeps.

use crate::{Batch, TableError, codec};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use stepmill_core::RuleKey;
use stepmill_ports::{Key, Store, Table};
use stepmill_rule::Value;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellKey {
    pub rule: RuleKey,
    pub key: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Cell {
    pub value: Value,
    /// Judged by the shard's clock. The row's TTL only frees the space.
    pub expires_us: Option<i64>,
}

impl CellKey {
    fn stored(&self) -> Key {
        let partition = codec::join(&[self.rule.as_str().as_bytes(), b"/", self.key.as_bytes()]);
        Key { table: Table::Cells, partition, row: Bytes::from_static(&[0]) }
    }
}

impl Batch {
    pub fn put_cell(&mut self, key: &CellKey, cell: &Cell, stamp: i64) {
        let ttl =
            cell.expires_us.map(|expires_us| Duration::from_micros((expires_us - stamp).max(0) as u64) + crate::GRACE);
        self.rows.push(match cell.value.is_null() {
            true => codec::delete(key.stored(), stamp),
            false => codec::put(key.stored(), stamp, codec::encode(cell), ttl),
        });
    }
}

/// One for each key, and null where there is no row.
pub async fn read(store: &dyn Store, keys: &[CellKey]) -> Result<Vec<Cell>, TableError> {
    let rows = store.get(&keys.iter().map(CellKey::stored).collect::<Vec<_>>()).await?;
    rows.into_iter()
        .map(|row| row.map_or_else(|| Ok(Cell::default()), |row| codec::decode(Table::Cells, &row)))
        .collect()
}
