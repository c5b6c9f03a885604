//! What the readers of a test file's parts share.

use crate::Rules;
use stepmill_rule::reading::{Complaint, Entry, Keys, Node, Position, Reader, excerpt, suggest};
use stepmill_rule::{Name, Rule, Step, StepKind, TriggerSource, Value};

/// The rules whose steps and secrets a test file may name, the tested one first.
pub struct Names<'a>(Vec<&'a Rule>);

impl<'a> Names<'a> {
    /// The rule that a `call` runs may be computed, so a rule that calls any may reach all.
    pub fn around(tested: &'a Rule, rules: &'a Rules) -> Self {
        let calls = tested.steps.iter().any(|step| matches!(step.kind, StepKind::Call(_)));
        Self([tested].into_iter().chain(rules.values().filter(|rule| calls && rule.id != tested.id)).collect())
    }

    pub fn steps(&self) -> impl Iterator<Item = &'a Step> + Clone {
        self.0.iter().flat_map(|rule| &rule.steps)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &'a str> + Clone {
        let of_actions = self.steps().flat_map(|step| match &step.kind {
            StepKind::Action(action) => &action.secrets[..],
            _ => &[],
        });
        let of_triggers = self.0[0].triggers.iter().flat_map(|trigger| match &trigger.source {
            TriggerSource::Webhook(verify) => &verify.secrets[..],
            _ => &[],
        });
        of_actions.chain(of_triggers).map(Name::as_str)
    }
}

pub trait Parts {
    /// Any data. `${{ }}` in it is text.
    fn value(&mut self, node: &Node) -> Option<Value>;

    fn filled_list<'n>(&mut self, node: &'n Node, item: &str) -> Option<&'n [Node]>;

    /// Checks a map's keys, and gives the one entry that it has of the `choices`.
    fn choice<'n>(&mut self, node: &'n Node, keys: &Keys, choices: &[&str]) -> Option<&'n Entry>;

    /// Gives the word's place among the known ones.
    fn known<'k>(
        &mut self,
        word: &str,
        at: Position,
        what: &str,
        known: impl Iterator<Item = &'k str> + Clone,
    ) -> Option<usize>;

    fn word<'k>(&mut self, node: &Node, what: &str, known: impl Iterator<Item = &'k str> + Clone) -> Option<usize>;
}

impl Parts for Reader {
    fn value(&mut self, node: &Node) -> Option<Value> {
        let value = Value::from_json(&node.to_json().to_string());
        value.map_err(|error| self.report(node.at, Complaint::new(format!("as JSON, this is refused: {error}")))).ok()
    }

    fn filled_list<'n>(&mut self, node: &'n Node, item: &str) -> Option<&'n [Node]> {
        match self.list(node)? {
            [] => self.refuse(node.at, Complaint::new("the list is empty").help(format!("add a {item}"))),
            items => Some(items),
        }
    }

    fn choice<'n>(&mut self, node: &'n Node, keys: &Keys, choices: &[&str]) -> Option<&'n Entry> {
        let entries = self.check_keys(node, keys)?;
        self.check_exclusive(node, choices, keys.owner);
        let chosen = entries.iter().find(|entry| choices.contains(&entry.key.as_str()));
        if chosen.is_none() && entries.iter().all(|entry| keys.has(&entry.key)) {
            let help = format!("add one of {}", choices.join(", "));
            self.report(node.at, Complaint::new(format!("{} says nothing", keys.owner)).help(help));
        }
        chosen
    }

    fn known<'k>(
        &mut self,
        word: &str,
        at: Position,
        what: &str,
        known: impl Iterator<Item = &'k str> + Clone,
    ) -> Option<usize> {
        known.clone().position(|known| known == word).or_else(|| {
            let distinct: std::collections::BTreeSet<_> = known.collect();
            let help = suggest(word, "choices", distinct.iter().copied());
            self.refuse(at, Complaint::new(format!("unknown {what} `{}`", excerpt(word))).help(help))
        })
    }

    fn word<'k>(&mut self, node: &Node, what: &str, known: impl Iterator<Item = &'k str> + Clone) -> Option<usize> {
        let word = self.text(node)?;
        self.known(word, node.at, what, known)
    }
}
