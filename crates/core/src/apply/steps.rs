//! A step ends, makes a call, or waits.

use super::Effect;
use crate::decide::{SIGNAL_KEY_BYTES, SIGNAL_OVERHEAD_BYTES};
use crate::execution::{Kind, Locals, PendingUndo, Status};
use crate::ids::digest;
use crate::{
    Attempted, BranchId, Dispatch, Execution, ExecutionId, NextStep, Pause, Paused, SideEffect, Signal, StepStatus,
    Undo,
};
use stepmill_rule::Value;

impl Execution {
    pub(super) fn end_step(&mut self, step: NextStep) {
        let NextStep { branch, id, status, writes, output, next, side_effect, undo, .. } = step;
        if !self.branches[&branch].is_supervising() {
            self.note(branch, status, |entry| {
                entry.output = match &output {
                    Value::Null if !writes.is_empty() => {
                        Value::map(writes.iter().map(|write| (write.name.clone(), write.value.clone())))
                    }
                    output => output.clone(),
                };
                match &side_effect {
                    SideEffect::Dispatch(dispatch) => entry.input = dispatch.event.clone(),
                    SideEffect::Emission(emission) => entry.input = emission.event.clone(),
                    _ => {}
                }
            });
        }
        self.have_side_effect(side_effect);
        let was_calling = matches!(self.branches[&branch].status, Status::Calling { .. } | Status::BackingOff { .. });
        self.arm_undo(branch, undo, was_calling);
        let (var_owner, output_owner) = self.owners(branch);
        let merged = match self.set_status(branch, Status::Ready) {
            Status::Open(open) => self.close(*open),
            _ => Locals::default(),
        };
        let vars = &mut self.branches.get_mut(&var_owner).expect("an ancestor exists").locals.vars;
        self.counts.put_all(vars, merged.vars);
        self.counts.keep_all(vars, writes);
        let outputs = &mut self.branches.get_mut(&output_owner).expect("an ancestor exists").locals.outputs;
        self.counts.put_all(outputs, merged.outputs);
        if let Some(id) = id {
            self.counts.keep(outputs, id, output);
        }
        let ended = self.branches.get_mut(&branch).expect("its status was just set");
        (ended.at, ended.generation, ended.in_doubt) = (next, 0, false);
        self.undos.extend(ended.undo.take().map(|undo| *undo));
        self.counts.steps += 1;
    }

    fn have_side_effect(&mut self, side_effect: SideEffect) {
        match side_effect {
            SideEffect::Nothing | SideEffect::CellWrite(_) => {}
            SideEffect::Emission(emission) => {
                self.counts.dispatches += 1;
                self.effects.push(Effect::Emit(emission));
            }
            SideEffect::Dispatch(dispatch) => self.dispatch(dispatch, None),
            SideEffect::SignalTaken { name, place } => {
                let queue = self.signals.get_mut(&name).expect("a signal is taken from its queue");
                self.counts.state_bytes -=
                    queue.remove(place as usize).map_or(0, |data| data.size()) + SIGNAL_OVERHEAD_BYTES;
                if queue.is_empty() {
                    self.signals.remove(&name);
                }
            }
        }
    }

    fn dispatch(&mut self, dispatch: Box<Dispatch>, waiter: Option<BranchId>) {
        self.counts.dispatches += 1;
        self.effects.push(Effect::Dispatch(dispatch, waiter));
    }

    /// Replaces the undo that the branch holds for its step.
    pub(super) fn arm_undo(&mut self, branch: BranchId, undo: Option<Box<Undo>>, is_of_call: bool) {
        let pending = undo.map(|undo| {
            let mut locals = Locals::default();
            self.counts.keep_all(&mut locals.vars, undo.vars);
            self.counts.keep_all(&mut locals.outputs, undo.outputs);
            self.counts.keep_all(&mut locals.bindings, undo.bindings);
            Box::new(PendingUndo { first: undo.first, pass: self.pass_of(branch), is_of_call, locals })
        });
        let replaced = std::mem::replace(&mut self.branch_mut(branch).undo, pending);
        self.counts.state_bytes -= replaced.map_or(0, |undo| undo.locals.size());
    }

    pub(super) fn attempt(&mut self, Attempted { branch, attempt, input, undo }: Attempted) {
        if matches!(self.branches[&branch].status, Status::Calling { .. }) {
            self.note(branch, StepStatus::Interrupted, |_| {});
            self.branch_mut(branch).in_doubt = true;
        }
        self.arm_undo(branch, undo, true);
        let input = self.counts.hold(input);
        self.set_status(
            branch,
            Status::Calling { attempt, since_us: self.stamp, input, is_parked: false, until_us: None },
        );
        self.effects.push(Effect::Call(branch));
    }

    pub(super) fn pause(&mut self, Paused { branch, until_us, pause }: Paused) {
        let wake_us = until_us.unwrap_or(self.stamp);
        let status = match (pause, &self.branches[&branch].status) {
            (Pause::Sleep, _) => Status::Sleeping { until_us: wake_us },
            (Pause::ForSignal { name }, _) => Status::AwaitingSignal { name, until_us },
            (Pause::ForChild { start, undo }, _) => {
                let (child, input) =
                    (ExecutionId::for_event(&start.rule, &start.event_id), self.counts.hold(start.event.clone()));
                self.arm_undo(branch, undo, false);
                self.dispatch(start, Some(branch));
                Status::AwaitingChild { child, input }
            }
            (Pause::ForCallback, Status::Calling { attempt, since_us, input, .. }) => Status::Calling {
                attempt: *attempt,
                since_us: *since_us,
                input: input.clone(),
                is_parked: true,
                until_us,
            },
            (Pause::Backoff { failure: Some(failure), in_doubt }, Status::Calling { attempt, .. }) => {
                let status = Status::BackingOff { attempts: *attempt, until_us: wake_us };
                self.note_failure(branch, *failure);
                self.branch_mut(branch).in_doubt |= in_doubt;
                status
            }
            (Pause::Backoff { .. }, Status::Open(_)) => return self.back_off(branch, until_us),
            (pause, status) => unreachable!("{pause:?} while {status:?}"),
        };
        self.set_status(branch, status);
    }

    fn back_off(&mut self, branch: BranchId, wake_us: Option<i64>) {
        self.drop_halted(branch);
        let open = self.open_mut(branch);
        open.leaving = None;
        if let Kind::Supervised { until_us, is_backing_off, .. } = &mut open.kind {
            (*until_us, *is_backing_off) = (wake_us, true);
        }
        self.reschedule(branch);
    }

    pub(super) fn queue_signal(&mut self, Signal { name, data, key }: Signal) {
        if let Some(key) = key {
            if !self.signal_keys.insert(digest(&key)) {
                return;
            }
            self.counts.state_bytes += SIGNAL_KEY_BYTES;
        }
        self.counts.state_bytes += data.size() + SIGNAL_OVERHEAD_BYTES;
        let awaits =
            |status: &Status| matches!(status, Status::AwaitingSignal { name: awaited, .. } if *awaited == name);
        self.agenda.ready.extend(self.branches.iter().filter(|(_, branch)| awaits(&branch.status)).map(|(id, _)| *id));
        self.signals.entry(name).or_default().push_back(self.counts.hold(data));
    }
}
