//! Starts a new execution from an ended one's trigger.

use crate::Gateway;
use crate::extract::id_in;
use crate::refusal::Refusal;
use crate::rules::{check_enabled, check_input};
use data_encoding::HEXLOWER;
use http::HeaderMap;
use sha2::{Digest, Sha256};
use stepmill_core::candidate::{API, IDEMPOTENCY_KEY};
use stepmill_core::{Execution, ExecutionId, Origin, State};
use stepmill_ports::Topic;
use stepmill_rule::Value;
use stepmill_tables::executions;
use stepmill_wire::{Avro, Trigger};

/// One request's restarts.
pub struct Restarts {
    /// With an `Idempotency-Key`: what their event ids start with. The old execution's id follows.
    event_id_prefix: Option<String>,
}

impl Restarts {
    pub fn new(headers: &HeaderMap) -> Result<Self, Refusal> {
        // Hashed, since a key may be as long as a whole event id.
        let prefix = |key| format!("restart-{}-", HEXLOWER.encode(&Sha256::digest(key)[..16]));
        Ok(Self { event_id_prefix: id_in(headers, IDEMPOTENCY_KEY)?.map(prefix) })
    }

    /// Whether an earlier request with the same key started the execution that has this event id.
    pub fn started(&self, event_id: &str) -> bool {
        self.event_id_prefix.as_ref().is_some_and(|prefix| event_id.starts_with(prefix))
    }

    /// Gives the new execution, once its trigger is durable.
    pub async fn start(&self, gateway: &Gateway, old: Execution) -> Result<ExecutionId, Refusal> {
        if !old.state.has_ended() {
            return Err(has_not_ended(old.id, old.state));
        }
        let key = &old.key;
        let deleted = || Refusal::conflict(format_args!("the rule `{}` has been deleted", key.rule()));
        let version = gateway.definitions.current_rule(key).await?.ok_or_else(deleted)?;
        check_enabled(&version)?;
        let payload = executions::event(&*gateway.store, &old).await?.to_text();
        if old.origin.kind == API && version.rule.input.is_some() {
            tokio::task::block_in_place(|| {
                check_input(&version, &Value::from_json(&payload).map_err(Refusal::unreadable)?)
            })?;
        }
        let now_us = gateway.clock.now_us();
        let event_id = self.event_id_prefix.as_ref().map(|prefix| format!("{prefix}{}", old.id));
        let id = match &event_id {
            Some(event_id) => ExecutionId::for_event(key, event_id),
            None => ExecutionId::mint(key, now_us, rand::random()),
        };
        let Origin { kind, headers, query, .. } = old.origin;
        let trigger = Trigger {
            tenant: key.tenant().to_owned(),
            rule: key.rule().to_owned(),
            minted: event_id.is_none(),
            id: event_id.unwrap_or_else(|| id.to_string()),
            payload,
            kind: kind.into(),
            time_us: now_us,
            object: old.object,
            version: Some(version.version as i32),
            headers,
            query,
            ..Trigger::default()
        };
        gateway.append(Topic::Triggers, key, trigger.encode()).await?;
        Ok(id)
    }
}

pub fn has_not_ended(id: ExecutionId, state: State) -> Refusal {
    Refusal::conflict(format_args!("the execution {id} is {}, and has to end first", state.as_str()))
}
