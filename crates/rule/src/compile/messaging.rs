//! The steps that deal with time or with other executions: `sleep`, `wait`, `call` and `state`.

use super::Compiler;
use crate::problem::Complaint;
use crate::yaml::{Content, Node};
use crate::{ChildCall, Sleep, StateAccess, Template, Value, Wait, grammar};

impl Compiler {
    pub(super) fn sleep(&mut self, node: &Node) -> Option<Sleep> {
        match node.content {
            Content::Map(_) => {
                self.check_keys(node, &grammar::SLEEP)?;
                self.until(node.get("until")?)
            }
            Content::List(_) => self.expected(node, "a duration or `until`"),
            _ => self.lasting(node),
        }
    }

    fn until(&mut self, node: &Node) -> Option<Sleep> {
        self.checked_template(node, Value::to_time).map(Sleep::Until)
    }

    fn lasting(&mut self, node: &Node) -> Option<Sleep> {
        self.checked_template(node, Value::to_duration).map(Sleep::For)
    }

    pub(super) fn wait(&mut self, node: &Node) -> Option<Wait> {
        if node.as_scalar().is_some() {
            let help = "write `wait: { signal: NAME }`; to wait for a time, use `sleep`";
            return self.refuse(node.at, Complaint::new("expected a map for `wait`").help(help));
        }
        self.check_keys(node, &grammar::WAIT)?;
        let signal = node.get("signal").and_then(|node| self.name_template(node));
        let guard = node.get("if").and_then(|test| self.offering("data", test.at, |this| this.test(test)));
        self.check_exclusive(node, &["timeout", "until"], "`wait`");
        let timeout = node.get("timeout").and_then(|node| self.lasting(node));
        let until = node.get("until").and_then(|node| self.until(node));
        Some(Wait { signal: signal?, guard, deadline: timeout.or(until) })
    }

    pub(super) fn call(&mut self, node: &Node) -> Option<ChildCall> {
        self.check_keys(node, &grammar::CALL)?;
        let rule = node.get("rule").and_then(|node| self.name_template(node));
        let input = node.get("input").and_then(|node| self.template(node));
        let wait = node.get("wait").and_then(|node| self.boolean(node)).unwrap_or(true);
        Some(ChildCall { rule: rule?, input, wait })
    }

    pub(super) fn state(&mut self, node: &Node) -> Option<StateAccess> {
        self.check_keys(node, &grammar::STATE)?;
        let key = node.get("key").and_then(|node| self.label(node));
        let default = node.get("default").and_then(|node| self.template(node));
        let set = node.get("set").and_then(|value| self.offering("current", value.at, |this| this.template(value)));
        let ttl = self.period(node, "ttl");
        Some(StateAccess { key: key?, default, set, ttl })
    }

    /// The name of a rule or a signal, which may be computed.
    fn name_template(&mut self, node: &Node) -> Option<Template> {
        let name = self.text(node)?;
        let template = self.template(node)?;
        if template.as_constant().is_some() {
            self.stored_name(name, node.at)?;
        }
        Some(template)
    }
}
