use super::{Execution, ROOT};
use crate::{FlowKeys, Gate, Passage, State};
use serde::{Deserialize, Serialize};

/// Where an execution stands in its rule's flow control.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gates {
    pub keys: FlowKeys,
    pub passage: Passage,
}

impl Passage {
    pub(crate) fn at(gate: Gate) -> Self {
        Self { gate, until_us: None, place: None, queued_us: 0, is_granting: false }
    }

    pub(crate) fn is_through(&self) -> bool {
        matches!(self.gate, Gate::Holding | Gate::Through)
    }
}

impl FlowKeys {
    /// The first gate that the rule has, from this one on.
    pub(crate) fn first_from(&self, from: Gate) -> Passage {
        let gates = [
            (Gate::Debounce, &self.debounce),
            (Gate::Throttle, &self.throttle),
            (Gate::Concurrency, &self.concurrency),
        ];
        Passage::at(
            gates
                .into_iter()
                .find(|(gate, key)| *gate >= from && key.is_some())
                .map_or(Gate::Through, |(gate, _)| gate),
        )
    }
}

impl Execution {
    /// Flow control has not let it through yet. A kill does not wait for that.
    pub(crate) fn is_held_back(&self) -> bool {
        self.state == State::Queued
            && self.branches.get(&ROOT).is_some_and(|root| !root.is_cancelled && !root.is_halted)
    }

    /// It has ended, and still has a slot or a place to give up. Until then it stays busy, and its row does not expire.
    pub fn owes_flow_control(&self) -> bool {
        self.state.has_ended()
            && self.gates.as_ref().is_some_and(|gates| {
                let Passage { gate, until_us, place, is_granting, .. } = gates.passage;
                is_granting || place.is_some() || gate == Gate::Holding || until_us.is_some()
            })
    }

    pub(crate) fn is_due_at_gate(&self, now_us: i64) -> bool {
        self.gates.as_ref().is_some_and(|gates| {
            let Passage { until_us, place, is_granting, .. } = gates.passage;
            let is_waiting = place.is_some() || until_us.is_some_and(|until_us| until_us > now_us);
            is_granting || self.owes_flow_control() || self.is_held_back() && !is_waiting
        })
    }

    /// Only a completed execution that owes nothing can do without.
    pub fn needs_its_rule(&self) -> bool {
        self.state != State::Completed || self.owes_flow_control()
    }

    pub(crate) fn live_state(&self) -> State {
        if self.gates.as_ref().is_none_or(|gates| gates.passage.is_through()) {
            State::Processing
        } else {
            State::Queued
        }
    }
}
