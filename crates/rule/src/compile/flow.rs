//! A rule's `debounce`, `throttle` and `concurrency`.

use super::Compiler;
use crate::grammar::{self, Keys};
use crate::limits::REPLACEABLE_SLOTS;
use crate::problem::Complaint;
use crate::yaml::Node;
use crate::{Concurrency, Debounce, Flow, OnLimit, Template, Throttle};

impl Compiler {
    pub(super) fn flow(&mut self, root: &Node) -> Flow {
        Flow {
            debounce: root.get("debounce").and_then(|node| self.debounce(node)),
            throttle: root.get("throttle").and_then(|node| self.throttle(node)),
            concurrency: root.get("concurrency").and_then(|node| self.concurrency(node)),
        }
    }

    fn debounce(&mut self, node: &Node) -> Option<Debounce> {
        let key = self.flow_key(node, &grammar::DEBOUNCE);
        let max_wait = self.period(node, "max_wait");
        let period = self.period(node, "period")?;
        if max_wait.is_some_and(|max_wait| max_wait < period) {
            let complaint = Complaint::new("`max_wait` is shorter than `period`");
            self.report(node.get("max_wait")?.at, complaint.help("make it longer, or leave it out"));
        }
        Some(Debounce { key, period, max_wait })
    }

    fn throttle(&mut self, node: &Node) -> Option<Throttle> {
        let key = self.flow_key(node, &grammar::THROTTLE);
        let per = self.period(node, "per");
        Some(Throttle { key, limit: self.count(node.get("limit")?)?.get(), per: per? })
    }

    fn concurrency(&mut self, node: &Node) -> Option<Concurrency> {
        let key = self.flow_key(node, &grammar::CONCURRENCY);
        let meanings = [OnLimit::Queue, OnLimit::Skip, OnLimit::Replace];
        let on_limit = self.word(node, "on_limit", &grammar::ON_LIMIT, meanings).unwrap_or(OnLimit::Queue);
        let limit_node = node.get("limit")?;
        let limit = self.count(limit_node)?.get();
        if on_limit == OnLimit::Replace && limit as usize > REPLACEABLE_SLOTS {
            let complaint = Complaint::new(format!("with `on_limit: replace`, `limit` is at most {REPLACEABLE_SLOTS}"));
            self.report(limit_node.at, complaint.help("lower it, or use `queue` or `skip`"));
        }
        Some(Concurrency { key, limit, on_limit })
    }

    /// Also checks the keys beside it.
    fn flow_key(&mut self, node: &Node, keys: &Keys) -> Option<Template> {
        if node.as_scalar().is_some() {
            let required = keys.iter().filter(|key| key.is_required).map(|key| format!("{}: ...", key.name));
            let help = format!("write `{{ {} }}`", Vec::from_iter(required).join(", "));
            return self.refuse(node.at, Complaint::new(format!("expected a map for {}", keys.owner)).help(help));
        }
        self.check_keys(node, keys)?;
        self.bare_label(node.get("key")?)
    }
}
