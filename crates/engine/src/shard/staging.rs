//! What is to be done with each message on `triggers`, worked out before the shard takes it.

use bytes::Bytes;
use std::sync::Arc;
use stepmill_core::{ExecutionId, Origin, RuleKey, Start};
use stepmill_definitions::RuleVersion;
use stepmill_ports::{Entry, Shard};
use stepmill_rule::limits::{EVENT_BYTES, EVENT_ID_BYTES, NAME_BYTES, OBJECT_BYTES};
use stepmill_rule::{Value, is_valid_name};
use stepmill_wire::{Avro, Trigger};

/// With the event, the rest of a trigger has to fit in its first record.
const DETAIL_BYTES: usize = 1 << 20;

/// A decoded trigger. Its rule and its past are still to be looked up.
pub struct Staged {
    entry: Entry,
    candidate: Result<Candidate, Fate>,
}

struct Candidate {
    id: ExecutionId,
    key: RuleKey,
    trigger: Trigger,
    /// The store may hold an execution with this id.
    is_doubtful: bool,
}

pub struct Admission {
    pub entry: Entry,
    /// Pinned since the trigger was staged.
    pub id: Option<ExecutionId>,
    pub fate: Fate,
}

pub enum Fate {
    Start(Box<Start>, Arc<RuleVersion>),
    Repeat,
    Stray(RuleKey),
    Refusal(Refusal),
}

pub struct Refusal {
    pub key: Option<RuleKey>,
    pub reason: &'static str,
    pub message: String,
}

fn refuse(key: Option<&RuleKey>, reason: &'static str, message: String) -> Fate {
    Fate::Refusal(Refusal { key: key.cloned(), reason, message })
}

impl Staged {
    /// An id minted after `evicted_minted_us` is either in memory or new, so it needs no read.
    pub fn new(entry: Entry, shard: Shard, shards: u32, evicted_minted_us: i64) -> Self {
        let candidate = check(&entry.value).and_then(|(id, key, trigger)| {
            if key.shard(shards) != shard {
                return Err(Fate::Stray(key));
            }
            let is_doubtful = id.minted_at_us().is_none_or(|minted_us| minted_us <= evicted_minted_us);
            Ok(Candidate { id, key, trigger, is_doubtful })
        });
        Self { entry, candidate }
    }

    pub fn id(&self) -> Option<ExecutionId> {
        self.candidate.as_ref().ok().map(|candidate| candidate.id)
    }

    pub fn doubtful_id(&self) -> Option<ExecutionId> {
        self.candidate.as_ref().ok().filter(|candidate| candidate.is_doubtful).map(|candidate| candidate.id)
    }

    /// With no version, the newest.
    pub fn wanted_rule(&self) -> Option<(RuleKey, Option<u32>)> {
        let Candidate { key, trigger, .. } = self.candidate.as_ref().ok()?;
        Some((key.clone(), trigger.version.map(|version| version as u32)))
    }

    pub fn prepare(self, rule: Option<Arc<RuleVersion>>, is_stored: bool, now_us: i64) -> Admission {
        let id = self.id();
        let fate = match self.candidate {
            Ok(_) if is_stored => Fate::Repeat,
            Ok(candidate) => candidate.start(rule, now_us).unwrap_or_else(|fate| fate),
            Err(fate) => fate,
        };
        Admission { entry: self.entry, id, fate }
    }
}

fn check(bytes: &Bytes) -> Result<(ExecutionId, RuleKey, Trigger), Fate> {
    let trigger =
        Trigger::decode(bytes).map_err(|error| refuse(None, "undecodable", format!("the record is {error}")))?;
    if !is_valid_name(&trigger.tenant) || !is_valid_name(&trigger.rule) {
        let message = format!("`tenant` and `rule` must be names: up to {NAME_BYTES} letters, digits, `_`, `.` or `-`");
        return Err(refuse(None, "invalid", message));
    }
    let key = RuleKey::new(&trigger.tenant, &trigger.rule);
    let sizes = [
        ("`payload`", trigger.payload.len(), EVENT_BYTES),
        ("`id`", trigger.id.len(), EVENT_ID_BYTES),
        ("`object`", trigger.object.as_ref().map_or(0, String::len), OBJECT_BYTES),
        ("the record without its `payload`", bytes.len() - trigger.payload.len(), DETAIL_BYTES),
    ];
    if let Some((what, size, most)) = sizes.into_iter().find(|(_, size, most)| size > most) {
        return Err(refuse(Some(&key), "limit", format!("{what} has {size} bytes, and the limit is {most}")));
    }
    let id = match trigger.minted {
        true => {
            trigger.id.parse().ok().filter(|id: &ExecutionId| id.minted_at_us().is_some() && id.is_routed_like(&key))
        }
        // All such events would be one event.
        false if trigger.id.is_empty() => return Err(refuse(Some(&key), "invalid", "`id` is empty".into())),
        false => Some(ExecutionId::for_event(&key, &trigger.id)),
    };
    let id = id.ok_or_else(|| refuse(Some(&key), "invalid", "`minted` is set, and no gateway made `id`".into()))?;
    Ok((id, key, trigger))
}

impl Candidate {
    fn start(self, rule: Option<Arc<RuleVersion>>, now_us: i64) -> Result<Fate, Fate> {
        let Self { id, key, trigger, .. } = self;
        let Trigger { id: event_id, payload, kind, time_us, object, version, headers, query, .. } = trigger;
        let refuse = |reason, message| refuse(Some(&key), reason, message);
        let Some(rule) = rule else {
            let version = version.map_or_else(String::new, |version| format!("version {version} of "));
            return Err(refuse("unknown_rule", format!("there is no {version}rule {key}")));
        };
        if !rule.rule.enabled {
            return Err(refuse("disabled", format!("the rule {key} is disabled")));
        }
        let event = Value::from_json(&payload).map_err(|error| refuse("invalid", format!("`payload`: {error}")))?;
        let time_us = if time_us == 0 { now_us } else { time_us };
        let origin = Origin { kind: kind.into(), id: event_id, time_us, headers, query };
        let object = match (object, &rule.rule.object) {
            (None, Some(template)) => {
                let scope = [("event", event.clone()), ("trigger", origin.to_value()), ("now", Value::time(now_us))];
                let object = template.render_label(&scope, OBJECT_BYTES);
                Some(object.map_err(|error| refuse("expression", format!("`object`: {error}")))?)
            }
            (object, _) => object,
        };
        let start = Start { id, key, version: rule.version, object, origin, payload, event };
        Ok(Fate::Start(Box::new(start), rule))
    }
}
