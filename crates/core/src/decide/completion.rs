//! What every step does when it ends well: its `output`, its `undo`, and the limit on what an execution holds.

use super::scope::BranchScope;
use super::{Decided, Turn};
use crate::failure::Cause;
use crate::{BranchJoin, Next, NextStep, Role, SideEffect, StepStatus, Transition, Undo, Variable};
use stepmill_rule::limits::{STATE_BYTES, VALUE_DEPTH};
use stepmill_rule::{Link, Name, Scope, Step, StepKind, Template, Value};

#[derive(Default)]
pub(super) struct Completion {
    pub result: Value,
    pub writes: Vec<Variable>,
    /// If not the step's own successor.
    pub next: Option<Link>,
    pub side_effect: SideEffect,
    /// What the step lets go of.
    pub freed_bytes: usize,
}

impl Completion {
    pub fn of(result: Value) -> Self {
        Self { result, ..Self::default() }
    }
}

impl<'a> Turn<'a> {
    pub(super) fn complete(&self, step: &Step, completion: Completion) -> Decided {
        let Completion { result, writes, next, side_effect, freed_bytes } = completion;
        if result.depth() > VALUE_DEPTH {
            return Err(Cause::limit(format!("a value may be nested at most {VALUE_DEPTH} deep")).into());
        }
        let scope = BranchScope { writes: &writes, ..self.scope() };
        let output = match &step.output {
            Some(output) => output.render(&BranchScope { extra: Some(("result", &result)), ..scope })?,
            None => result,
        };
        let undo = self.undo(step, &scope, Some(&output));
        let (var_owner, output_owner) = self.execution.owners(self.id);
        let (vars, outputs) =
            (&self.execution.branches[&var_owner].locals.vars, &self.execution.branches[&output_owner].locals.outputs);
        let replaced = writes
            .iter()
            .filter_map(|write| vars.get(&write.name))
            .chain(step.id.iter().filter_map(|id| outputs.get(id)));
        let replaced: usize = replaced.map(|held| held.size()).sum();
        let added = writes.iter().map(|write| &write.value).chain(step.id.as_ref().map(|_| &output)).map(Value::size);
        let armed = self.branch.undo.as_ref().map_or(0, |undo| undo.locals.size());
        self.check_state(
            added.sum::<usize>() + undo.as_ref().map_or(0, |undo| undo.size()),
            replaced + armed + freed_bytes,
        )?;
        let next_step = self.next_step(next.unwrap_or(step.next));
        Ok(self.advance(NextStep { id: step.id.clone(), writes, output, side_effect, undo, ..next_step }))
    }

    pub(super) fn skip(&self, step: &Step) -> Transition {
        self.advance(NextStep { status: StepStatus::Skipped, ..self.next_step(step.next) })
    }

    fn next_step(&self, next: Link) -> NextStep {
        NextStep {
            branch: self.id,
            step: self.branch.step().expect("only a step ends"),
            id: None,
            status: StepStatus::Completed,
            writes: Vec::new(),
            output: Value::Null,
            next: Next(next),
            side_effect: SideEffect::Nothing,
            undo: None,
        }
    }

    /// Takes a copy of what the step's `undo` reads, since the branch will be gone when it runs.
    pub(super) fn undo(&self, step: &Step, scope: &BranchScope<'_>, output: Option<&Value>) -> Option<Box<Undo>> {
        let undo = step.undo.as_ref()?;
        let copy = |root: &str, names: &[Name]| -> Vec<Variable> {
            let own = |name: &Name| output.filter(|_| root == "steps" && step.id.as_ref() == Some(name)).cloned();
            let value = |name: &Name| own(name).or_else(|| scope.member(root, name));
            names.iter().filter_map(|name| Some(Variable { name: name.clone(), value: value(name)? })).collect()
        };
        let (vars, outputs) = (copy("vars", &undo.vars), copy("steps", &undo.outputs));
        Some(Box::new(Undo { first: Next(undo.first), vars, outputs, bindings: scope.bindings() }))
    }

    /// A branch's last step is also its arrival, unless an `output` has to see that step's writes first.
    fn advance(&self, step: NextStep) -> Transition {
        let is_last = self.branch.place.is_some() && !matches!(step.next.0, Link::Step(_));
        if !is_last || self.pass_output(step.next.0).is_some() {
            return Transition::NextStep(step);
        }
        let is_node_skipped = self.node().is_some_and(|node| {
            step.next.0 == Link::Cut || step.status == StepStatus::Skipped && node.first == Link::Step(step.step)
        });
        Transition::BranchJoin(BranchJoin {
            branch: self.id,
            last: Some(step),
            output: Value::Null,
            skipped: is_node_skipped,
        })
    }

    /// What a pass that ends by this link gives to its loop.
    fn pass_output(&self, end: Link) -> Option<&'a Template> {
        let is_pass = matches!(self.branch.role(), Some(Role::SequentialPass | Role::ConcurrentPass));
        match &self.enclosing_step().filter(|_| is_pass && end == Link::End)?.kind {
            StepKind::ForEach(for_each) => for_each.output.as_ref(),
            _ => None,
        }
    }

    pub(super) fn end_branch(&self) -> Decided {
        let output =
            self.pass_output(self.branch.at.0).map_or(Ok(Value::Null), |output| output.render(&self.scope()))?;
        if !output.is_null() {
            self.check_state(output.size(), self.branch.locals.size())?;
        }
        Ok(Transition::BranchJoin(BranchJoin { branch: self.id, last: None, output, skipped: false }))
    }

    fn check_state(&self, added_bytes: usize, freed_bytes: usize) -> Result<(), Cause> {
        let fits =
            added_bytes <= freed_bytes || self.execution.counts.state_bytes + added_bytes <= STATE_BYTES + freed_bytes;
        if fits { Ok(()) } else { Err(state_limit()) }
    }
}

pub(super) fn state_limit() -> Cause {
    Cause::limit(format!("an execution's vars and outputs may take at most {} MiB", STATE_BYTES >> 20))
}
