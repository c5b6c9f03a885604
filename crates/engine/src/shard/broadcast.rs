//! A signal to an object. It stands in `triggers`, behind every start that was acknowledged before it, and becomes a
//! command for each unended execution of the rule and object: those in memory, and those in the live listing.

use super::ShardState;
use super::staging::Refusal;
use crate::metrics::METRICS;
use std::collections::BTreeMap;
use stepmill_core::{Execution, ExecutionId, RuleKey, Signal};
use stepmill_ports::{Entry, Topic};
use stepmill_wire::{Body, Used};

/// Of all the copies that one signal makes.
const BROADCAST_BYTES: usize = 32 << 20;
const COPY_BYTES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Audience {
    pub rule: RuleKey,
    pub object: String,
}

pub struct Broadcast {
    pub audience: Audience,
    pub signal: Result<Signal, Refusal>,
    pub listed: Vec<ExecutionId>,
}

/// For each staged signal, who has left memory since, and so may have been missed by the read of the listing.
#[derive(Default)]
pub struct Audiences(BTreeMap<Audience, Watch>);

#[derive(Default)]
struct Watch {
    signals: usize,
    evicted: Vec<ExecutionId>,
}

impl Audiences {
    pub fn watch(&mut self, audience: Audience) {
        self.0.entry(audience).or_default().signals += 1;
    }

    pub fn note_eviction(&mut self, execution: &Execution) {
        let Some(object) = execution.object.as_ref().filter(|_| !self.0.is_empty() && !execution.state.has_ended())
        else {
            return;
        };
        if let Some(watch) = self.0.get_mut(&Audience { rule: execution.key.clone(), object: object.clone() }) {
            watch.evicted.push(execution.id);
        }
    }

    fn unwatch(&mut self, audience: &Audience) -> Vec<ExecutionId> {
        let Some(watch) = self.0.get_mut(audience) else { return Vec::new() };
        watch.signals -= 1;
        if watch.signals > 0 { watch.evicted.clone() } else { self.0.remove(audience).unwrap_or_default().evicted }
    }
}

impl ShardState {
    pub(super) fn broadcast(&mut self, used: Used, entry: Entry, Broadcast { audience, signal, listed }: Broadcast) {
        let mut executions = [listed, self.audiences.unwatch(&audience)].concat();
        executions.extend(self.residents.live_of_object(&audience.rule, &audience.object));
        executions.sort_unstable();
        executions.dedup();
        match signal {
            Err(refusal) => self.set_aside(used, Topic::Triggers, entry, refusal),
            Ok(_) if executions.is_empty() => {
                METRICS.unheard_signals.inc();
                self.emit(used, Body::Passed);
            }
            Ok(signal) if executions.len() * (signal.data.size() + COPY_BYTES) > BROADCAST_BYTES => {
                let message =
                    format!("a copy for each of {} executions is over {} MiB", executions.len(), BROADCAST_BYTES >> 20);
                self.set_aside(used, Topic::Triggers, entry, Refusal::new(Some(&audience.rule), "limit", message));
            }
            Ok(signal) => {
                self.emit(used, Body::Broadcast { tenant: audience.rule.tenant().into(), executions, signal })
            }
        }
    }
}
