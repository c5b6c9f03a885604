//! Which of a graph's nodes comes next.

use super::fork::conflict;
use super::{Decided, Stall, Turn};
use crate::execution::{Kind, Node as NodeState, Open};
use crate::failure::Cause;
use crate::{Interrupted, Role, Transition};
use std::collections::BTreeMap;
use stepmill_rule::{Link, Name, Node, Step, StepKind};

type States = BTreeMap<u32, NodeState>;

impl<'a> Turn<'a> {
    pub(super) fn continue_graph(&self, step: &Step, open: &Open, nodes: &[Node], states: &States) -> Decided {
        if let Err(cause) = check_writers(nodes, states).and_then(|()| self.check_branches(1)) {
            return Ok(Transition::Interrupted(Interrupted { branch: self.id, failure: cause.at(step.name()) }));
        }
        let is_settled = |index: &u32| states.get(index).is_some_and(|state| *state != NodeState::Running);
        let mut unentered = (0..).zip(nodes).filter(|(index, _)| !states.contains_key(index));
        match unentered.find(|(_, node)| node.needs.iter().chain(&node.needs_any).all(is_settled)) {
            Some((index, node)) => self.enter(Role::Node, index, node.first, None),
            None if open.running.is_empty() => self.join(step, open),
            None => Err(Stall::Idle),
        }
    }

    /// If this branch is a graph's node.
    pub(super) fn node(&self) -> Option<&'a Node> {
        let place = self.branch.place.filter(|place| place.role == Role::Node)?;
        let StepKind::Graph(nodes) = &self.enclosing_step()?.kind else { return None };
        nodes.get(place.index as usize)
    }

    /// Whether this branch is a node that is skipped because those it needs were.
    pub(super) fn lacks_its_needs(&self) -> bool {
        let Some(node) = self.node().filter(|node| node.first == self.branch.at.0 && node.first != Link::End) else {
            return false;
        };
        let graph = self.execution.lineage(self.id).nth(1).and_then(|(_, parent)| parent.open());
        let Some(Kind::Graph { nodes: states }) = graph.map(|open| &open.kind) else { return false };
        let was_skipped = |index: &u32| states.get(index) == Some(&NodeState::Skipped);
        node.needs.iter().any(was_skipped) || !node.needs_any.is_empty() && node.needs_any.iter().all(was_skipped)
    }
}

/// The writers of each var must be one line of descent.
fn check_writers(nodes: &[Node], states: &States) -> Result<(), Cause> {
    let mut writers: BTreeMap<&Name, u32> = BTreeMap::new();
    for (index, state) in states {
        let NodeState::Done(locals) = state else { continue };
        let node = &nodes[*index as usize];
        for name in locals.vars.keys() {
            if let Some(earlier) = writers.insert(name, *index)
                && node.ancestors.binary_search_by(|ancestor| earlier.cmp(ancestor)).is_err()
            {
                return Err(conflict("nodes", &nodes[earlier as usize].name, &node.name, name));
            }
        }
    }
    Ok(())
}
