//! The rule language as a plain recursive interpreter, sharing no code with the engine.
//!
//! A thread runs to its end in one go, counting hours, and knows beforehand when it will be cancelled. Where two things
//! in the same hour decide the outcome, the engine may take either first, and the case is given up as a tie.

use super::tree::{Case, Hour, Kind, NEVER, Rule, Service, Step, Supervision, Test};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// A call's hour and body.
pub type Sent = (Hour, String);

#[derive(Debug, PartialEq)]
pub struct Expected {
    pub ending: Ending,
    pub children: Vec<Ending>,
    pub calls: Vec<Sent>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ending {
    pub state: &'static str,
    pub output: String,
    pub error_kind: Option<&'static str>,
    pub has_reason: bool,
}

pub fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// `None` for a tie.
pub fn interpret(case: &Case) -> Option<Expected> {
    let mut run = Run { signals: case.signals.clone(), ..Run::default() };
    let (ending, ..) = run.execution(&case.rule, 0, 0, case.kill);
    run.calls.sort();
    run.children.sort();
    (!run.is_tied).then_some(Expected { ending, children: run.children, calls: run.calls })
}

/// The ways out of a step other than its end. Of two, the greater wins, and of two failures the earlier.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Break,
    Stop,
    Failure(&'static str),
    Cancelled,
}

impl Exit {
    pub fn then(self, later: Exit) -> Exit {
        match (self, later) {
            (Exit::Cancelled, _) | (_, Exit::Cancelled) => Exit::Cancelled,
            (Exit::Failure(_), _) | (Exit::Stop, Exit::Break) => self,
            _ => later,
        }
    }
}

/// Whether a list ran to its end, and was not ended by a false condition.
pub type Flow = Result<bool, Exit>;

#[derive(Clone, Default)]
pub struct Thread {
    pub now: Hour,
    pub cancel: Hour,
    pub vars: BTreeMap<String, i64>,
    pub steps: BTreeMap<String, Value>,
    /// Since the fork.
    pub written_vars: BTreeSet<String>,
    pub written_steps: BTreeSet<String>,
    pub index: i64,
    /// The index in each loop around the innermost one.
    pub outer_indexes: Vec<i64>,
    pub item: i64,
    pub error: &'static str,
    /// Which branch it is of each fork around it.
    pub path: Vec<usize>,
}

impl Thread {
    pub fn digest(&self) -> i64 {
        self.vars["total"] + self.vars.len() as i64 + 2 * self.steps.len() as i64 + self.index
    }

    pub fn holds(&self, Test(divisor): Test) -> bool {
        self.digest() % divisor != 0
    }

    /// Goes back to the step results that `other` has.
    pub fn restore_steps(&mut self, other: &Thread) {
        (self.steps, self.written_steps) = (other.steps.clone(), other.written_steps.clone());
    }
}

/// All that outlives a thread.
#[derive(Clone, Default)]
pub struct Run<'a> {
    pub is_tied: bool,
    calls: Vec<Sent>,
    children: Vec<Ending>,
    signals: Vec<(Hour, String, i64)>,
    cells: BTreeMap<i64, i64>,
    undos: Vec<(&'a Step, Thread)>,
}

impl<'a> Run<'a> {
    /// Also gives its output, and when it ended.
    fn execution(&mut self, rule: &'a Rule, event: i64, now: Hour, cancel: Hour) -> (Ending, Value, Hour) {
        let mut thread = Thread { now, cancel, vars: [("total".into(), event)].into(), ..Thread::default() };
        let parents_undos = std::mem::take(&mut self.undos);
        let flow = self.supervised(rule.supervision, &mut thread, &|run, thread| run.list(&rule.steps, thread));
        let undos = std::mem::replace(&mut self.undos, parents_undos);
        let (state, error_kind) = match flow {
            Err(Exit::Cancelled) => ("KILLED", None),
            Err(Exit::Failure(kind)) => ("FAILED", Some(kind)),
            _ => ("COMPLETED", None),
        };
        let (output, has_reason) = match state {
            "COMPLETED" => (json!([thread.vars, thread.steps]), flow == Err(Exit::Stop)),
            _ => (Value::Null, self.undo(undos, &mut thread.now)),
        };
        (Ending { state, output: canonical(output.clone()), error_kind, has_reason }, output, thread.now)
    }

    /// Says whether any failed.
    fn undo(&mut self, mut undos: Vec<(&'a Step, Thread)>, now: &mut Hour) -> bool {
        undos.sort_by_key(|(_, thread)| thread.now);
        for (place, (_, one)) in undos.iter().enumerate() {
            let is_beside = |other: &Thread| one.path.iter().zip(&other.path).any(|(one, other)| one != other);
            self.is_tied |= undos[..place].iter().any(|(_, other)| other.now == one.now && is_beside(other));
        }
        let (mut has_failed, mut undone) = (false, BTreeSet::new());
        for (step, thread) in undos.into_iter().rev() {
            // Attempts at one pass of an action share their idempotency key, so they took effect once.
            if matches!(step.kind, Kind::Action(_))
                && !undone.insert((step.number, thread.outer_indexes.clone(), thread.index))
            {
                continue;
            }
            let mut thread = Thread { now: *now, cancel: NEVER, error: "", ..thread };
            has_failed |= self.list(&step.undo, &mut thread).is_err();
            *now = thread.now;
        }
        has_failed
    }

    /// Lets time pass, unless the thread is cancelled first.
    pub fn until(&mut self, hour: Hour, thread: &mut Thread) -> Result<(), Exit> {
        self.is_tied |= hour == thread.cancel;
        thread.now = thread.now.max(hour.min(thread.cancel));
        if hour < thread.cancel { Ok(()) } else { Err(Exit::Cancelled) }
    }

    /// A `finally` may have kept the thread past its cancellation, and then it does not matter how the step ended.
    pub fn unless_cancelled<T>(&mut self, result: Result<T, Exit>, thread: &mut Thread) -> Result<T, Exit> {
        if !matches!(result, Err(Exit::Cancelled)) {
            self.until(thread.now, thread)?;
        }
        result
    }

    pub fn list(&mut self, steps: &'a [Step], thread: &mut Thread) -> Flow {
        self.until(thread.now, thread)?;
        for step in steps {
            if step.guard.is_none_or(|guard| thread.holds(guard)) && !self.step(step, thread)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn step(&mut self, step: &'a Step, thread: &mut Thread) -> Flow {
        self.supervised(step.supervision, thread, &|run, thread| {
            let is_loop = matches!(step.kind, Kind::ForEach { .. } | Kind::While { .. });
            thread.outer_indexes.extend(is_loop.then_some(thread.index));
            let result = run.result(step, thread);
            thread.outer_indexes.pop_if(|_| is_loop);
            let result = run.unless_cancelled(result, thread)?;
            let goes_on = !(matches!(step.kind, Kind::Condition(_)) && result == false);
            if step.has_id {
                thread.steps.insert(format!("s{}", step.number), result);
                thread.written_steps.insert(format!("s{}", step.number));
            }
            run.note_undo(step, thread);
            Ok(goes_on)
        })
    }

    fn note_undo(&mut self, step: &'a Step, thread: &Thread) {
        if !step.undo.is_empty() {
            self.undos.push((step, thread.clone()));
        }
    }

    fn supervised(
        &mut self,
        by: Supervision,
        thread: &mut Thread,
        body: &dyn Fn(&mut Self, &mut Thread) -> Flow,
    ) -> Flow {
        let (cancel, (mut attempts, pause)) = (thread.cancel, by.retry.unwrap_or((1, 0)));
        loop {
            let deadline = by.timeout.map_or(NEVER, |timeout| thread.now + timeout);
            thread.cancel = cancel.min(deadline);
            let mut flow = body(self, thread);
            thread.cancel = cancel;
            if flow == Err(Exit::Cancelled) && deadline <= cancel {
                flow = self.unless_cancelled(Err(Exit::Failure("timeout")), thread);
            }
            attempts -= 1;
            if attempts == 0 || !matches!(flow, Err(Exit::Failure(_))) {
                return flow;
            }
            self.until(thread.now + pause, thread)?;
        }
    }

    fn result(&mut self, step: &'a Step, thread: &mut Thread) -> Result<Value, Exit> {
        let (number, digest) = (step.number, thread.digest());
        match &step.kind {
            Kind::Set(var) => {
                thread.vars.insert(var.clone(), (digest * 3 + number) % 1000);
                thread.written_vars.insert(var.clone());
                Ok(json!({ var: thread.vars[var] }))
            }
            Kind::Action(service) => self.action(step, *service, thread),
            Kind::Sleep(hours) => {
                self.until(thread.now + hours + thread.index as Hour * 5, thread).map(|()| Value::Null)
            }
            Kind::Condition(test) => Ok(json!(thread.holds(*test))),
            Kind::Break(test) if thread.holds(*test) => Ok(json!(false)),
            Kind::Break(_) => Err(Exit::Break),
            Kind::Stop => Err(Exit::Stop),
            Kind::Fail => Err(Exit::Failure("fail")),
            Kind::Wait { timeout } => self.wait(&format!("s{number}"), thread.now + timeout, thread),
            Kind::State => {
                let before = self.cells.get(&number).copied().unwrap_or(1);
                self.cells.insert(number, before + digest);
                Ok(json!({ "before": before, "after": before + digest }))
            }
            Kind::Call { rule, waits } => self.call(step, rule, *waits, thread),
            Kind::Group(steps) => self.list(steps, thread).map(|_| Value::Null),
            Kind::Switch(test, then, otherwise) => {
                self.list(if thread.holds(*test) { then } else { otherwise }, thread).map(|_| Value::Null)
            }
            Kind::Parallel(branches) => self.parallel(branches, thread),
            Kind::Race(branches) => self.race(branches, thread),
            Kind::ForEach { items, concurrency: 1, steps } => self.each_in_turn(number..number + items, steps, thread),
            Kind::ForEach { items, concurrency, steps } => {
                self.each_at_once(number..number + items, *concurrency, steps, thread)
            }
            Kind::While { most, test, steps } => self.repeat(*most, *test, steps, thread),
            Kind::Graph(nodes) => self.graph(nodes, thread),
            Kind::Try { body, catch, finally } => self.attempt(body, catch.as_deref(), finally.as_deref(), thread),
        }
    }

    fn action(&mut self, step: &'a Step, service: Service, thread: &mut Thread) -> Result<Value, Exit> {
        let body = json!([step.number, thread.vars, thread.steps, thread.index, thread.item, thread.error]);
        self.calls.push((thread.now, canonical(body)));
        let unanswered = match service {
            Service::Answers => return Ok(json!(200)),
            Service::Refuses => return Err(Exit::Failure("http")),
            Service::Loses => Exit::Failure("connect"),
            Service::Worker { delay, timeout } => {
                self.is_tied |= delay == timeout;
                match self.until(thread.now + delay.min(timeout), thread) {
                    Ok(()) if delay < timeout => return Ok(json!(202)),
                    Ok(()) => Exit::Failure("timeout"),
                    Err(cancelled) => cancelled,
                }
            }
        };
        self.note_undo(step, thread);
        Err(unanswered)
    }

    fn wait(&mut self, name: &str, deadline: Hour, thread: &mut Thread) -> Result<Value, Exit> {
        let place =
            self.signals.iter().position(|(hour, sent, data)| *hour <= deadline && sent == name && data % 2 == 0);
        let Some(place) = place else {
            return self.until(deadline, thread).map(|()| json!({ "received": false, "data": null }));
        };
        self.is_tied |= self.signals[place].0 == deadline;
        self.until(self.signals[place].0, thread)?;
        Ok(json!({ "received": true, "data": self.signals.remove(place).2 }))
    }

    fn call(&mut self, step: &'a Step, rule: &'a Rule, waits: bool, thread: &mut Thread) -> Result<Value, Exit> {
        let (ending, output, ended) =
            self.execution(rule, thread.digest(), thread.now, if waits { thread.cancel } else { NEVER });
        self.children.push(ending.clone());
        if !waits {
            return Ok(json!(true));
        }
        if ending.state == "KILLED" || self.until(ended, thread).is_err() {
            // The step is over only when its child has cleaned up.
            thread.now = ended;
            self.note_undo(step, thread);
            return Err(Exit::Cancelled);
        }
        if ending.state == "COMPLETED" { Ok(output[0].clone()) } else { Err(Exit::Failure("child")) }
    }

    fn each_in_turn(
        &mut self,
        items: std::ops::Range<i64>,
        steps: &'a [Step],
        thread: &mut Thread,
    ) -> Result<Value, Exit> {
        let (before, mut outputs) = (thread.clone(), Vec::new());
        for (index, item) in (0..).zip(items) {
            (thread.index, thread.item) = (index, item);
            let output = self.list(steps, thread).map(|is_whole| is_whole.then(|| thread.digest()));
            (thread.index, thread.item) = (before.index, before.item);
            thread.restore_steps(&before);
            match output {
                Err(Exit::Break) => break,
                output => outputs.push(output?),
            }
        }
        Ok(json!(outputs))
    }

    fn repeat(&mut self, most: i64, test: Test, steps: &'a [Step], thread: &mut Thread) -> Result<Value, Exit> {
        let (before, mut flow, mut passes) = (thread.clone(), Ok(true), 0);
        thread.index = 0;
        while flow.is_ok() && passes < most && thread.holds(test) {
            thread.restore_steps(&before);
            flow = self.list(steps, thread);
            passes += 1;
            thread.index = passes;
        }
        thread.index = before.index;
        match flow {
            Ok(_) | Err(Exit::Break) if thread.now < thread.cancel => Ok(json!({ "passes": passes })),
            flow => {
                thread.restore_steps(&before);
                flow.map(|_| Value::Null)
            }
        }
    }

    fn attempt(
        &mut self,
        body: &'a [Step],
        catch: Option<&'a [Step]>,
        finally: Option<&'a [Step]>,
        thread: &mut Thread,
    ) -> Result<Value, Exit> {
        let mut flow = self.list(body, thread);
        if let (Err(Exit::Failure(kind)), Some(catch)) = (flow, catch) {
            let outer = std::mem::replace(&mut thread.error, kind);
            flow = self.list(catch, thread);
            thread.error = outer;
        }
        let cancel = std::mem::replace(&mut thread.cancel, NEVER);
        let cleaned = self.list(finally.unwrap_or_default(), thread);
        thread.cancel = cancel;
        match (flow, cleaned) {
            (Err(exit), Err(later)) => Err(exit.then(later)),
            (flow, cleaned) => flow.and(cleaned).map(|_| Value::Null),
        }
    }
}
