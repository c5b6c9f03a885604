//! Offers a dead letter to its rule again. It keeps its event id, so a second replay starts nothing new.

use crate::events::is_for_type;
use crate::matching::{self, Verdict};
use crate::outbox::Outbox;
use crate::schedules::fires_at;
use crate::{Letter, LetterSummary, Occurrence, RouteError, Router};
use stepmill_core::candidate::{Candidate, SCHEDULE, TYPE_HEADER, WEBHOOK};
use stepmill_core::{ExecutionId, Origin, RuleKey};
use stepmill_definitions::RuleVersion;
use stepmill_rule::{TriggerSource, Value};
use stepmill_wire::Trigger;

/// The reasons that a change to the rule can take away. The others lie in the record itself.
const MENDABLE: [&str; 4] = ["expression", "depth", "unknown_rule", "disabled"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Replayed {
    Started(ExecutionId),
    Signalled,
    /// A source's delivery has gone to the rules that listen for its type.
    Routed,
    /// Says which `if` was false.
    Unmatched(String),
    /// Says why it cannot be replayed.
    Refused(String),
}

impl Router {
    /// Uses the rule's newest version, and checks no signature.
    pub async fn replay(&self, tenant: &str, letter: Letter) -> Result<Replayed, RouteError> {
        let Letter { summary, trigger, .. } = letter;
        let Some(trigger) = trigger.filter(|_| MENDABLE.contains(&summary.reason.as_str())) else {
            return Ok(Replayed::Refused(format!("the record itself is at fault: {}", summary.message)));
        };
        if summary.rule.is_none() {
            return self.replay_delivery(tenant, trigger).await;
        }
        let key = RuleKey::new(tenant, &trigger.rule);
        let renewed = match self.definitions.current_rule(&key).await? {
            None => Err(Replayed::Refused(format!("there is no rule `{}`", key.rule()))),
            Some(rule) if !rule.rule.enabled => {
                Err(Replayed::Refused(format!("the rule `{}` is disabled", key.rule())))
            }
            Some(rule) => renew(&rule, &summary, trigger),
        };
        let trigger = match renewed {
            Ok(trigger) => trigger,
            Err(outcome) => return Ok(outcome),
        };
        let mut outbox = Outbox::new(self);
        outbox.push(&key, &trigger);
        outbox.finish().await?;
        if trigger.signal.is_some() {
            return Ok(Replayed::Signalled);
        }
        let minted = trigger.id.parse().ok().filter(|_| trigger.minted);
        Ok(Replayed::Started(minted.unwrap_or_else(|| ExecutionId::for_event(&key, &trigger.id))))
    }
}

fn renew(rule: &RuleVersion, summary: &LetterSummary, mut trigger: Trigger) -> Result<Trigger, Replayed> {
    let event = Value::from_json(&trigger.payload);
    let event = event.map_err(|error| Replayed::Refused(format!("the event is not valid JSON: {error}")))?;
    let origin = Origin {
        kind: trigger.kind.as_str().into(),
        id: trigger.id.clone(),
        time_us: if trigger.time_us == 0 { summary.time_us } else { trigger.time_us },
        headers: trigger.headers.clone(),
        query: trigger.query.clone(),
    };
    // What an engine refused was read from `triggers`: it has been matched already, or needs no matching.
    if summary.offset.is_some() {
        if trigger.object.is_none() {
            let mut candidate = Candidate::new(&rule.key, &rule.rule, event, origin, 0);
            candidate.set_event_id(trigger.id.clone());
            candidate.name_object(None).map_err(|error| still_fails(&error.message))?;
            trigger.object = candidate.object;
        }
        return Ok(Trigger { version: Some(rule.version as i32), ..trigger });
    }
    // Whoever replays begins a new chain of rules.
    let occurrence = Occurrence { origin, payload: trigger.payload, event, depth: 0 };
    let accepts = |source: &TriggerSource| came_through(source, &occurrence.origin, summary.topic.as_deref());
    match matching::judge(rule, &accepts, &occurrence, summary.time_us) {
        Verdict::Matched(trigger) => Ok(trigger),
        Verdict::Unmatched => Err(Replayed::Unmatched(matching::why_unmatched(rule, &accepts))),
        Verdict::SetAside(letter) => Err(still_fails(&letter.message)),
    }
}

fn came_through(source: &TriggerSource, origin: &Origin, from_topic: Option<&str>) -> bool {
    if let Some(from_topic) = from_topic {
        return matches!(source, TriggerSource::Kafka { topic, .. } if topic == from_topic);
    }
    match origin.kind.as_str() {
        WEBHOOK => matches!(source, TriggerSource::Webhook(_)),
        SCHEDULE => fires_at(source, origin.time_us),
        _ => origin.headers.iter().any(|header| header.name == TYPE_HEADER && is_for_type(source, &header.value)),
    }
}

fn still_fails(message: &str) -> Replayed {
    Replayed::Refused(format!("the rule's newest version also fails on it: {message}"))
}
