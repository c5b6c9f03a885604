//! What a rule's triggers make of an occurrence.

use crate::Occurrence;
use stepmill_core::Origin;
use stepmill_core::candidate::Candidate;
use stepmill_definitions::RuleVersion;
use stepmill_rule::limits::CALL_DEPTH;
use stepmill_rule::{Name, TriggerSource};
use stepmill_wire::{Avro, DeadLetter, Trigger};

pub type Accepts<'a> = &'a (dyn Fn(&TriggerSource) -> bool + Sync);

pub enum Verdict {
    Matched(Trigger),
    Unmatched,
    SetAside(DeadLetter),
}

/// The first trigger that matches wins.
pub fn judge(version: &RuleVersion, accepts: Accepts, occurrence: &Occurrence, now_us: i64) -> Verdict {
    let Occurrence { origin, event, depth, .. } = occurrence;
    // Nothing is minted, so nothing random is needed.
    let mut candidate = Candidate::new(&version.key, &version.rule, event.clone(), origin.clone(), 0);
    candidate.set_event_id(origin.id.clone());
    for trigger in version.rule.triggers.iter().filter(|trigger| accepts(&trigger.source)) {
        let (reason, message) = match candidate.try_match(trigger) {
            Ok(false) => continue,
            Ok(true) if trigger.signal.is_none() && *depth as usize > CALL_DEPTH => {
                ("depth", format!("rules may start rules at most {CALL_DEPTH} deep"))
            }
            Ok(true) => {
                let (object, signal) = (candidate.object, trigger.signal.as_ref().map(Name::to_string));
                return Verdict::Matched(Trigger { object, signal, ..record(version, candidate.origin, occurrence) });
            }
            Err(error) => ("expression", error.message),
        };
        return Verdict::SetAside(DeadLetter {
            tenant: Some(version.key.tenant().to_owned()),
            rule: Some(version.key.rule().to_owned()),
            reason: reason.to_owned(),
            message,
            topic: if let TriggerSource::Kafka { topic, .. } = &trigger.source {
                Some(topic.to_string())
            } else {
                None
            },
            partition: None,
            offset: None,
            time_us: now_us,
            record: record(version, origin.clone(), occurrence).encode(),
        });
    }
    Verdict::Unmatched
}

/// Names each `if` that was false, when none of the triggers that `accepts` picks has matched.
pub fn why_unmatched(version: &RuleVersion, accepts: Accepts) -> String {
    let tried = version.rule.triggers.iter().enumerate().filter(|(_, trigger)| accepts(&trigger.source));
    let guards = tried.filter_map(|(index, trigger)| Some((index, trigger.guard.as_ref()?.excerpt())));
    let reasons: Vec<_> = guards.map(|(index, guard)| format!("triggers[{index}].if is false: {guard}")).collect();
    if reasons.is_empty() { "the rule has no trigger for it".to_owned() } else { reasons.join("; ") }
}

fn record(version: &RuleVersion, origin: Origin, occurrence: &Occurrence) -> Trigger {
    let Origin { kind, id, time_us, headers, query } = origin;
    Trigger {
        tenant: version.key.tenant().to_owned(),
        rule: version.key.rule().to_owned(),
        id,
        payload: occurrence.payload.clone(),
        kind: kind.into(),
        time_us,
        version: Some(version.version as i32),
        headers,
        query,
        depth: occurrence.depth as i32,
        ..Trigger::default()
    }
}
