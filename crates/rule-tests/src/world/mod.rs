//! One test's executions, and all that a server would do for them. Whatever can happen without the clock moving happens
//! before the script's next line.

mod calls;
mod dispatches;
mod orders;
mod requests;
mod throttle;

use crate::file::{Setting, Test, TestFile};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use stepmill_core::history::Entry;
use stepmill_core::{
    BranchId, CallResult, Cell, CellWrite, ChildEnding, Dispatch, Effect, Emission, Execution, ExecutionId, Nudge,
    RuleKey, Start, StepStatus, Surroundings, Ticket, Transition,
};
use stepmill_rule::reading::Complaint;
use stepmill_rule::{Name, Rule, Step, StepIndex, Value};
use throttle::{instant_of, is_throttled, throttled_until};

const TENANT: &str = "default";
/// 2030-01-01T00:00:00Z.
const DEFAULT_NOW_US: i64 = 1_893_456_000_000_000;
/// A step takes one to three transitions. A tick counts as one, and so does each KiB that a call sends.
const MOST_TRANSITIONS: usize = 500_000;

pub struct World<'a> {
    file: &'a TestFile<'a>,
    /// The test's, then the file's.
    settings: [&'a Setting; 2],
    pub began_us: i64,
    pub now_us: i64,
    /// In the order of their starts. Everything else names an execution by its place here.
    pub runs: Vec<Run<'a>>,
    /// Those that a `send` or a tick started, and not a `call`.
    pub started: Vec<usize>,
    pub calls: Vec<MadeCall>,
    by_id: HashMap<ExecutionId, usize>,
    by_object: HashMap<(RuleKey, String), Vec<usize>>,
    cells: HashMap<(RuleKey, String), CellWrite>,
    timers: BTreeSet<(i64, usize)>,
    work: VecDeque<(usize, Work)>,
    /// How many attempts each mock has answered.
    answered: BTreeMap<&'a Name, usize>,
    requests: u32,
    transitions: usize,
}

pub struct Run<'a> {
    pub rule: &'a Rule,
    pub execution: Execution,
}

pub struct MadeCall {
    pub run: usize,
    pub entry: Entry,
    /// With the test's secrets and links in it.
    pub input: Value,
    pub at_us: i64,
    /// If the step has `callback`.
    ticket: Option<Ticket>,
}

/// Done in the order in which it arises, so the calls of branches that start together are all made before any is answered.
enum Work {
    Call(BranchId),
    Answer(BranchId, CallResult),
    Dispatch(Box<Dispatch>, Option<BranchId>, Entry),
    Emit(Box<Emission>, Entry),
    Nudge(Nudge),
    KillChild(ExecutionId),
    ChildEnded(ChildEnding),
}

pub enum Stop {
    /// A server would have refused the order.
    Refused(String),
    /// The test cannot go on. The rule never sees this, so it cannot catch it.
    Broken(Complaint),
}

impl<'a> Run<'a> {
    pub fn step(&self, index: StepIndex) -> &'a Step {
        &self.rule.steps[index as usize]
    }
}

impl<'a> World<'a> {
    pub fn new(file: &'a TestFile<'a>, test: &'a Test) -> Self {
        let now_us = test.setting.now_us.or(file.setting.now_us).unwrap_or(DEFAULT_NOW_US);
        Self {
            file,
            settings: [&test.setting, &file.setting],
            began_us: now_us,
            now_us,
            runs: Vec::new(),
            started: Vec::new(),
            calls: Vec::new(),
            by_id: HashMap::new(),
            by_object: HashMap::new(),
            cells: HashMap::new(),
            timers: BTreeSet::new(),
            work: VecDeque::new(),
            answered: BTreeMap::new(),
            requests: 0,
            transitions: 0,
        }
    }

    fn start(&mut self, rule: &'a Rule, start: Start) -> Result<(), Stop> {
        let (id, run) = (start.id, self.runs.len());
        if let Some(object) = &start.object {
            self.by_object.entry((start.key.clone(), object.clone())).or_default().push(run);
        }
        let Transition::Started(started) = start.decide(rule, self.now_us, Vec::new(), false) else {
            unreachable!("a start gives `Started`")
        };
        self.by_id.insert(id, run);
        self.runs.push(Run { rule, execution: Execution::new(id, *started, self.now_us) });
        self.drive(run, None)
    }

    /// Applies `first`, and then takes steps until every branch has to wait.
    fn drive(&mut self, run: usize, mut first: Option<Transition>) -> Result<(), Stop> {
        while let Some(transition) = first.take().or_else(|| self.decide(run)) {
            self.count_transition(self.runs[run].rule)?;
            self.apply(run, transition);
        }
        Ok(())
    }

    fn count_transition(&mut self, rule: &Rule) -> Result<(), Stop> {
        self.transitions += 1;
        if self.transitions <= MOST_TRANSITIONS {
            return Ok(());
        }
        let message = format!(
            "the rule `{}` runs away: the test has passed its limit of {MOST_TRANSITIONS} transitions",
            rule.id
        );
        Err(Stop::Broken(Complaint::new(message).help("look for a loop that never ends, or `advance` by less")))
    }

    fn decide(&mut self, run: usize) -> Option<Transition> {
        let (Run { rule, execution }, now_us) = (&mut self.runs[run], self.now_us);
        let owner = execution.key.clone();
        let cells = |key: &str| {
            let write = self.cells.get(&(owner.clone(), key.to_owned()));
            let live = write.filter(|write| write.expires_us.is_none_or(|expires_us| now_us < expires_us));
            Cell::Known(live.map(|write| write.value.clone()).unwrap_or_default())
        };
        let now_us = throttled_until(execution).filter(|until_us| instant_of(*until_us) == now_us).unwrap_or(now_us);
        execution.decide(rule, &Surroundings { now_us, may_call: true, cells: &cells })
    }

    fn apply(&mut self, run: usize, transition: Transition) {
        let timers =
            transition.timers().map(|until_us| if is_throttled(&transition) { instant_of(until_us) } else { until_us });
        self.timers.extend(timers.map(|until_us| (until_us, run)));
        for write in transition.cell_writes() {
            self.cells.insert((write.rule.clone(), write.key.clone()), write.clone());
        }
        let execution = &mut self.runs[run].execution;
        let had_ended = execution.state.has_ended();
        // A dispatch does not name its step, and the branch is about to move on.
        let mut acting = dispatches::branch_of(&transition).and_then(|id| execution.entry(id, StepStatus::Running));
        for effect in execution.apply(transition, self.now_us) {
            self.work.extend(match effect {
                Effect::Call(branch) => Some((run, Work::Call(branch))),
                // The core itself ignores an answer that comes too late.
                Effect::Abandon(_) => None,
                Effect::Dispatch(sent, waiter) => acting.take().map(|step| (run, Work::Dispatch(sent, waiter, step))),
                Effect::Emit(emission) => acting.take().map(|step| (run, Work::Emit(emission, step))),
                Effect::Order(other, nudge) => Some((self.by_id[&other], Work::Nudge(nudge))),
                Effect::KillChild { child, .. } => Some((run, Work::KillChild(child))),
            });
        }
        // A server would store these. A report needs only the end of the history.
        execution.take_closed_joins();
        execution.history.unwritten.drain(..execution.history.unwritten.len().saturating_sub(1));
        if execution.state.has_ended() && !had_ended {
            self.tell_parent(run);
        }
    }

    fn settle(&mut self) -> Result<(), Stop> {
        while let Some((run, work)) = self.work.pop_front() {
            let Run { rule, execution } = &self.runs[run];
            match work {
                Work::Call(branch) => self.call(run, branch)?,
                Work::Answer(branch, result) => {
                    self.drive(run, execution.decide_result(rule, branch, result, self.now_us))?;
                }
                Work::Dispatch(sent, waiter, entry) => self.dispatch(run, *sent, waiter, entry)?,
                Work::Emit(emission, entry) => {
                    let input = Value::map([("type", emission.event_type.as_str().into()), ("data", emission.event)]);
                    self.note_call(run, entry, input, None);
                }
                Work::Nudge(nudge) => self.drive(run, execution.decide_nudge(nudge))?,
                Work::KillChild(child) => {
                    if let Some(&child) = self.by_id.get(&child) {
                        self.drive(child, self.runs[child].execution.decide_kill(false))?;
                    }
                }
                Work::ChildEnded(ending) => {
                    self.drive(run, execution.decide_child_ending(rule, ending, self.now_us))?
                }
            }
        }
        Ok(())
    }

    fn note_call(&mut self, run: usize, entry: Entry, input: Value, ticket: Option<Ticket>) {
        self.transitions += input.size() >> 10;
        self.calls.push(MadeCall { run, entry, input, at_us: self.now_us, ticket });
    }

    /// The mock's item for its next attempt. The last repeats.
    fn next_of<T>(&mut self, (name, items): (&'a Name, &'a Vec<T>)) -> &'a T {
        let answered = self.answered.entry(name).or_default();
        *answered += 1;
        &items[items.len().min(*answered) - 1]
    }
}
