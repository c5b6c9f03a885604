//! The interpreter's concurrent steps. Each is rehearsed on a copy of the run, to learn when a branch will end the
//! others, and then played with that cancellation known.

use super::interpreter::{Exit, Flow, Run, Thread};
use super::tree::{Hour, NEVER, Node, Step};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A branch that has ended.
struct Played {
    flow: Flow,
    thread: Thread,
}

impl Thread {
    fn fork(&self, branch: usize) -> Thread {
        let path = [&self.path[..], &[branch]].concat();
        Thread { written_vars: BTreeSet::new(), written_steps: BTreeSet::new(), path, ..self.clone() }
    }

    /// Reads what the branch wrote, as if from an enclosing scope.
    fn see(&mut self, branch: &Thread) {
        self.vars.extend(branch.written_vars.iter().map(|name| (name.clone(), branch.vars[name])));
        self.steps.extend(branch.written_steps.iter().map(|name| (name.clone(), branch.steps[name].clone())));
    }

    fn merge(&mut self, branch: &Thread) {
        self.see(branch);
        self.written_vars.extend(branch.written_vars.iter().cloned());
        self.written_steps.extend(branch.written_steps.iter().cloned());
    }

    fn clashes_with(&self, other: &Thread) -> bool {
        !self.written_vars.is_disjoint(&other.written_vars)
    }
}

fn is_abrupt(flow: &Flow) -> bool {
    flow.is_err_and(|exit| exit != Exit::Cancelled)
}

impl<'a> Run<'a> {
    /// Runs the branches, `concurrency` at a time, until one ends in a way that `ends_all`. Gives those that began,
    /// or just that one.
    fn fork(
        &mut self,
        branches: Vec<(&'a [Step], Thread)>,
        concurrency: usize,
        ends_all: fn(&Flow) -> bool,
        thread: &mut Thread,
    ) -> Result<Vec<(usize, Played)>, Exit> {
        let (mut rehearsal, mut free_at, mut starts) = (self.clone(), vec![thread.now; concurrency], Vec::new());
        let mut first = (NEVER, usize::MAX);
        for (index, (steps, branch)) in branches.iter().enumerate() {
            free_at.sort_unstable();
            starts.push(free_at[0]);
            let mut branch = Thread { now: free_at[0], ..branch.clone() };
            let flow = rehearsal.list(steps, &mut branch);
            if ends_all(&flow) {
                first = first.min((branch.now, index));
            }
            free_at[0] = if flow.is_ok() { branch.now } else { NEVER };
        }
        let (cancel, mut played) = (first.0.min(thread.cancel), Vec::new());
        for (index, (steps, branch)) in
            branches.into_iter().enumerate().filter(|(index, _)| starts[*index] <= cancel && starts[*index] != NEVER)
        {
            let mut branch =
                Thread { now: starts[index], cancel: if index == first.1 { thread.cancel } else { cancel }, ..branch };
            let flow = self.list(steps, &mut branch);
            thread.now = thread.now.max(branch.now);
            played.push((index, Played { flow, thread: branch }));
        }
        played.retain(|(index, _)| first.0 == NEVER || *index == first.1);
        played.iter().try_for_each(|(_, branch)| branch.flow.map(drop))?;
        // Nothing is merged if a loser's `finally` has outlasted the thread.
        self.unless_cancelled(Ok(played), thread)
    }

    fn branches(
        &mut self,
        branches: &'a [Vec<Step>],
        ends_all: fn(&Flow) -> bool,
        thread: &mut Thread,
    ) -> Result<Vec<(usize, Played)>, Exit> {
        let threads = branches.iter().enumerate().map(|(index, steps)| (&steps[..], thread.fork(index))).collect();
        self.fork(threads, branches.len(), ends_all, thread)
    }

    pub fn parallel(&mut self, branches: &'a [Vec<Step>], thread: &mut Thread) -> Result<Value, Exit> {
        let played = self.branches(branches, is_abrupt, thread)?;
        if played
            .iter()
            .any(|(index, one)| played[..*index].iter().any(|(_, other)| one.thread.clashes_with(&other.thread)))
        {
            return Err(Exit::Failure("conflict"));
        }
        played.iter().for_each(|(_, branch)| thread.merge(&branch.thread));
        Ok(Value::Null)
    }

    pub fn race(&mut self, branches: &'a [Vec<Step>], thread: &mut Thread) -> Result<Value, Exit> {
        let played = self.branches(branches, |flow| *flow == Ok(true) || is_abrupt(flow), thread)?;
        let winner = played.iter().find(|(_, branch)| branch.flow == Ok(true)).map(|(index, winner)| {
            thread.merge(&winner.thread);
            format!("b{index}")
        });
        Ok(json!({ "winner": winner }))
    }

    pub fn each_at_once(
        &mut self,
        items: std::ops::Range<i64>,
        concurrency: usize,
        steps: &'a [Step],
        thread: &mut Thread,
    ) -> Result<Value, Exit> {
        let passes =
            items.enumerate().map(|(index, item)| (steps, Thread { index: index as i64, item, ..thread.fork(index) }));
        let played = self.fork(passes.collect(), concurrency, is_abrupt, thread)?;
        Ok(played.iter().map(|(_, pass)| json!((pass.flow == Ok(true)).then(|| pass.thread.digest()))).collect())
    }

    pub fn graph(&mut self, nodes: &'a [Node], thread: &mut Thread) -> Result<Value, Exit> {
        let is_cancelling = |exit: &Exit| matches!(exit, Exit::Break | Exit::Stop);
        // The first exit keeps further nodes from starting, and then the first `break` or `stop` cancels the rest.
        let halt =
            exits(nodes, &self.clone().nodes(nodes, None, None, thread)).first().map(|(hour, node, _)| (*hour, *node));
        let rehearsed = exits(nodes, &self.clone().nodes(nodes, halt, None, thread));
        let cancel = rehearsed.iter().find(|(.., exit)| is_cancelling(exit)).map(|(hour, node, _)| (*hour, *node));
        let played = self.nodes(nodes, halt, cancel, thread);
        let exits = exits(nodes, &played);
        self.is_tied |= exits.windows(2).any(|pair| pair[0].0 == pair[1].0);
        thread.now = played.iter().flatten().map(|node| node.thread.now).fold(thread.now, Hour::max);
        if cancel.is_none() && played.iter().flatten().any(|node| node.flow == Err(Exit::Cancelled)) {
            return Err(Exit::Cancelled);
        }
        if let Some(exit) = exits.into_iter().map(|(.., exit)| exit).reduce(Exit::then) {
            return Err(exit);
        }
        played.iter().flatten().for_each(|node| thread.merge(&node.thread));
        Ok(Value::Null)
    }

    /// `None` for a node that never started, and `Ok(false)` for one that counts as skipped.
    fn nodes(
        &mut self,
        nodes: &'a [Node],
        halt: Option<(Hour, usize)>,
        cancel: Option<(Hour, usize)>,
        thread: &Thread,
    ) -> Vec<Option<Played>> {
        let mut played: Vec<Option<Played>> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let needs: Option<Vec<&Played>> =
                node.needs.iter().map(|need| played[*need].as_ref().filter(|need| need.flow.is_ok())).collect();
            let start = needs.iter().flatten().map(|need| need.thread.now).fold(thread.now, Hour::max);
            self.is_tied |= needs.is_some()
                && halt
                    .is_some_and(|(hour, by)| hour == start && by != index && !ancestors(nodes, by).contains(&index));
            let Some(needs) = needs.filter(|_| halt.is_none_or(|(hour, _)| start <= hour)) else {
                played.push(None);
                continue;
            };
            let cancel = cancel.filter(|(_, by)| *by != index).map_or(thread.cancel, |(hour, _)| hour);
            let mut branch = Thread { now: start, cancel, ..thread.fork(index) };
            ancestors(nodes, index)
                .iter()
                .flat_map(|ancestor| &played[*ancestor])
                .for_each(|ancestor| branch.see(&ancestor.thread));
            let ran = needs.iter().filter(|need| need.flow == Ok(true)).count();
            let has_needs = ran == needs.len() || node.needs_any && ran > 0;
            let flow = self.until(start, &mut branch).and_then(|()| {
                let runs = has_needs && node.step.guard.is_none_or(|guard| branch.holds(guard));
                if runs { self.step(&node.step, &mut branch) } else { Ok(false) }
            });
            if flow == Ok(false) {
                branch.written_steps.clear();
            }
            played.push(Some(Played { flow, thread: branch }));
        }
        played
    }
}

fn ancestors(nodes: &[Node], index: usize) -> BTreeSet<usize> {
    nodes[index].needs.iter().flat_map(|need| ancestors(nodes, *need).into_iter().chain([*need])).collect()
}

/// When which node left abruptly, or arrived as the second writer of a var. Earliest first.
fn exits(nodes: &[Node], played: &[Option<Played>]) -> Vec<(Hour, usize, Exit)> {
    let ended: Vec<_> = played.iter().enumerate().filter_map(|(index, node)| Some((index, node.as_ref()?))).collect();
    let mut exits = Vec::new();
    for (index, node) in &ended {
        let is_rival = |(other, rival): &(usize, &Played)| {
            let is_earlier = (rival.thread.now, other) < (node.thread.now, index);
            is_earlier
                && rival.flow.is_ok()
                && rival.thread.clashes_with(&node.thread)
                && !ancestors(nodes, *index).contains(other)
        };
        match node.flow {
            Ok(_) if ended.iter().any(is_rival) => exits.push((node.thread.now, *index, Exit::Failure("conflict"))),
            Ok(_) | Err(Exit::Cancelled) => {}
            Err(exit) => exits.push((node.thread.now, *index, exit)),
        }
    }
    exits.sort_by_key(|(hour, ..)| *hour);
    exits
}
