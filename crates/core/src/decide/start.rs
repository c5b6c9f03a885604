use super::flow;
use super::life::VARS;
use super::scope::execution_value;
use crate::failure::Cause;
use crate::{ExecutionId, Next, Origin, Parent, RuleKey, Signal, Started, Transition, Variable};
use stepmill_rule::{Rule, Value};

/// A trigger that is to become an execution.
pub struct Start {
    pub id: ExecutionId,
    pub key: RuleKey,
    pub version: u32,
    pub object: Option<String>,
    pub origin: Origin,
    pub parent: Option<Parent>,
    pub depth: u32,
    pub payload: String,
    /// `payload`, parsed.
    pub event: Value,
}

impl Start {
    /// With the signals and the kill that overtook it.
    pub fn decide(self, rule: &Rule, now_us: i64, signals: Vec<Signal>, killed: bool) -> Transition {
        let Self { id, key, version, object, origin, parent, depth, payload, event } = self;
        let scope = || {
            [
                ("event", event.clone()),
                ("trigger", origin.to_value()),
                ("execution", execution_value(id, &key, version, object.as_deref())),
                ("now", Value::time(now_us)),
            ]
        };
        let has_flow = rule.flow.debounce.is_some() || rule.flow.throttle.is_some() || rule.flow.concurrency.is_some();
        let values =
            rule.vars.as_ref().map_or(Ok(Value::Null), |vars| vars.render(&scope()).map_err(|error| (VARS, error)));
        let flow = || has_flow.then(|| flow::keys(&rule.flow, object.as_deref(), &scope())).transpose();
        let (values, flow, failure) = match values.and_then(|values| Ok((values, flow()?))) {
            Ok((values, flow)) => (values, flow, None),
            Err((place, error)) => (Value::Null, None, Some(*Cause::from(error).at(place))),
        };
        let vars = values.as_map().into_iter().flat_map(|values| values.iter());
        let vars = vars.map(|(name, value)| Variable { name: name.clone(), value: value.clone() }).collect();
        let (first, event, rule) = (Next(rule.first), Some(event), key);
        let started = Started {
            rule,
            version,
            object,
            origin,
            parent,
            depth,
            payload,
            vars,
            first,
            flow,
            signals,
            killed,
            failure,
            event,
        };
        Transition::Started(Box::new(started))
    }
}
