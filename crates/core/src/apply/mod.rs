//! Folds transitions into an execution. Nothing here looks at the rule or evaluates an expression.

mod fork;

use crate::execution::{Agenda, Branch, Counts, Held, ROOT, Status};
use crate::history::{Entry, History};
use crate::{
    Attempted, BranchId, Ended, Execution, ExecutionId, Failure, JoinState, NextStep, Paused, Started, State,
    StepFailed, StepStatus, Transition,
};
use std::collections::BTreeMap;
use std::sync::OnceLock;
use stepmill_rule::{Name, Value};

impl Execution {
    pub fn new(id: ExecutionId, started: Started, stamp: i64) -> Self {
        let mut counts = Counts { branches: 1, ..Counts::default() };
        let mut root = Branch::new(None, started.first);
        for variable in started.vars {
            counts.keep(&mut root.locals.vars, variable.name, variable.value);
        }
        Self {
            id,
            key: started.rule,
            version: started.version,
            object: started.object,
            origin: started.origin,
            payload: counts.hold(started.payload.into()),
            state: State::Processing,
            started_us: stamp,
            stamp,
            history: History::default(),
            output: Value::Null,
            failure: started.failure,
            killed: started.killed,
            branches: BTreeMap::from([(ROOT, root)]),
            counts,
            event: started.event.map(OnceLock::from).unwrap_or_default(),
            agenda: Agenda { ready: [ROOT].into(), ..Agenda::default() },
            closed_joins: Vec::new(),
        }
    }

    pub fn apply(&mut self, transition: Transition, stamp: i64) {
        self.stamp = stamp;
        match transition {
            Transition::Started(started) => *self = Self::new(self.id, *started, stamp),
            Transition::NextStep(step) => self.end_step(step),
            Transition::Forked(forked) => self.fork(forked),
            Transition::BranchJoin(arrival) => self.arrive(arrival),
            Transition::Attempted(attempted) => self.attempt(attempted),
            Transition::Paused(paused) => self.pause(paused),
            Transition::StepFailed(failed) => self.fail_step(failed),
            Transition::Ended(ended) => self.end(ended),
        }
        self.note_size();
    }

    fn end_step(&mut self, step: NextStep) {
        let NextStep { branch, id, status, writes, output, next, .. } = step;
        let shown = match &output {
            Value::Null if !writes.is_empty() => {
                Value::map(writes.iter().map(|write| (write.name.clone(), write.value.clone())))
            }
            output => output.clone(),
        };
        self.note(branch, status, shown, None);
        if let Status::Forked(fork) = self.set_status(branch, Status::Ready) {
            self.fire_join(branch, *fork);
        }
        let owner = self.var_owner(branch);
        for write in writes {
            let vars = &mut self.branches.get_mut(&owner).expect("an ancestor exists").locals.vars;
            self.counts.keep(vars, write.name, write.value);
        }
        let ended = self.branches.get_mut(&branch).expect("its status was just set");
        if let Some(id) = id {
            self.counts.keep(&mut ended.locals.outputs, id, output);
        }
        ended.at = next;
        self.counts.steps += 1;
    }

    fn attempt(&mut self, Attempted { branch, attempt, input }: Attempted) {
        if matches!(self.branches[&branch].status, Status::Calling { .. }) {
            self.note(branch, StepStatus::Interrupted, Value::Null, None);
        }
        self.counts.input_bytes += input.size();
        let input = self.counts.hold(input);
        self.set_status(branch, Status::Calling { attempt, since_us: self.stamp, input });
    }

    fn pause(&mut self, Paused { branch, until_us, failure }: Paused) {
        let status = match self.branches[&branch].status {
            Status::Calling { attempt, .. } => {
                self.note(branch, StepStatus::Failed, Value::Null, failure);
                Status::BackingOff { attempts: attempt, until_us }
            }
            _ => Status::Sleeping { until_us },
        };
        self.set_status(branch, status);
    }

    fn fail_step(&mut self, StepFailed { branch, failure }: StepFailed) {
        self.note(branch, StepStatus::Failed, Value::Null, Some(failure.clone()));
        if let Status::Forked(fork) = self.set_status(branch, Status::Failed) {
            self.fire_join(branch, *fork);
        }
        self.failure.get_or_insert(failure);
    }

    fn end(&mut self, Ended { state, output, failure }: Ended) {
        self.failure = self.failure.take().or(failure);
        self.cancel_branches();
        if state == State::Completed {
            self.branches.clear();
            self.counts.state_bytes = 0;
        }
        (self.state, self.output) = (state, output);
        (self.agenda, self.event) = Default::default();
    }

    /// A fork fails with the branch that failed inside it. All else that runs is cancelled.
    fn cancel_branches(&mut self) {
        let failed = self.branches.iter().find(|(_, branch)| branch.status == Status::Failed);
        let failing: Vec<BranchId> =
            failed.into_iter().flat_map(|(id, _)| self.lineage(*id)).map(|(id, _)| id).collect();
        for id in self.busy_branches().collect::<Vec<_>>() {
            if failing.contains(&id) {
                let failure = self.failure.clone().map(|failure| Failure { response: Value::Null, ..failure });
                self.note(id, StepStatus::Failed, Value::Null, failure);
            } else {
                self.note(id, StepStatus::Cancelled, Value::Null, None);
            }
            if let Some(fork) = self.branches[&id].fork() {
                self.closed_joins.push(crate::Join { state: JoinState::Cancelled, ..fork.join.clone() });
            }
        }
    }

    /// Keeps the agenda and the counts in step with the branch. Gives the status that it had.
    fn set_status(&mut self, id: BranchId, status: Status) -> Status {
        let branch = self.branches.get_mut(&id).expect("a transition names a branch that exists");
        let (was_ready, is_ready) = (branch.status == Status::Ready, status == Status::Ready);
        if was_ready && is_ready && self.agenda.blocked.is_empty() {
            return status;
        }
        self.agenda.remove(id, branch.wakes_at_us());
        if was_ready {
            branch.since_us = self.stamp;
        }
        let old = std::mem::replace(&mut branch.status, status);
        if let Status::Calling { input, .. } = &old {
            self.counts.input_bytes -= input.size();
        }
        match branch.wakes_at_us() {
            Some(until_us) => _ = self.agenda.sleeping.insert((until_us, id)),
            None if is_ready => _ = self.agenda.ready.insert(id),
            None => {}
        }
        old
    }

    fn note(&mut self, branch: BranchId, status: StepStatus, output: Value, failure: Option<Failure>) {
        if let Some(entry) = self.entry(branch, status, self.stamp) {
            self.history.push(&Entry { output, failure, ..entry });
        }
    }
}

impl Counts {
    fn keep<K: Ord>(&mut self, place: &mut BTreeMap<K, Held>, key: K, value: Value) {
        self.state_bytes += value.size();
        let held = self.hold(value);
        self.put(place, key, held);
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
}
