//! The cells in memory: those being used, and those not written yet.

use super::{Request, ShardState};
use std::collections::BTreeMap;
use stepmill_core::{CellWrite, ExecutionId, RuleKey};
use stepmill_rule::Value;
use stepmill_tables::Batch;
use stepmill_tables::cells::{Cell, CellKey};

const CELL_BYTES: usize = 256;

#[derive(Default)]
pub struct Cells {
    /// With the stamp of the last write, until that is captured.
    known: BTreeMap<CellKey, (Cell, Option<i64>)>,
    /// Who waits for each read. A cell that is written meanwhile stays in memory, and the answer is dropped.
    readers: BTreeMap<CellKey, Vec<ExecutionId>>,
    unrequested: Vec<CellKey>,
    weight: usize,
}

fn weight(cell: &Cell) -> usize {
    CELL_BYTES + cell.value.size()
}

impl Cells {
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn get(&self, rule: &RuleKey, key: &str, now_us: i64) -> stepmill_core::Cell {
        self.known.get(&CellKey { rule: rule.clone(), key: key.into() }).map_or(
            stepmill_core::Cell::Unknown,
            |(cell, _)| {
                let has_expired = cell.expires_us.is_some_and(|expires_us| expires_us <= now_us);
                stepmill_core::Cell::Known(if has_expired { Value::Null } else { cell.value.clone() })
            },
        )
    }

    pub fn want(&mut self, rule: &RuleKey, key: String, reader: ExecutionId) {
        let readers = self.readers.entry(CellKey { rule: rule.clone(), key }).or_insert_with_key(|key| {
            self.unrequested.push(key.clone());
            Vec::new()
        });
        if readers.last() != Some(&reader) {
            readers.push(reader);
        }
    }

    pub fn write(&mut self, write: &CellWrite, stamp: i64) {
        let cell = Cell { value: write.value.clone(), expires_us: write.expires_us };
        self.insert(CellKey { rule: write.rule.clone(), key: write.key.clone() }, cell, Some(stamp));
    }

    fn insert(&mut self, key: CellKey, cell: Cell, stamp: Option<i64>) {
        self.weight += weight(&cell);
        self.weight -= self.known.insert(key, (cell, stamp)).map_or(0, |(replaced, _)| weight(&replaced));
    }

    pub fn capture(&mut self, batch: &mut Batch) {
        for (key, (cell, stamp)) in &mut self.known {
            if let Some(stamp) = stamp.take() {
                batch.put_cell(key, cell, stamp);
            }
        }
    }

    pub fn evict(&mut self) {
        self.known.retain(|key, (_, stamp)| stamp.is_some() || self.readers.contains_key(key));
        self.weight = self.known.values().map(|(cell, _)| weight(cell)).sum();
    }
}

impl ShardState {
    pub(super) fn request_cells(&mut self) {
        if !self.cells.unrequested.is_empty() {
            self.requests.push(Request::LoadCells(std::mem::take(&mut self.cells.unrequested)));
        }
    }

    pub(super) fn receive_cells(&mut self, cells: Vec<(CellKey, Cell)>) {
        for (key, cell) in cells {
            for id in self.cells.readers.remove(&key).unwrap_or_default().into_iter().rev() {
                if let Some(resident) = self.residents.get_mut(&id) {
                    resident.execution.retry_reads();
                    self.residents.wake_first(id);
                }
            }
            if !self.cells.known.contains_key(&key) {
                self.cells.insert(key, cell, None);
            }
        }
    }
}
