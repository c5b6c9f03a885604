//! From a checkpoint to the owner's own claim.

use super::effects::Effect;
use super::residents::Listed;
use super::{Interruption, ShardState};
use std::sync::Arc;
use stepmill_core::{Execution, ExecutionId, RuleKey};
use stepmill_definitions::RuleVersion;
use stepmill_ports::{Entry, Offset};
use stepmill_wire::{Body, Record, Used};

impl ShardState {
    pub fn is_resident(&self, id: &ExecutionId) -> bool {
        self.residents.get(id).is_some()
    }

    pub fn restore(&mut self, executions: Vec<Execution>) {
        for execution in executions {
            self.residents.insert(execution, None, Listed::Perhaps);
        }
    }

    pub fn counted(&mut self, entries: &[Entry]) -> Result<Vec<Record>, Interruption> {
        self.checkpoints.count_bytes(entries.iter().map(|entry| entry.value.len()).sum());
        entries.iter().filter_map(|entry| self.journal.count(entry).transpose()).collect()
    }

    /// Sends are repeated, as nothing says that they were acknowledged. Calls are attempted anew, by a new record.
    pub fn replay(&mut self, record: Record) {
        let sequence = record.sequence;
        for effect in self.apply(record) {
            if let Effect::Send(send) = effect {
                self.outbox.push(sequence, send);
            }
        }
    }

    /// Restarts every execution that the checkpoint listed or a record named, whether or not the record was skipped.
    pub fn take_over(&mut self, epoch: Offset) -> Result<(), Interruption> {
        if self.journal.epoch != epoch {
            return Err(Interruption::Halt(format!("its claim at offset {epoch} is missing from `steps`")));
        }
        for id in self.residents.ids() {
            self.residents.take_over(id, Listed::Perhaps)?;
        }
        self.triggers.evicted_minted_us = self.progress.newest_minted_us;
        self.timers.start_after(self.progress.timer);
        // Rows may have been read from a later owner. Nothing is written until this record counts, which rules that out.
        self.triggers.owned_since_us = self.tick();
        self.emit(Used::Nothing, Body::Passed);
        Ok(())
    }

    pub fn without_rules(&self) -> Vec<(ExecutionId, RuleKey, u32)> {
        let executions = self.residents.iter().map(|resident| &resident.execution);
        let live = executions.filter(|execution| execution.needs_its_rule());
        live.map(|execution| (execution.id, execution.key.clone(), execution.version)).collect()
    }

    pub fn give_rule(&mut self, id: ExecutionId, rule: Arc<RuleVersion>) {
        if let Some(resident) = self.residents.get_mut(&id) {
            resident.rule = Some(rule);
        }
    }
}
