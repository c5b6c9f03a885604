//! A rule's `triggers`.

use super::Compiler;
use crate::problem::{Complaint, excerpt};
use crate::template::OPENER;
use crate::yaml::Node;
use crate::{Name, Trigger, TriggerSource, Verify, grammar};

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
        let signal = node.get("signal").and_then(|node| self.fixed_name(node, "signal"));
        if let Some(signal) = node.entry("signal").filter(|_| !rule_has_object && node.get("object").is_none()) {
            let complaint = Complaint::new("a signal needs an `object`, to find the executions that get it");
            self.report(signal.at, complaint.help("add `object` to the rule, or to each trigger"));
        }
        let source = TriggerSource::Webhook(self.verify(node.get("webhook")?)?);
        Some(Trigger { source, guard, object, event_id, signal })
    }

    fn verify(&mut self, webhook: &Node) -> Option<Verify> {
        const SCHEMES: &str = "`verify` is github, token, or none to let anybody start the rule";
        if webhook.as_scalar().is_some() {
            return self.refuse(webhook.at, Complaint::new("a webhook needs `verify`").help(SCHEMES));
        }
        self.check_keys(webhook, &grammar::WEBHOOK)?;
        let scheme = webhook.get("verify")?;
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
        match webhook.get("secret") {
            Some(node) => self.fixed_name(node, "secret"),
            None if grammar::WEBHOOK.has_stray_key(webhook) => None,
            None => {
                let complaint = Complaint::new("a webhook needs `secret`");
                self.refuse(webhook.at, complaint.help("add `secret: NAME`, the name of a stored secret"))
            }
        }
    }

    fn fixed_name(&mut self, node: &Node, key: &str) -> Option<Name> {
        let name = self.text(node)?;
        if name.contains(OPENER) {
            let complaint = Complaint::new(format!("`{key}` takes a {key}'s name, not an expression"));
            return self.refuse(node.at, complaint.help(format!("write `{key}: NAME`")));
        }
        self.stored_name(name, node.at)
    }
}
