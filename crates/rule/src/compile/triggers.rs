//! A rule's `triggers`.

use super::Compiler;
use crate::limits::EVENT_TYPE_BYTES;
use crate::problem::{Complaint, did_you_mean, excerpt};
use crate::yaml::Node;
use crate::{CatchUp, Format, Name, Schedule, Trigger, TriggerSource, grammar, is_valid_event_type};
use chrono_tz::{TZ_VARIANTS, Tz};

/// Kafka's own limit.
const TOPIC_BYTES: usize = 249;

impl Compiler {
    pub(super) fn triggers(&mut self, node: &Node, rule_has_object: bool) -> Option<Vec<Trigger>> {
        let items = self.list(node)?;
        self.each(items.iter(), |this, item| this.trigger(item, rule_has_object))
    }

    fn trigger(&mut self, node: &Node, rule_has_object: bool) -> Option<Trigger> {
        self.check_keys(node, &grammar::TRIGGER)?;
        let guard = node.get("if").and_then(|node| self.test(node));
        let object = node.get("object").and_then(|node| self.label(node));
        let event_id = node.get("id").and_then(|node| self.label(node));
        let signal = node.get("signal").and_then(|node| self.fixed_name(node, "a signal's name"));
        if let Some(signal) = node.entry("signal").filter(|_| !rule_has_object && node.get("object").is_none()) {
            let complaint = Complaint::new("a signal needs an `object`, to find the executions that get it");
            self.report(signal.at, complaint.help("add `object` to the rule, or to each trigger"));
        }
        Some(Trigger { source: self.trigger_source(node)?, guard, object, event_id, signal })
    }

    fn trigger_source(&mut self, trigger: &Node) -> Option<TriggerSource> {
        let kinds: Vec<_> = grammar::TRIGGER_KINDS.iter().map(|kind| kind.name).collect();
        self.check_exclusive(trigger, &kinds, "a trigger");
        if let Some(node) = trigger.get("webhook") {
            self.webhook(node).map(TriggerSource::Webhook)
        } else if let Some(node) = trigger.get("event") {
            self.event_type(node).map(TriggerSource::Event)
        } else if let Some(node) = trigger.get("kafka") {
            self.kafka(node)
        } else if let Some(node) = trigger.get("schedule") {
            self.schedule(node).map(TriggerSource::Schedule)
        } else if grammar::TRIGGER.has_stray_key(trigger) {
            None
        } else {
            let complaint = Complaint::new(format!("a trigger needs one of {}", kinds.join(", ")));
            self.refuse(trigger.at, complaint.help("if this belongs to the trigger above, remove the `-` before it"))
        }
    }

    fn event_type(&mut self, node: &Node) -> Option<Name> {
        let text = self.fixed_text(node, "an event's type")?;
        let help = if !is_valid_event_type(text) {
            format!("use 1 to {EVENT_TYPE_BYTES} bytes on one line, such as order.created")
        } else if text.contains('*') {
            "a type is matched whole, with no wildcard: write a trigger for each".to_owned()
        } else {
            return Some(text.into());
        };
        self.refuse(node.at, Complaint::new(format!("`{}` is not a valid event type", excerpt(text))).help(help))
    }

    fn kafka(&mut self, node: &Node) -> Option<TriggerSource> {
        self.check_keys(node, &grammar::KAFKA)?;
        let format = self.word(node, "format", &grammar::FORMATS, [Format::Avro, Format::Json, Format::CloudEvents]);
        let topic_node = node.get("topic")?;
        let topic = self.fixed_text(topic_node, "a topic's name")?;
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if matches!(topic, "" | "." | "..") || topic.len() > TOPIC_BYTES || !topic.chars().all(is_legal) {
            let complaint = Complaint::new(format!("`{}` is not a valid name for a topic", excerpt(topic)));
            let help = format!("use up to {TOPIC_BYTES} of A-Z, a-z, 0-9, `_`, `.` and `-`");
            return self.refuse(topic_node.at, complaint.help(help));
        }
        Some(TriggerSource::Kafka { topic: topic.into(), format: format? })
    }

    fn schedule(&mut self, node: &Node) -> Option<Schedule> {
        if node.as_scalar().is_some() {
            let complaint = Complaint::new("a schedule needs `cron`");
            return self.refuse(node.at, complaint.help("write `schedule: { cron: \"30 9 * * *\" }`"));
        }
        self.check_keys(node, &grammar::SCHEDULE)?;
        let timezone = node.get("timezone").and_then(|node| self.timezone(node)).unwrap_or(Tz::UTC);
        let meanings = [CatchUp::None, CatchUp::Last, CatchUp::All];
        let catch_up = self.word(node, "catch_up", &grammar::CATCH_UP, meanings).unwrap_or(CatchUp::Last);
        let cron = node.get("cron")?;
        let pattern = self.fixed_text(cron, "a cron pattern")?;
        Schedule::new(pattern, timezone, catch_up).map_err(|complaint| self.report(cron.at, complaint)).ok()
    }

    fn timezone(&mut self, node: &Node) -> Option<Tz> {
        let name = self.fixed_text(node, "a time zone's name")?;
        name.parse().ok().or_else(|| {
            let help = did_you_mean(name, TZ_VARIANTS.iter().map(|zone| zone.name()))
                .unwrap_or_else(|| "use an IANA name, such as Europe/Paris or UTC".to_owned());
            self.refuse(node.at, Complaint::new(format!("unknown time zone `{}`", excerpt(name))).help(help))
        })
    }

    pub(super) fn fixed_name(&mut self, node: &Node, what: &str) -> Option<Name> {
        let name = self.fixed_text(node, what)?;
        self.stored_name(name, node.at)
    }
}
