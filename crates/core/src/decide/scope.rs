//! What a branch's expressions can see.

use crate::execution::{Branch, Held, Kind, Locals, ROOT};
use crate::{BranchId, Execution, ExecutionId, Role, RuleKey, Variable};
use std::collections::BTreeMap;
use stepmill_rule::{Name, Rule, Scope, StepKind, Value};

#[derive(Clone, Copy)]
pub(super) struct BranchScope<'a> {
    pub execution: &'a Execution,
    pub rule: &'a Rule,
    pub branch: BranchId,
    pub now_us: i64,
    /// What only one expression of the step sees, such as `result`.
    pub extra: Option<(&'static str, &'a Value)>,
    /// The step's own, which are not applied yet.
    pub writes: &'a [Variable],
}

/// A scope that can leave the shard, for a call that has to fetch its secrets first.
pub(super) type FrozenScope = BTreeMap<Name, Value>;

type Section = fn(&Locals) -> &BTreeMap<Name, Held>;
const VARS: Section = |locals| &locals.vars;
const OUTPUTS: Section = |locals| &locals.outputs;

impl<'a> BranchScope<'a> {
    /// The branch around this one, and the kind of step that it stands at.
    fn around(&self, branch: &Branch) -> Option<(&'a Branch, &'a StepKind)> {
        let parent = &self.execution.branches[&branch.place.filter(|place| place.role != Role::Undo)?.parent];
        Some((parent, &self.rule.steps[parent.step()? as usize].kind))
    }

    /// Nearest first. A step that is joining sees what its branches wrote, and a graph's node what its ancestors did.
    fn layers(&self) -> impl Iterator<Item = &'a Locals> {
        let joining =
            self.execution.branches.get(&self.branch).filter(|branch| !branch.is_halted).and_then(Branch::open);
        let branches = &self.execution.branches;
        let joined = joining.into_iter().flat_map(move |open| {
            let broken_round = open.halted.first().filter(|_| open.kind == Kind::While).map(|id| &branches[id].locals);
            let nodes = if matches!(open.kind, Kind::Graph { .. }) { open.started } else { 0 };
            (0..nodes).rev().filter_map(|index| open.node_locals(index)).chain([&open.merged]).chain(broken_round)
        });
        let scope = *self;
        // An undo has its own copy of all that it reads, and must not see what was set after its step.
        let is_in_sight = move |(id, _): &(BranchId, &Branch)| *id != ROOT || scope.execution.undoing.is_none();
        joined.chain(self.execution.lineage(self.branch).filter(is_in_sight).flat_map(move |(_, branch)| {
            let ancestors = branch.place.filter(|place| place.role == Role::Node).and_then(|place| {
                let (parent, StepKind::Graph(nodes)) = scope.around(branch)? else { return None };
                let open = parent.open()?;
                Some(nodes[place.index as usize].ancestors.iter().filter_map(|index| open.node_locals(*index)))
            });
            std::iter::once(&branch.locals).chain(ancestors.into_iter().flatten())
        }))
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

    /// What the step around this branch binds the name to: a loop's variable, `index`, or `error`.
    fn bound_by(&self, branch: &Branch, name: &str) -> Option<Value> {
        let place = branch.place?;
        if place.role == Role::Undo {
            return Some(branch.locals.bindings.get(name)?.value.clone());
        }
        let (parent, step) = self.around(branch)?;
        match (&parent.open()?.kind, step, name) {
            (Kind::Passes { .. } | Kind::While, _, "index") => Some(Value::Int(place.index.into())),
            (Kind::Passes { items, .. }, StepKind::ForEach(for_each), _) if for_each.variable == name => {
                items.value.as_list()?.get(place.index as usize).cloned()
            }
            (Kind::Try { error, .. }, _, "error") if place.role == Role::Catch => Some(error.as_ref()?.to_value()),
            _ => None,
        }
    }

    fn bound(&self, name: &str) -> Option<Value> {
        self.execution.lineage(self.branch).find_map(|(_, branch)| self.bound_by(branch, name))
    }

    /// Every variable that the enclosing steps bind.
    pub fn bindings(&self) -> Vec<Variable> {
        let mut names: Vec<Name> = vec!["index".into(), "error".into()];
        for (_, branch) in self.execution.lineage(self.branch) {
            names.extend(branch.locals.bindings.keys().cloned());
            if let Some((_, StepKind::ForEach(for_each))) = self.around(branch) {
                names.push(for_each.variable.clone());
            }
        }
        names.sort();
        names.dedup();
        names.into_iter().filter_map(|name| Some(Variable { value: self.bound(&name)?, name })).collect()
    }

    pub fn freeze(&self) -> FrozenScope {
        let roots = ["event", "trigger", "execution", "now", "vars", "steps"];
        let roots = roots.into_iter().filter_map(|name| Some((name.into(), self.get(name)?)));
        roots.chain(self.bindings().into_iter().map(|variable| (variable.name, variable.value))).collect()
    }
}

impl Scope for BranchScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let execution = self.execution;
        match (name, self.extra) {
            (_, Some((extra, value))) if name == extra => Some(value.clone()),
            ("event", _) => Some(execution.event().clone()),
            ("trigger", _) => Some(execution.origin.to_value()),
            ("execution", _) => {
                Some(execution_value(execution.id, &execution.key, execution.version, execution.object.as_deref()))
            }
            ("now", _) => Some(Value::time(self.now_us)),
            ("vars", _) => Some(self.all(VARS, self.writes)),
            ("steps", _) => Some(self.all(OUTPUTS, &[])),
            _ => self.bound(name),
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

pub(super) fn execution_value(id: ExecutionId, key: &RuleKey, version: u32, object: Option<&str>) -> Value {
    Value::map([
        ("id", id.to_string().into()),
        ("rule", key.rule().into()),
        ("version", i64::from(version).into()),
        ("object", object.map_or(Value::Null, Value::from)),
    ])
}
