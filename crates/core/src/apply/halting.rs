//! Failures, cancellation, undo, the end, and the way back from it.
//!
//! A branch that ends abruptly halts where it stands, and tells the step around it. That step cancels its other
//! branches and, when none is running, is decided again: it catches, retries, runs its `finally`, or halts in turn.
//! Halted branches stay in the tree until a step deals with them, so a resume only has to set them going again.

use super::Effect;
use crate::execution::{Kind, Place, ROOT, Status};
use crate::{BranchId, Ended, ErrorKind, Execution, Exit, Exited, Gate, Interrupted, Rearmed, Role, State, StepStatus};
use std::collections::BTreeSet;

impl Execution {
    pub(super) fn exit(&mut self, Exited { branch: id, exit, in_doubt }: Exited) {
        let branch = self.branch_mut(id);
        branch.in_doubt |= in_doubt;
        let (is_relayed, is_cancelled) = (exit == Exit::Relayed, branch.is_cancelled);
        let is_shown = !(branch.is_halted || is_relayed && branch.is_supervising());
        let inner = branch.open_mut().and_then(|open| open.leaving.take());
        let exit = if is_relayed { inner.filter(|_| !is_cancelled) } else { Some(exit) };
        match &exit {
            _ if !is_shown => {}
            Some(Exit::Failure(failure)) if is_relayed => self.note_failure(id, failure.without_response()),
            Some(Exit::Failure(failure)) => {
                let next_resume = self.counts.resumes + 1;
                let branch = self.branch_mut(id);
                let was_answered = matches!(failure.kind, ErrorKind::Http | ErrorKind::Worker) && !branch.in_doubt;
                if was_answered {
                    branch.generation = next_resume;
                }
                self.note_failure(id, (**failure).clone());
            }
            Some(Exit::Stop { reason }) if !is_relayed => {
                self.note(id, StepStatus::Completed, |entry| entry.output = reason.as_str().into());
            }
            Some(Exit::Break) if !is_relayed => {
                self.note(id, StepStatus::Completed, |entry| entry.output = true.into())
            }
            Some(_) => self.note(id, StepStatus::Completed, |_| {}),
            None => self.note(id, StepStatus::Cancelled, |_| {}),
        }
        self.halt(id, exit);
    }

    /// With no exit if it was cancelled.
    pub(super) fn halt(&mut self, id: BranchId, exit: Option<Exit>) {
        self.stand_still(id);
        match (self.branches[&id].place, exit) {
            (None, Some(Exit::Failure(failure))) => self.failure = Some(*failure),
            (None, Some(Exit::Stop { reason })) => self.reason = Some(reason),
            (None, _) => {}
            (Some(Place { role: Role::Undo, .. }), exit) => {
                if let Some(Exit::Failure(failure)) = exit {
                    self.reason = Some(format!("an undo failed at {}: {}", failure.step, failure.message));
                }
                self.drop_branch(id);
                self.end_undo();
            }
            (Some(Place { parent, .. }), exit) => {
                let open = self.open_mut(parent);
                open.running.remove(&id);
                open.halted.push(id);
                match exit {
                    Some(exit) => self.notice(parent, exit),
                    None => self.reschedule(parent),
                }
            }
        }
    }

    fn stand_still(&mut self, id: BranchId) {
        let branch = self.branches.get_mut(&id).expect("a branch halts where it stands");
        branch.is_halted = true;
        if branch.in_doubt {
            self.undos.extend(branch.undo.take().map(|undo| *undo));
        }
        self.arm_undo(id, None, false);
        if self.branches[&id].open().is_none() {
            self.set_status(id, Status::Ready);
        }
        self.reschedule(id);
    }

    pub(super) fn interrupt(&mut self, Interrupted { branch, failure }: Interrupted) {
        if self.branches[&branch].is_supervising() {
            self.note_failure(branch, (*failure).clone());
        }
        self.notice(branch, Exit::Failure(failure));
    }

    /// The first exit wins, but a `break` never hides a `stop`, and neither hides a failure.
    fn notice(&mut self, id: BranchId, exit: Exit) {
        let open = self.open_mut(id);
        let is_failure = matches!(exit, Exit::Failure(_));
        let rank = |exit: &Exit| (matches!(exit, Exit::Failure(_)), matches!(exit, Exit::Stop { .. }));
        if open.leaving.as_ref().is_none_or(|first| rank(first) < rank(&exit)) {
            open.leaving = Some(exit);
        }
        match open.kind {
            Kind::Graph { .. } if is_failure => self.reschedule(id),
            _ => self.cancel_running(id),
        }
    }

    /// A `finally` is never cancelled.
    pub(super) fn cancel_running(&mut self, id: BranchId) {
        let open = self.open_mut(id);
        if let Kind::Supervised { until_us, .. } = &mut open.kind {
            *until_us = None;
        }
        for child in open.running.clone() {
            if self.branches[&child].role() != Some(Role::Finally) {
                self.cancel(child);
            }
        }
        self.reschedule(id);
    }

    pub(super) fn cancel(&mut self, id: BranchId) {
        self.is_unarmed = false;
        let branch = self.branch_mut(id);
        if std::mem::replace(&mut branch.is_cancelled, true) {
            return;
        }
        if branch.open().is_some() {
            return self.cancel_running(id);
        }
        // It halts when its child has cleaned up and ended.
        if let Status::AwaitingChild { child, .. } = branch.status {
            return self.effects.push(Effect::KillChild { child, force: false });
        }
        self.cut_short(id);
        self.halt(id, None);
    }

    /// The branch's step will not end by itself.
    fn cut_short(&mut self, id: BranchId) {
        if self.branches[&id].is_running_a_step() {
            self.note(id, StepStatus::Cancelled, |_| {});
        }
        let branch = self.branches.get_mut(&id).expect("it has just been read");
        branch.in_doubt |= matches!(branch.status, Status::Calling { .. } | Status::AwaitingChild { .. });
        if let Status::AwaitingChild { child, .. } = branch.status {
            self.effects.push(Effect::KillChild { child, force: true });
        }
    }

    pub(super) fn begin_undo(&mut self) {
        if self.counts.undone == 0 {
            self.drop_repeated_undos();
        }
        let undo = self.undos.pop().expect("there is an undo to run");
        self.undoing = Some(undo.pass);
        self.counts.undone += 1;
        let id = self.start_branch(Place { parent: ROOT, role: Role::Undo, index: 0 }, undo.first);
        self.branch_mut(id).locals = undo.locals;
        self.reschedule(ROOT);
    }

    /// A call that a retry or a resume repeated under one idempotency key took effect once, so it is undone once.
    fn drop_repeated_undos(&mut self) {
        let mut newer = BTreeSet::new();
        for undo in std::mem::take(&mut self.undos).into_iter().rev() {
            if undo.is_of_call && !newer.insert((i32::from(undo.first), undo.pass.clone())) {
                self.counts.state_bytes -= undo.locals.size();
            } else {
                self.undos.push(undo);
            }
        }
        self.undos.reverse();
    }

    pub(super) fn end_undo(&mut self) {
        self.undoing = None;
        self.reschedule(ROOT);
    }

    pub(super) fn end(&mut self, Ended { state, output, failure, reason }: Ended) {
        let running = self.branches.iter().rev().filter(|(_, branch)| !branch.is_halted);
        for id in running.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.cut_short(id);
            self.stand_still(id);
            if let Some(open) = self.branch_mut(id).open_mut() {
                open.halted.extend(std::mem::take(&mut open.running));
            }
        }
        if matches!(state, State::Completed | State::Skipped) {
            self.drop_branch(ROOT);
            (self.signals, self.signal_keys, self.undos, self.counts.state_bytes) = Default::default();
        }
        self.failure = self.failure.take().or(failure.map(|failure| *failure)).filter(|_| state == State::Failed);
        self.reason = self.reason.take().or(reason);
        (self.state, self.output, self.ended_us) = (state, output, Some(self.stamp));
        (self.agenda, self.event) = Default::default();
    }

    pub(super) fn resume(&mut self) {
        if let Some(gates) = self.gates.as_mut().filter(|gates| gates.passage.gate == Gate::Through) {
            gates.passage.gate = gates.keys.first_from(Gate::Concurrency).gate;
        }
        (self.state, self.failure, self.reason, self.ended_us) = (self.live_state(), None, None, None);
        self.counts.resumes += 1;
        self.revive(ROOT);
        self.is_unarmed = true;
        self.take_over();
    }

    pub(super) fn rearm(&mut self, Rearmed { deadlines }: Rearmed) {
        self.is_unarmed = false;
        for deadline in deadlines {
            if let Kind::Supervised { until_us, .. } = &mut self.open_mut(deadline.branch).kind {
                *until_us = Some(deadline.until_us);
            }
            self.reschedule(deadline.branch);
        }
    }

    fn revive(&mut self, id: BranchId) {
        let branch = self.branch_mut(id);
        (branch.is_halted, branch.is_cancelled) = (false, false);
        let Some(open) = branch.open_mut() else { return };
        open.leaving = None;
        if matches!(open.kind, Kind::Race { winner: Some(_) }) {
            return;
        }
        let mut children = std::mem::take(&mut open.halted);
        // The steps before a `finally` go on first, and it runs anew when they are through.
        if matches!(open.kind, Kind::Try { .. }) && children.len() > 1 {
            children.split_off(1).into_iter().for_each(|finally| self.drop_branch(finally));
        }
        let role = children.first().and_then(|child| self.branches[child].role());
        let open = self.open_mut(id);
        open.running.extend(&children);
        match (&mut open.kind, role) {
            (Kind::Try { stage, .. }, Some(role)) => *stage = role,
            (Kind::Supervised { attempt, until_us, is_backing_off, .. }, _) => {
                // A pause that was cut short is over at once.
                (*attempt, *until_us) = (u32::from(!*is_backing_off), is_backing_off.then_some(0));
            }
            _ => {}
        }
        children.into_iter().for_each(|child| self.revive(child));
    }
}
