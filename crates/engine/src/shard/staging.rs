//! What is to be done with each message on `triggers`, worked out before the shard takes it.

use super::broadcast::{Audience, Broadcast};
use super::schedule::due_ticks;
use std::sync::Arc;
use stepmill_core::{ChildEnding, ErrorKind, ExecutionId, Failure, Origin, Parent, RuleKey, Signal, Start, State};
use stepmill_definitions::RuleVersion;
use stepmill_ports::{Entry, Shard};
use stepmill_rule::limits::{EVENT_BYTES, EVENT_ID_BYTES, NAME_BYTES, OBJECT_BYTES, SIGNAL_BYTES};
use stepmill_rule::{Value, is_valid_name};
use stepmill_wire::{Avro, Body, Command, Order, Trigger};

/// With the event, the rest of a trigger has to fit in its first record.
const DETAIL_BYTES: usize = 1 << 20;

/// A decoded trigger. What it needs from the store is still to be looked up.
pub struct Staged {
    entry: Entry,
    intent: Intent,
}

enum Intent {
    /// `is_doubtful`: the store may hold an execution with this id.
    Start {
        id: ExecutionId,
        key: RuleKey,
        trigger: Trigger,
        is_doubtful: bool,
    },
    Signal(Audience, Trigger),
    Ticks {
        key: RuleKey,
        from_us: i64,
        until_us: i64,
        owned_since_us: i64,
    },
    Settled(Fate),
}

pub struct Admission {
    pub entry: Entry,
    pub id: Option<ExecutionId>,
    pub fate: Fate,
}

pub enum Fate {
    Start(Box<Start>, Arc<RuleVersion>),
    Signal(Box<Broadcast>),
    Ticks(Box<Body>),
    Repeat,
    Stray(RuleKey),
    Refusal(Refusal),
    RefusedChild(Box<Command>),
}

pub struct Refusal {
    pub key: Option<RuleKey>,
    pub reason: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(key: Option<&RuleKey>, reason: &'static str, message: String) -> Self {
        Self { key: key.cloned(), reason, message }
    }
}

impl Staged {
    /// An id minted after `evicted_minted_us` is either in memory or new, so it needs no read.
    pub fn new(entry: Entry, shard: Shard, shards: u32, evicted_minted_us: i64, owned_since_us: i64) -> Self {
        let intent = decode(&entry).and_then(|(key, mut trigger)| {
            if key.shard(shards) != shard {
                return Ok(Intent::Settled(Fate::Stray(key)));
            }
            if let Some(from_us) = trigger.ticks_from_us {
                return Ok(Intent::Ticks { key, from_us, until_us: trigger.time_us, owned_since_us });
            }
            if let Some(name) = &trigger.signal {
                let object = trigger.object.take().filter(|_| is_valid_name(name));
                let lacking =
                    || Refusal::new(Some(&key), "invalid", "a `signal` needs a valid name and an `object`".into());
                return Ok(Intent::Signal(Audience { object: object.ok_or_else(lacking)?, rule: key }, trigger));
            }
            let id = execution_id(&key, &trigger)?;
            let is_doubtful = id.minted_at_us().is_none_or(|minted_us| minted_us <= evicted_minted_us);
            Ok(Intent::Start { id, key, trigger, is_doubtful })
        });
        Self { entry, intent: intent.unwrap_or_else(|refusal| Intent::Settled(Fate::Refusal(refusal))) }
    }

    pub fn id(&self) -> Option<ExecutionId> {
        if let Intent::Start { id, .. } = self.intent { Some(id) } else { None }
    }

    pub fn doubtful_id(&self) -> Option<ExecutionId> {
        if let Intent::Start { id, is_doubtful: true, .. } = self.intent { Some(id) } else { None }
    }

    /// With no version, the newest.
    pub fn wanted_rule(&self) -> Option<(RuleKey, Option<u32>)> {
        match &self.intent {
            Intent::Start { key, trigger, .. } => Some((key.clone(), trigger.version.map(|version| version as u32))),
            Intent::Ticks { key, .. } => Some((key.clone(), None)),
            Intent::Signal(..) | Intent::Settled(_) => None,
        }
    }

    pub fn audience(&self) -> Option<&Audience> {
        if let Intent::Signal(audience, _) = &self.intent { Some(audience) } else { None }
    }

    pub fn prepare(
        self,
        rule: Option<Arc<RuleVersion>>,
        is_stored: bool,
        listed: Vec<ExecutionId>,
        now_us: i64,
    ) -> Admission {
        let id = self.id();
        let fate = match self.intent {
            Intent::Start { .. } if is_stored => Fate::Repeat,
            Intent::Start { id, key, trigger, .. } => {
                let parent = trigger.parent;
                refuse_panic(&key.clone(), || start(id, key, trigger, rule, now_us))
                    .unwrap_or_else(|refusal| refuse(refusal, id, parent))
            }
            Intent::Signal(audience, trigger) => {
                let name = trigger.signal.as_deref().unwrap_or_default().into();
                let signal =
                    parse(&audience.rule, &trigger.payload).map(|data| Signal { name, data, key: Some(trigger.id) });
                Fate::Signal(Box::new(Broadcast { audience, signal, listed }))
            }
            Intent::Ticks { key, from_us, until_us, owned_since_us } => {
                let ticks = refuse_panic(&key, || Ok(due_ticks(rule.as_deref(), from_us, until_us, owned_since_us)));
                ticks.map_or_else(Fate::Refusal, |body| Fate::Ticks(Box::new(body)))
            }
            Intent::Settled(fate) => fate,
        };
        Admission { entry: self.entry, id, fate }
    }
}

/// Otherwise one trigger would start the shard over, again and again.
pub fn refuse_panic<T>(key: &RuleKey, evaluate: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    let panicked = |_| Err(Refusal::new(Some(key), "internal", "the engine panicked: see its log".into()));
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(evaluate)).unwrap_or_else(panicked)
}

fn decode(Entry { value: bytes, unreadable, .. }: &Entry) -> Result<(RuleKey, Trigger), Refusal> {
    let trigger = Trigger::decode(bytes).map_err(|error| {
        let cause = unreadable.as_deref().map_or_else(|| error.to_string(), String::from);
        Refusal::new(None, "undecodable", format!("the record is {cause}"))
    })?;
    if !is_valid_name(&trigger.tenant) || !is_valid_name(&trigger.rule) {
        let message = format!("`tenant` and `rule` must be names: up to {NAME_BYTES} letters, digits, `_`, `.` or `-`");
        return Err(Refusal::new(None, "invalid", message));
    }
    let key = RuleKey::new(&trigger.tenant, &trigger.rule);
    let sizes = [
        ("`payload`", trigger.payload.len(), if trigger.signal.is_some() { SIGNAL_BYTES } else { EVENT_BYTES }),
        ("`id`", trigger.id.len(), EVENT_ID_BYTES),
        ("`object`", trigger.object.as_ref().map_or(0, String::len), OBJECT_BYTES),
        ("the record without its `payload`", bytes.len() - trigger.payload.len(), DETAIL_BYTES),
    ];
    match sizes.into_iter().find(|(_, size, most)| size > most) {
        Some((what, size, most)) => {
            Err(Refusal::new(Some(&key), "limit", format!("{what} has {size} bytes, and the limit is {most}")))
        }
        // All such events would be one event.
        None if trigger.id.is_empty() => Err(Refusal::new(Some(&key), "invalid", "`id` is empty".into())),
        None => Ok((key, trigger)),
    }
}

fn execution_id(key: &RuleKey, trigger: &Trigger) -> Result<ExecutionId, Refusal> {
    if !trigger.minted {
        return Ok(ExecutionId::for_event(key, &trigger.id));
    }
    let id = trigger.id.parse().ok().filter(|id: &ExecutionId| id.minted_at_us().is_some() && id.is_routed_like(key));
    id.ok_or_else(|| Refusal::new(Some(key), "invalid", "`minted` is set, and no gateway made `id`".into()))
}

fn parse(key: &RuleKey, payload: &str) -> Result<Value, Refusal> {
    Value::from_json(payload).map_err(|error| Refusal::new(Some(key), "invalid", format!("`payload`: {error}")))
}

fn start(
    id: ExecutionId,
    key: RuleKey,
    trigger: Trigger,
    rule: Option<Arc<RuleVersion>>,
    now_us: i64,
) -> Result<Fate, Refusal> {
    let Trigger { id: event_id, payload, kind, time_us, object, version, headers, query, depth, parent, .. } = trigger;
    let refuse = |reason, message| Refusal::new(Some(&key), reason, message);
    let Some(rule) = rule else {
        let version = version.map_or_else(String::new, |version| format!("version {version} of "));
        return Err(refuse("unknown_rule", format!("there is no {version}rule {key}")));
    };
    if !rule.rule.enabled {
        return Err(refuse("disabled", format!("the rule {key} is disabled")));
    }
    let event = parse(&key, &payload)?;
    if let Some(schema) = rule.rule.input.as_ref().filter(|_| parent.is_some()) {
        schema
            .check(&event)
            .map_err(|why| refuse("invalid", format!("the input does not fit the rule {key}: {why}")))?;
    }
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
    let (version, depth) = (rule.version, depth.clamp(0, i16::MAX.into()) as u32);
    Ok(Fate::Start(Box::new(Start { id, key, version, object, origin, parent, depth, payload, event }), rule))
}

fn refuse(refusal: Refusal, child: ExecutionId, parent: Option<Parent>) -> Fate {
    let (Some(Parent { execution, branch: Some(branch) }), Some(key)) = (parent, &refusal.key) else {
        return Fate::Refusal(refusal);
    };
    let failure =
        Failure { step: "input".into(), kind: ErrorKind::Child, message: refusal.message, response: Value::Null };
    let ending = ChildEnding { branch, child, state: State::Skipped, output: Value::Null, failure: Some(failure) };
    Fate::RefusedChild(Box::new(Command {
        execution,
        tenant: key.tenant().into(),
        triggers_end: 0,
        order: Order::Reply(ending),
    }))
}
