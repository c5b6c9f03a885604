//! An `action` step.

use super::Compiler;
use super::recovery::{DEFAULT_RETRY, Supervision};
use super::surroundings::Construct;
use crate::catalog::{ACTIONS, ActionSpec, EMIT, SIGNAL};
use crate::problem::{Complaint, excerpt, suggest};
use crate::yaml::{Content, Node};
use crate::{Action, Callback, Expression, Repeat, StepKind, Template, grammar};
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Such a step sees to its own `timeout` and `retry`.
pub(super) fn calls_outside(step: &Node) -> bool {
    step.get("action")
        .is_some_and(|name| !matches!(name.as_scalar().and_then(|name| name.as_str()), Some(SIGNAL | EMIT)))
}

impl Compiler {
    pub(super) fn action(&mut self, step: &Node, name: &Node) -> Option<StepKind> {
        let spec = self.action_spec(name);
        if calls_outside(step) {
            return self.outside_call(step, spec).map(StepKind::Action);
        }
        let name = spec?.name;
        for stray in grammar::CALL_OPTIONS.iter().filter_map(|key| step.entry(key.name)) {
            let complaint = Complaint::new(format!("{name} does not take `{}`", stray.key));
            self.report(stray.at, complaint.help("remove it: what it sends is delivered once, and has no answer"));
        }
        self.with(step, spec).map(if name == EMIT { StepKind::Emit } else { StepKind::Signal })
    }

    fn action_spec(&mut self, node: &Node) -> Option<&'static ActionSpec> {
        let name = self.text(node)?;
        ACTIONS.iter().find(|action| action.name == name).or_else(|| {
            let help = suggest(name, "actions", ACTIONS.iter().map(|action| action.name));
            self.refuse(node.at, Complaint::new(format!("unknown action `{}`", excerpt(name))).help(help))
        })
    }

    fn outside_call(&mut self, step: &Node, spec: Option<&ActionSpec>) -> Option<Action> {
        let Supervision { timeout, retry } = self.supervision(step);
        let [once, idempotent] =
            ["once", "idempotent"].map(|key| step.get(key).and_then(|node| self.boolean(node)).unwrap_or(false));
        if once && self.innermost(&[Construct::Retry, Construct::Undo]) == Some(Construct::Retry) {
            let complaint = Complaint::new("`once` cannot hold inside a step or a rule that has `retry`");
            self.report(step.entry("once")?.at, complaint.help("move this step out of what is retried"));
        }
        let repeat = match (once, idempotent || retry.is_some()) {
            (true, _) => Repeat::Never,
            (false, true) => Repeat::Always,
            (false, false) => Repeat::IfHarmless,
        };
        let callback = step.get("callback").and_then(|node| Some((self.callback(node)?, node.at)));
        let input = self.seeing(&["secrets"], |this| match callback {
            Some((_, at)) => this.offering("callback", at, |this| this.with(step, spec)),
            None => this.with(step, spec),
        })?;
        Some(Action {
            name: spec?.name.into(),
            secrets: input.secrets(),
            is_confidential: input.expressions().into_iter().any(Expression::is_confidential),
            input,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            retry: retry.unwrap_or(DEFAULT_RETRY),
            repeat,
            callback: callback.map(|(callback, _)| callback),
        })
    }

    /// Gives `None` for `callback: false` only, so that a bad one raises no further problems in `with`.
    fn callback(&mut self, node: &Node) -> Option<Callback> {
        if !matches!(node.content, Content::Map(_)) {
            let is_on = node.as_scalar().and_then(|value| value.as_bool());
            return is_on.or_else(|| self.expected(node, "true or a map")).unwrap_or(true).then(Callback::default);
        }
        self.check_keys(node, &grammar::CALLBACK);
        Some(Callback { timeout: self.period(node, "timeout"), heartbeat: self.period(node, "heartbeat") })
    }

    fn with(&mut self, step: &Node, spec: Option<&ActionSpec>) -> Option<Template> {
        match (step.entry("with"), spec) {
            (Some(with), Some(spec)) => {
                self.entries(&with.value)?;
                self.check_action_input(with, spec);
                self.template(&with.value)
            }
            (Some(with), None) => self.template(&with.value),
            (None, Some(spec)) if !grammar::NODE.has_stray_key(step) => {
                let required = spec.input["required"].as_array().into_iter().flatten().filter_map(|key| key.as_str());
                let help = format!("add `with`, and in it {}", Vec::from_iter(required).join(", "));
                self.refuse(step.at, Complaint::new(format!("{} needs `with`", spec.name)).help(help))
            }
            (None, _) => None,
        }
    }
}
