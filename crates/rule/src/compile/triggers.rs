//! A rule's `triggers`.

use super::Compiler;
use super::fields::Keys;
use crate::problem::{Complaint, excerpt};
use crate::template::OPENER;
use crate::yaml::Node;
use crate::{Name, Trigger, TriggerSource, Verify};

const TRIGGER_KEYS: Keys = Keys {
    owner: "a trigger",
    known: &["webhook", "if", "object", "id"],
    unsupported: &["event", "kafka", "schedule", "signal"],
};

const WEBHOOK_KEYS: Keys =
    Keys { owner: "a webhook", known: &["verify", "secret"], unsupported: &["header", "prefix"] };

impl Compiler {
    pub(super) fn triggers(&mut self, node: &Node) -> Option<Vec<Trigger>> {
        let items = self.list(node)?;
        self.each(items.iter(), Self::trigger)
    }

    fn trigger(&mut self, node: &Node) -> Option<Trigger> {
        let entries = self.check_keys(node, &TRIGGER_KEYS)?;
        let guard = node.get("if").and_then(|node| self.test(node));
        let object = node.get("object").and_then(|node| self.label(node));
        let event_id = node.get("id").and_then(|node| self.label(node));
        if node.get("webhook").is_none() && !TRIGGER_KEYS.allows(entries) {
            return None;
        }
        let webhook = self.required(node, "webhook", &TRIGGER_KEYS)?;
        Some(Trigger { source: TriggerSource::Webhook(self.verify(webhook)?), guard, object, event_id })
    }

    fn verify(&mut self, webhook: &Node) -> Option<Verify> {
        const SCHEMES: &str = "`verify` is github, token, or none to let anybody start the rule";
        let needs_verify = || Complaint::new("a webhook needs `verify`").help(SCHEMES);
        if webhook.as_scalar().is_some() {
            return self.refuse(webhook.at, needs_verify());
        }
        self.check_keys(webhook, &WEBHOOK_KEYS)?;
        let scheme = webhook.get("verify").or_else(|| self.refuse(webhook.at, needs_verify()))?;
        match (self.text(scheme)?, webhook.get("secret")) {
            ("github", _) => Some(Verify::Github { secret: self.secret_name(webhook)? }),
            ("token", _) => Some(Verify::Token { secret: self.secret_name(webhook)? }),
            ("none", None) => Some(Verify::None),
            ("none", Some(secret)) => {
                self.refuse(secret.at, Complaint::new("`verify: none` checks no secret").help(SCHEMES))
            }
            (other, _) => {
                let message = format!("`verify: {}` is not supported", excerpt(other));
                self.refuse(scheme.at, Complaint::new(message).help(SCHEMES))
            }
        }
    }

    fn secret_name(&mut self, webhook: &Node) -> Option<Name> {
        let node = self.required(webhook, "secret", &WEBHOOK_KEYS)?;
        let name = self.text(node)?;
        if name.contains(OPENER) {
            let complaint = Complaint::new("`secret` takes a secret's name, not an expression");
            return self.refuse(node.at, complaint.help("write `secret: NAME`"));
        }
        self.stored_name(name, node.at)
    }
}
