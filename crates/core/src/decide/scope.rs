//! What a branch's expressions can see.

use crate::execution::{ForkKind, Held, Locals};
use crate::{BranchId, Execution, ExecutionId, RuleKey, Variable};
use std::collections::BTreeMap;
use stepmill_rule::{Name, Rule, Scope, StepKind, Value};

pub(super) struct BranchScope<'a> {
    pub execution: &'a Execution,
    pub rule: &'a Rule,
    pub branch: BranchId,
    pub now_us: i64,
    /// In a step's `output`: its result, and the writes that are not applied yet.
    pub result: Option<&'a Value>,
    pub writes: &'a [Variable],
}

type Section = fn(&Locals) -> &BTreeMap<Name, Held>;
const VARS: Section = |locals| &locals.vars;
const OUTPUTS: Section = |locals| &locals.outputs;

impl BranchScope<'_> {
    /// Nearest first. A branch that is joining sees what its own branches wrote.
    fn layers(&self) -> impl Iterator<Item = &Locals> {
        let merged = self.execution.branches[&self.branch].fork().and_then(|fork| match &fork.kind {
            ForkKind::Branches { merged, .. } => Some(merged),
            ForkKind::Passes { .. } => None,
        });
        merged.into_iter().chain(self.execution.lineage(self.branch).map(|(_, branch)| &branch.locals))
    }

    fn one(&self, section: Section, writes: &[Variable], name: &str) -> Option<Value> {
        let written = writes.iter().find(|write| write.name == name).map(|write| &write.value);
        written.or_else(|| self.layers().find_map(|locals| Some(&section(locals).get(name)?.value))).cloned()
    }

    /// Sorted by name, so that the order does not depend on which branch ended first.
    fn all(&self, section: Section, writes: &[Variable]) -> Value {
        let mut all: BTreeMap<_, _> = writes.iter().map(|write| (&write.name, &write.value)).collect();
        for (name, held) in self.layers().flat_map(section) {
            all.entry(name).or_insert(&held.value);
        }
        Value::map(all.into_iter().map(|(name, value)| (name.clone(), value.clone())))
    }

    /// The variable, item and index of each enclosing loop, innermost first.
    fn loops(&self) -> impl Iterator<Item = (&Name, &Value, u32)> {
        self.execution.lineage(self.branch).filter_map(|(_, branch)| {
            let (fork, index) = self.execution.fork_of(branch)?;
            let step = self.execution.branches[&branch.parent?.branch].step()?;
            match (&fork.kind, &self.rule.steps[step as usize].kind) {
                (ForkKind::Passes { items, .. }, StepKind::ForEach(for_each)) => {
                    Some((&for_each.variable, items.value.as_list()?.get(index as usize)?, index))
                }
                _ => None,
            }
        })
    }

    pub fn freeze(&self) -> FrozenScope {
        let names = ["event", "trigger", "execution", "now", "vars", "steps", "index"];
        let names = names.into_iter().chain(self.loops().map(|(name, ..)| name.as_str()));
        FrozenScope(names.filter_map(|name| Some((name.into(), self.get(name)?))).collect())
    }
}

impl Scope for BranchScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let execution = self.execution;
        match name {
            "event" => Some(execution.event().clone()),
            "trigger" => Some(execution.origin.to_value()),
            "execution" => {
                Some(execution_value(execution.id, &execution.key, execution.version, execution.object.as_deref()))
            }
            "now" => Some(Value::time(self.now_us)),
            "vars" => Some(self.all(VARS, self.writes)),
            "steps" => Some(self.all(OUTPUTS, &[])),
            "result" => self.result.cloned(),
            "index" => self.loops().next().map(|(.., index)| i64::from(index).into()),
            _ => self.loops().find(|(variable, ..)| *variable == name).map(|(_, item, _)| item.clone()),
        }
    }

    fn member(&self, name: &str, key: &str) -> Option<Value> {
        match name {
            "vars" => self.one(VARS, self.writes, key),
            "steps" => self.one(OUTPUTS, &[], key),
            _ => self.get(name)?.get(key).cloned(),
        }
    }
}

/// A scope that can leave the shard, for a call that has to fetch its secrets first.
pub(super) struct FrozenScope(BTreeMap<Name, Value>);

impl FrozenScope {
    pub fn bind(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }
}

impl Scope for FrozenScope {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }
}

pub(super) fn execution_value(id: ExecutionId, key: &RuleKey, version: u32, object: Option<&str>) -> Value {
    Value::map([
        ("id", id.to_string().into()),
        ("rule", key.rule().into()),
        ("version", i64::from(version).into()),
        ("object", object.map_or(Value::Null, Value::from)),
    ])
}
