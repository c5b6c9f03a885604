//! `send` and the ticks of schedules, taken as a server takes them. Every sender counts as proven.

use super::{Stop, TENANT, World};
use crate::file::Request;
use stepmill_core::candidate::{
    API, Candidate, EVENT, KAFKA, TYPE_HEADER, WEBHOOK, public_headers, public_query, tick_origin,
};
use stepmill_core::{Field, Origin, RuleKey, Signal, Start};
use stepmill_rule::{Name, Rule, TriggerSource, Value, Verify};

impl<'a> World<'a> {
    pub(super) fn deliver(&mut self, request: &Request) -> Result<(), Stop> {
        let accepts = |source: &TriggerSource| matches!(source, TriggerSource::Webhook(_));
        self.check_heard(accepts, format!("the rule `{}` has no webhook trigger", self.file.rule.id))?;
        self.offer(accepts, self.origin(WEBHOOK, request), request)
    }

    pub(super) fn publish(&mut self, request: &Request, kind: &str) -> Result<(), Stop> {
        let accepts = |source: &TriggerSource| matches!(source, TriggerSource::Event(wanted) if wanted == kind);
        self.check_heard(accepts, format!("no trigger listens for events of the type `{kind}`"))?;
        let mut origin = self.origin(EVENT, request);
        origin.headers.push(Field { name: TYPE_HEADER.into(), value: kind.into() });
        self.offer(accepts, origin, request)
    }

    pub(super) fn produce(&mut self, request: &Request, topic: Option<&str>) -> Result<(), Stop> {
        fn topic_of(source: &TriggerSource) -> Option<&str> {
            if let TriggerSource::Kafka { topic, .. } = source { Some(topic) } else { None }
        }
        let rule = self.file.rule;
        let topic = topic.or_else(|| rule.triggers.iter().find_map(|trigger| topic_of(&trigger.source)));
        let topic = topic.ok_or_else(|| Stop::Refused(format!("the rule `{}` has no kafka trigger", rule.id)))?;
        let accepts = |source: &TriggerSource| topic_of(source) == Some(topic);
        self.check_heard(accepts, format!("no trigger reads the topic `{topic}`"))?;
        self.offer(accepts, self.origin(KAFKA, request), request)
    }

    pub(super) fn tick(&mut self, tick_us: i64) -> Result<(), Stop> {
        let accepts = |source: &TriggerSource| matches!(source, TriggerSource::Schedule(it) if it.fires_at(tick_us));
        let request = Request { event: Value::map::<Name>([]), headers: Vec::new(), query: Vec::new() };
        self.offer(accepts, tick_origin(tick_us), &request)
    }

    pub(super) fn run(&mut self, request: &Request, object: Option<&str>) -> Result<(), Stop> {
        let key = RuleKey::new(TENANT, &self.file.rule.id);
        let mut candidate = self.candidate(&key, self.origin(API, request), request);
        identify(&mut candidate, None, request)?;
        self.check_enabled(self.file.rule)?;
        admit(self.file.rule, &mut candidate, object)?;
        self.start_once(start_of(&key, candidate))
    }

    pub(super) fn check_enabled(&self, rule: &Rule) -> Result<(), Stop> {
        let enabled = if rule.id == self.file.rule.id { self.file.enabled } else { rule.enabled };
        enabled.then_some(()).ok_or_else(|| Stop::Refused(format!("the rule `{}` is disabled", rule.id)))
    }

    fn check_heard(&self, accepts: impl Fn(&TriggerSource) -> bool, refusal: String) -> Result<(), Stop> {
        self.check_enabled(self.file.rule)?;
        let is_heard = self.file.rule.triggers.iter().any(|trigger| accepts(&trigger.source));
        is_heard.then_some(()).ok_or(Stop::Refused(refusal))
    }

    /// Of the triggers that `accepts` picks, the first that matches wins. An id in `origin` is the event's.
    fn offer(
        &mut self,
        accepts: impl Fn(&TriggerSource) -> bool,
        origin: Origin,
        request: &Request,
    ) -> Result<(), Stop> {
        let (rule, key, id) = (self.file.rule, RuleKey::new(TENANT, &self.file.rule.id), origin.id.clone());
        let mut candidate = self.candidate(&key, origin, request);
        for trigger in rule.triggers.iter().filter(|trigger| accepts(&trigger.source)) {
            match &trigger.source {
                TriggerSource::Webhook(sender) => identify(&mut candidate, Some(sender), request)?,
                _ if !id.is_empty() => candidate.set_event_id(id.clone()),
                _ => {}
            }
            let dead_letter = |error| Stop::Refused(format!("the event is a dead letter: {error}"));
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

    fn origin(&self, kind: &str, request: &Request) -> Origin {
        let headers = public_headers(request.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
        let query = public_query(request.query.iter().map(|(name, value)| (name, value)));
        Origin { kind: kind.into(), time_us: self.now_us, headers, query, ..Origin::default() }
    }

    fn candidate<'k>(&mut self, key: &'k RuleKey, origin: Origin, request: &Request) -> Candidate<'k>
    where
        'a: 'k,
    {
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

/// For a run or a child, which pass no trigger.
pub fn admit(rule: &Rule, candidate: &mut Candidate, object: Option<&str>) -> Result<(), Stop> {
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
