//! An `action` step.

use super::Compiler;
use super::fields::Keys;
use crate::problem::{Complaint, excerpt};
use crate::yaml::Node;
use crate::{Action, Repeat, Retry, Template};
use std::time::Duration;

const HTTP_REQUEST: &str = "http.request";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_RETRY: Retry =
    Retry { attempts: 5, backoff: Duration::from_secs(1), max_backoff: Duration::from_secs(60) };

/// The keys of a step that only an action may have.
pub(super) const ACTION_KEYS: [&str; 5] = ["with", "timeout", "retry", "once", "idempotent"];

const RETRY_KEYS: Keys = Keys { owner: "`retry`", known: &["attempts", "backoff", "max_backoff"], unsupported: &[] };

const REQUEST_KEYS: Keys = Keys {
    owner: "the `with` of http.request",
    known: &["method", "url", "headers", "query", "json", "form", "body", "accept"],
    unsupported: &[],
};

impl Compiler {
    pub(super) fn action(&mut self, step: &Node, name: &Node) -> Option<Action> {
        let timeout = step.get("timeout").and_then(|node| self.timeout(node)).unwrap_or(DEFAULT_TIMEOUT);
        let retry = step.get("retry").and_then(|node| self.retry(node));
        let [once, idempotent] =
            ["once", "idempotent"].map(|key| step.get(key).and_then(|node| self.boolean(node)).unwrap_or(false));
        let repeat = match (once, idempotent || retry.is_some()) {
            (true, _) => Repeat::Never,
            (false, true) => Repeat::Always,
            (false, false) => Repeat::IfHarmless,
        };
        let action = self.text(name)?;
        if action != HTTP_REQUEST {
            let complaint = Complaint::new(format!("the action `{}` is not supported", excerpt(action)));
            return self.refuse(name.at, complaint.help(format!("the only action is {HTTP_REQUEST}")));
        }
        let needs_with = || Complaint::new(format!("{HTTP_REQUEST} needs `with`, and a `url` in it"));
        let with = step.get("with").or_else(|| self.refuse(step.at, needs_with()))?;
        let input = self.request(with)?;
        let retry = retry.unwrap_or(DEFAULT_RETRY);
        Some(Action { name: action.into(), secrets: input.secrets(), input, timeout, retry, repeat })
    }

    fn request(&mut self, with: &Node) -> Option<Template> {
        let entries = self.check_keys(with, &REQUEST_KEYS)?;
        self.required(with, "url", &REQUEST_KEYS);
        for extra in entries.iter().filter(|entry| matches!(entry.key.as_str(), "json" | "form" | "body")).skip(1) {
            self.report(extra.at, Complaint::new("a request takes only one of `json`, `form` and `body`"));
        }
        self.seeing(&["secrets"], |this| this.template(with))
    }

    fn timeout(&mut self, node: &Node) -> Option<Duration> {
        match self.duration(node)? {
            Duration::ZERO => self.refuse(node.at, Complaint::new("the timeout must be longer than zero")),
            timeout => Some(timeout),
        }
    }

    fn retry(&mut self, node: &Node) -> Option<Retry> {
        self.check_keys(node, &RETRY_KEYS)?;
        let attempts = node.get("attempts").and_then(|node| self.count(node)).map_or(DEFAULT_RETRY.attempts, u32::from);
        let given = ["backoff", "max_backoff"].map(|key| node.get(key).and_then(|node| self.duration(node)));
        // A default gives way to what the author wrote.
        let (backoff, max_backoff) = match given {
            [Some(first), Some(most)] if first > most => {
                return self.refuse(node.at, Complaint::new("`backoff` is longer than `max_backoff`"));
            }
            [Some(first), most] => (first, most.unwrap_or(DEFAULT_RETRY.max_backoff.max(first))),
            [None, Some(most)] => (DEFAULT_RETRY.backoff.min(most), most),
            [None, None] => (DEFAULT_RETRY.backoff, DEFAULT_RETRY.max_backoff),
        };
        Some(Retry { attempts, backoff, max_backoff })
    }
}
