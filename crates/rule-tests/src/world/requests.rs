//! `send`: webhooks and runs, taken as the gateway takes them. Every sender counts as proven.

use super::{Stop, TENANT, World};
use crate::file::Request;
use stepmill_core::candidate::{API, Candidate, WEBHOOK, public_headers, public_query};
use stepmill_core::{Origin, RuleKey, Signal, Start};
use stepmill_rule::{Rule, TriggerSource, Verify};

impl<'a> World<'a> {
    pub(super) fn deliver(&mut self, request: &Request) -> Result<(), Stop> {
        let (rule, key) = (self.file.rule, RuleKey::new(TENANT, &self.file.rule.id));
        check_enabled(rule)?;
        if rule.triggers.is_empty() {
            return Err(Stop::Refused(format!(
                "the rule `{}` has no webhook trigger, so only `run` starts it",
                rule.id
            )));
        }
        let mut candidate = self.candidate(&key, WEBHOOK, request);
        for trigger in &rule.triggers {
            let TriggerSource::Webhook(sender) = &trigger.source else { continue };
            identify(&mut candidate, Some(sender), request)?;
            let dead_letter = |error| Stop::Refused(format!("the delivery is a dead letter: {error}"));
            if !candidate.try_match(trigger).map_err(dead_letter)? {
                continue;
            }
            let Some((name, object)) = trigger.signal.clone().zip(candidate.object.clone()) else {
                return self.start_once(start_of(&key, candidate));
            };
            let signal = Signal { name, data: candidate.event, key: Some(candidate.origin.id) };
            return self.signal_object(key, object, signal);
        }
        Ok(())
    }

    pub(super) fn run(&mut self, request: &Request, object: Option<&str>) -> Result<(), Stop> {
        let key = RuleKey::new(TENANT, &self.file.rule.id);
        let mut candidate = self.candidate(&key, API, request);
        identify(&mut candidate, None, request)?;
        admit(self.file.rule, &mut candidate, object)?;
        self.start_once(start_of(&key, candidate))
    }

    fn candidate<'k>(&mut self, key: &'k RuleKey, kind: &str, request: &Request) -> Candidate<'k>
    where
        'a: 'k,
    {
        let headers = public_headers(request.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
        let query = public_query(request.query.iter().map(|(name, value)| (name, value)));
        let origin = Origin { kind: kind.into(), time_us: self.now_us, headers, query, ..Origin::default() };
        self.requests += 1;
        Candidate::new(key, self.file.rule, request.event.clone(), origin, self.requests.into())
    }

    /// A repeat of an event id starts nothing.
    fn start_once(&mut self, start: Start) -> Result<(), Stop> {
        if self.by_id.contains_key(&start.id) {
            return Ok(());
        }
        self.started.push(self.runs.len());
        self.start(self.file.rule, start)
    }
}

fn identify(candidate: &mut Candidate, sender: Option<&Verify>, request: &Request) -> Result<(), Stop> {
    candidate.identify(sender, |wanted| {
        let header =
            request.headers.iter().find(|(name, value)| name.eq_ignore_ascii_case(wanted) && !value.is_empty());
        Ok(header.map(|(_, value)| value.as_str()))
    })
}

fn check_enabled(rule: &Rule) -> Result<(), Stop> {
    rule.enabled.then_some(()).ok_or_else(|| Stop::Refused(format!("the rule `{}` is disabled", rule.id)))
}

/// For a run or a child, which pass no trigger.
pub fn admit(rule: &Rule, candidate: &mut Candidate, object: Option<&str>) -> Result<(), Stop> {
    check_enabled(rule)?;
    let fit = rule.input.as_ref().map_or(Ok(()), |schema| schema.check(&candidate.event));
    fit.map_err(|fault| Stop::Refused(format!("the event does not fit the rule's `input`: {fault}")))?;
    candidate.object = object.map(str::to_owned);
    let named = if object.is_none() { candidate.name_object(None) } else { Ok(()) };
    named.map_err(|error| Stop::Refused(format!("the rule's `object` fails on this event: {error}")))
}

/// The event passes through JSON, as it does on its way to an engine.
pub fn start_of(key: &RuleKey, candidate: Candidate) -> Start {
    let Candidate { execution: id, object, origin, event, .. } = candidate;
    let payload = event.to_json();
    let event = stepmill_rule::Value::from_json(&payload).unwrap_or(event);
    Start { id, key: key.clone(), version: 1, object, origin, parent: None, depth: 0, payload, event }
}
