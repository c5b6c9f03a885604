//! What one execution sends to another: a child's start, its ending, and signals.

use super::{Stop, Work, World};
use crate::NO_VALID_RULE;
use stepmill_core::candidate::Candidate;
use stepmill_core::history::Entry;
use stepmill_core::{
    BranchId, ChildEnding, Dispatch, ErrorKind, ExecutionId, Failure, Origin, Parent, RuleKey, Signal, State,
    Transition,
};
use stepmill_rule::reading::{Complaint, suggest};
use stepmill_rule::{Name, Value};

/// The branch whose step may dispatch something in this transition.
pub fn branch_of(transition: &Transition) -> Option<BranchId> {
    match transition {
        Transition::NextStep(step) => Some(step.branch),
        Transition::BranchJoin(arrival) => Some(arrival.branch),
        Transition::Paused(paused) => Some(paused.branch),
        _ => None,
    }
}

impl World<'_> {
    pub(super) fn dispatch(
        &mut self,
        run: usize,
        sent: Dispatch,
        waiter: Option<BranchId>,
        entry: Entry,
    ) -> Result<(), Stop> {
        let target = ("rule", sent.rule.rule().into());
        if let Some((name, object)) = sent.signal.clone().zip(sent.object.clone()) {
            let (about, data) = (("object", object.as_str().into()), ("data", sent.event.clone()));
            self.note_call(run, entry, Value::map([target, about, ("name", name.as_str().into()), data]), None);
            return self.signal_object(sent.rule, object, Signal { name, data: sent.event, key: Some(sent.event_id) });
        }
        let (step, child) =
            (self.runs[run].step(entry.step).name(), ExecutionId::for_event(&sent.rule, &sent.event_id));
        let (state, output, failure) = match self.settings.iter().find_map(|set| set.mocks.children.get_key_value(step))
        {
            Some(mock) => {
                self.note_call(run, entry, Value::map([target, ("input", sent.event)]), None);
                match self.next_of(mock).clone() {
                    Ok(output) => (State::Completed, output, None),
                    Err(failure) => (State::Failed, Value::Null, Some(failure)),
                }
            }
            None => match self.start_child(run, step, sent, waiter) {
                Err(Stop::Refused(message)) => {
                    let failure =
                        Failure { step: "input".into(), kind: ErrorKind::Child, message, response: Value::Null };
                    (State::Skipped, Value::Null, Some(failure))
                }
                started => return started,
            },
        };
        let ending = waiter.map(|branch| ChildEnding { branch, child, state, output, failure });
        self.work.extend(ending.map(|ending| (run, Work::ChildEnded(ending))));
        Ok(())
    }

    fn start_child(&mut self, run: usize, step: &str, sent: Dispatch, branch: Option<BranchId>) -> Result<(), Stop> {
        let (rules, id) = (self.file.rules, sent.rule.rule());
        let Some(rule) = rules.get(id) else {
            let message =
                format!("the step `{step}` has no mock, and this folder has {NO_VALID_RULE} `{id}` for it to call");
            let known = suggest(id, "rules", rules.keys().map(Name::as_str));
            return Err(Stop::Broken(Complaint::new(message).help(format!("mock the step by its id; {known}"))));
        };
        let origin = Origin { kind: "call".into(), time_us: self.now_us, ..Origin::default() };
        let mut candidate = Candidate::new(&sent.rule, rule, sent.event, origin, 0);
        candidate.set_event_id(sent.event_id);
        self.check_enabled(rule)?;
        super::requests::admit(rule, &mut candidate, None)?;
        let parent = &self.runs[run].execution;
        let (depth, parent) = (parent.depth + 1, Some(Parent { execution: parent.id, branch }));
        self.start(rule, stepmill_core::Start { parent, depth, ..super::requests::start_of(&sent.rule, candidate) })
    }

    pub(super) fn tell_parent(&mut self, child: usize) {
        let execution = &self.runs[child].execution;
        if let Some(Parent { execution: parent, branch: Some(branch) }) = execution.parent {
            let stepmill_core::Summary { id: child, state, output, failure, .. } = execution.summary();
            let ending = ChildEnding { branch, child, state, output, failure };
            self.work.push_back((self.by_id[&parent], Work::ChildEnded(ending)));
        }
    }

    /// As on a server, an execution that has ended or has no room for the signal does not get it.
    pub(super) fn signal_object(&mut self, rule: RuleKey, object: String, signal: Signal) -> Result<(), Stop> {
        for run in self.by_object.get(&(rule, object)).cloned().unwrap_or_default() {
            self.drive(run, self.runs[run].execution.decide_signal(signal.clone()).ok().flatten())?;
        }
        Ok(())
    }
}
