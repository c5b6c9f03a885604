//! Flow control. Before its first step an execution passes up to three gates, each of which keeps a cell for each key.
//! It waits at a gate as it would in a step, out of memory, and gives up what it holds once it has ended.

mod concurrency;
mod debounce;
mod throttle;

use super::{Cell, Surroundings};
use crate::execution::Gates;
use crate::{CellWrite, Ended, Execution, FlowKeys, Gate, Gated, Nudge, Nudged, Passage, State, Transition};
use serde::Serialize;
use serde::de::DeserializeOwned;
use stepmill_rule::limits::OBJECT_BYTES;
use stepmill_rule::{EvalError, Flow, Scope, Template, Value};

/// The key of a cell that has to be read first.
pub(super) struct Unread(pub String);

type Decided = Result<Transition, Unread>;

struct Arrival<'a> {
    execution: &'a Execution,
    keys: &'a FlowKeys,
    passage: Passage,
    around: &'a Surroundings<'a>,
}

/// With the name of the gate whose key could not be evaluated.
pub(super) fn keys(
    flow: &Flow,
    object: Option<&str>,
    scope: &dyn Scope,
) -> Result<FlowKeys, (&'static str, EvalError)> {
    let key = |gate, key: Option<&Option<Template>>| {
        let render = |key: &Option<Template>| match key {
            Some(key) => key.render_label(scope, OBJECT_BYTES).map_err(|error| (gate, error)),
            None => Ok(object.unwrap_or_default().to_owned()),
        };
        key.map(render).transpose()
    };
    Ok(FlowKeys {
        debounce: key("debounce", flow.debounce.as_ref().map(|gate| &gate.key))?,
        throttle: key("throttle", flow.throttle.as_ref().map(|gate| &gate.key))?,
        concurrency: key("concurrency", flow.concurrency.as_ref().map(|gate| &gate.key))?,
    })
}

impl Execution {
    pub(super) fn decide_gate(&self, gates: &Gates, flow: &Flow, around: &Surroundings<'_>) -> Decided {
        let arrival = Arrival { execution: self, keys: &gates.keys, passage: gates.passage, around };
        match (gates.passage.gate, flow) {
            _ if gates.passage.is_granting => arrival.grant(),
            (Gate::Debounce, _) if self.state.has_ended() => arrival.leave_debounce(),
            (Gate::Throttle, Flow { throttle: Some(throttle), .. }) if self.state.has_ended() => {
                arrival.leave_throttle(throttle)
            }
            _ if self.state.has_ended() => arrival.give_up_slot(),
            (Gate::Debounce, Flow { debounce: Some(debounce), .. }) => arrival.debounce(debounce),
            (Gate::Throttle, Flow { throttle: Some(throttle), .. }) => arrival.throttle(throttle),
            (Gate::Concurrency, Flow { concurrency: Some(concurrency), .. }) => arrival.take_slot(concurrency),
            (gate, _) => unreachable!("the rule has no {gate:?}"),
        }
    }

    /// `None` if it changes nothing, as when it is repeated.
    pub fn decide_nudge(&self, nudge: Nudge) -> Option<Transition> {
        let Nudge::Admit { queued_us } = nudge else { return self.decide_kill(false) };
        let passage = self.gates.as_ref()?.passage;
        let holding = Passage { is_granting: passage.is_granting, ..Passage::at(Gate::Holding) };
        (passage.place.is_some() && passage.queued_us == queued_us).then(|| gated(holding, Vec::new(), Vec::new()))
    }
}

fn gated(passage: Passage, writes: Vec<CellWrite>, nudges: Vec<Nudged>) -> Transition {
    Transition::Gated(Gated { passage, writes, nudges })
}

fn skipped(reason: String) -> Transition {
    Transition::Ended(Ended { state: State::Skipped, output: Value::Null, failure: None, reason: Some(reason) })
}

impl Arrival<'_> {
    fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Unread> {
        match (self.around.cells)(key) {
            Cell::Unknown => Err(Unread(key.into())),
            Cell::Known(Value::Bytes(bytes)) => {
                Ok(Some(rmp_serde::from_slice(&bytes).expect("a gate reads what it wrote")))
            }
            Cell::Known(_) => Ok(None),
        }
    }

    fn write<T: Serialize>(&self, key: String, value: &T) -> CellWrite {
        CellWrite { value: Value::Bytes(rmp_serde::to_vec(value).expect("it is plain data").into()), ..self.clear(key) }
    }

    fn clear(&self, key: String) -> CellWrite {
        CellWrite { rule: self.execution.key.clone(), key, value: Value::Null, expires_us: None }
    }
}
