use crate::metrics::METRICS;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use stepmill_ports::{Assignment, Shard};

/// Whether every shard that is assigned to this engine runs.
#[derive(Clone, Default)]
pub struct Readiness(Arc<Mutex<Shards>>);

#[derive(Default)]
struct Shards {
    assigned: Assignment,
    conditions: BTreeMap<Shard, Result<(), String>>,
}

impl Readiness {
    pub fn check(&self) -> Result<(), String> {
        let shards = self.0.lock();
        let assigned = shards.assigned.as_ref().ok_or("the engine is not in its group")?;
        assigned.iter().try_for_each(|shard| match shards.conditions.get(shard) {
            Some(condition) => condition.clone().map_err(|why| format!("shard {shard}: {why}")),
            None => Err(format!("shard {shard}: it has not been claimed yet")),
        })
    }

    pub(crate) fn assign(&self, assigned: Assignment) {
        self.0.lock().assigned = assigned;
    }

    pub(crate) fn report(&self, shard: Shard, condition: Result<(), String>) {
        let mut shards = self.0.lock();
        shards.conditions.insert(shard, condition);
        METRICS.shards.set(shards.conditions.values().filter(|condition| condition.is_ok()).count() as i64);
    }
}
