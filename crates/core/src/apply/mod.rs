//! Folds transitions into an execution. Nothing here looks at the rule or evaluates an expression.

mod branching;
mod halting;
mod steps;

use crate::execution::{Agenda, Branch, Counts, Gates, Held, Locals, ROOT, Status};
use crate::history::{Entry, History};
use crate::{
    BranchId, Dispatch, Emission, Execution, ExecutionId, Exit, Failure, Gate, Gated, Nudge, Started, State,
    StepStatus, Transition, Variable,
};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use stepmill_rule::{Name, Value};

/// What the caller has to do about a transition. All but `Abandon` must wait until the transition is durable.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Get it from [`Execution::pending_call`].
    Call(BranchId),
    /// The branch no longer wants the answer to its call.
    Abandon(BranchId),
    /// With the branch that waits for the child, if one does.
    Dispatch(Box<Dispatch>, Option<BranchId>),
    KillChild {
        child: ExecutionId,
        force: bool,
    },
    Emit(Box<Emission>),
    /// For another execution of the rule.
    Order(ExecutionId, Nudge),
}

impl Execution {
    pub fn new(id: ExecutionId, started: Started, stamp: i64) -> Self {
        let mut counts = Counts { branches: 1, ..Counts::default() };
        let mut root = Branch::new(None, started.first);
        counts.keep_all(&mut root.locals.vars, started.vars);
        let mut execution = Self {
            id,
            key: started.rule,
            version: started.version,
            object: started.object,
            origin: started.origin,
            parent: started.parent,
            depth: started.depth,
            payload: counts.hold(started.payload.into()),
            state: State::Processing,
            started_us: stamp,
            ended_us: None,
            stamp,
            history: History::default(),
            output: Value::Null,
            failure: None,
            reason: None,
            branches: BTreeMap::from([(ROOT, root)]),
            signals: BTreeMap::new(),
            signal_keys: BTreeSet::new(),
            undos: Vec::new(),
            undoing: None,
            gates: started.flow.map(|keys| Box::new(Gates { passage: keys.first_from(Gate::Debounce), keys })),
            failed_to_start: started.failure.is_some(),
            is_unarmed: false,
            counts,
            event: started.event.map(OnceLock::from).unwrap_or_default(),
            agenda: Agenda { ready: [ROOT].into(), ..Agenda::default() },
            closed_joins: Vec::new(),
            spill: None,
            effects: Vec::new(),
        };
        execution.state = execution.live_state();
        for signal in started.signals {
            execution.queue_signal(signal);
        }
        match started.failure {
            Some(failure) => execution.halt(ROOT, Some(Exit::Failure(Box::new(failure)))),
            None if started.killed => execution.cancel(ROOT),
            None => {}
        }
        execution
    }

    pub fn apply(&mut self, transition: Transition, stamp: i64) -> Vec<Effect> {
        self.stamp = stamp;
        match transition {
            Transition::Started(started) => *self = Self::new(self.id, *started, stamp),
            Transition::NextStep(step) => self.end_step(step),
            Transition::Forked(forked) => self.fork(forked),
            Transition::BranchJoin(arrival) => self.arrive(arrival),
            Transition::Entered(entered) => self.enter(entered),
            Transition::Attempted(attempted) => self.attempt(attempted),
            Transition::Paused(paused) => self.pause(paused),
            Transition::Interrupted(interrupted) => self.interrupt(interrupted),
            Transition::Exited(exited) => self.exit(exited),
            Transition::Signalled(signalled) => self.queue_signal(signalled.signal),
            Transition::Killed => self.cancel(ROOT),
            Transition::Undoing => self.begin_undo(),
            Transition::Resumed => self.resume(),
            Transition::Rearmed(rearmed) => self.rearm(rearmed),
            Transition::Gated(gated) => self.pass_gate(gated),
            Transition::Ended(ended) => self.end(ended),
        }
        self.note_size();
        if cfg!(debug_assertions) {
            self.check_counts();
        }
        std::mem::take(&mut self.effects)
    }

    fn pass_gate(&mut self, Gated { passage, nudges, .. }: Gated) {
        self.gates.as_mut().expect("only flow control has gates").passage = passage;
        self.effects.extend(nudges.into_iter().map(|nudged| Effect::Order(nudged.execution, nudged.nudge)));
        if !self.state.has_ended() {
            self.state = self.live_state();
        }
    }

    /// Keeps the counts in step with the branch. Gives the status that it had.
    fn set_status(&mut self, id: BranchId, status: Status) -> Status {
        let input_bytes = |status: &Status| match status {
            Status::Calling { input, .. } | Status::AwaitingChild { input, .. } => input.size(),
            _ => 0,
        };
        self.counts.input_bytes += input_bytes(&status);
        let stamp = self.stamp;
        let branch = self.branch_mut(id);
        let old = std::mem::replace(&mut branch.status, status);
        match old {
            Status::Ready => branch.since_us = stamp,
            Status::Calling { is_parked: false, .. } => self.effects.push(Effect::Abandon(id)),
            _ => {}
        }
        self.counts.input_bytes -= input_bytes(&old);
        self.reschedule(id);
        old
    }

    fn note(&mut self, branch: BranchId, status: StepStatus, fill: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.entry(branch, status) {
            fill(&mut entry);
            self.history.push(&entry);
        }
    }

    fn note_failure(&mut self, branch: BranchId, failure: Failure) {
        self.counts.failure_bytes += failure.response.size() + failure.message.len();
        self.note(branch, StepStatus::Failed, |entry| entry.failure = Some(failure));
    }
}

impl Counts {
    fn keep<K: Ord>(&mut self, place: &mut BTreeMap<K, Held>, key: K, value: Value) {
        self.state_bytes += value.size();
        let held = self.hold(value);
        self.put(place, key, held);
    }

    fn keep_all(&mut self, place: &mut BTreeMap<Name, Held>, variables: Vec<Variable>) {
        for variable in variables {
            self.keep(place, variable.name, variable.value);
        }
    }

    /// For a value that is counted already.
    fn put<K: Ord>(&mut self, place: &mut BTreeMap<K, Held>, key: K, held: Held) {
        self.state_bytes -= place.insert(key, held).map_or(0, |replaced| replaced.size());
    }

    fn put_all(&mut self, place: &mut BTreeMap<Name, Held>, values: BTreeMap<Name, Held>) {
        for (name, held) in values {
            self.put(place, name, held);
        }
    }

    fn merge(&mut self, place: &mut Locals, locals: Locals) {
        self.put_all(&mut place.vars, locals.vars);
        self.put_all(&mut place.outputs, locals.outputs);
    }
}
