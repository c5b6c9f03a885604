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
        let rendered = rule.vars.as_ref().map_or(Ok(Value::Null), |vars| {
            vars.render(&[
                ("event", event.clone()),
                ("trigger", origin.to_value()),
                ("execution", execution_value(id, &key, version, object.as_deref())),
                ("now", Value::time(now_us)),
            ])
        });
        let (values, failure) = match rendered {
            Ok(values) => (values, None),
            Err(error) => (Value::Null, Some(*Cause::from(error).at(VARS))),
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
            signals,
            killed,
            failure,
            event,
        };
        Transition::Started(Box::new(started))
    }
}
