//! The lines of a script that make something happen.

use super::{MadeCall, Run, Stop, World};
use crate::file::Order;
use crate::view;
use std::time::Duration;
use stepmill_core::{Report, Transition};
use stepmill_rule::Value;
use stepmill_rule::reading::Complaint;

/// No timer is later, so a clock that stops here misses none.
const END_OF_9999_US: i64 = 253_402_300_799_000_000;

impl World<'_> {
    pub fn obey(&mut self, order: &Order) -> Result<(), Stop> {
        match order {
            Order::Webhook(request) => self.deliver(request),
            Order::Run { request, object } => self.run(request, object.as_deref()),
            Order::Event { request, kind } => self.publish(request, kind),
            Order::Record { request, topic } => self.produce(request, topic.as_deref()),
            Order::Advance(span) => self.advance(*span),
            Order::Callback { step, pass, report } => self.call_back(step, pass.as_ref(), report),
            Order::Signal(signal) => self.steer(|run| {
                check_unended(run)?;
                run.execution.decide_signal(signal.clone()).map_err(|full| full.to_string())
            }),
            Order::Kill { force } => self.steer(|run| check_unended(run).map(|()| run.execution.decide_kill(*force))),
            Order::Resume => self.steer(|Run { execution, .. }| {
                execution.can_resume()?;
                Ok(execution.decide_resume(execution.summary().resumes))
            }),
        }?;
        self.settle()
    }

    /// Acts on the newest execution that a `send` or a tick started.
    fn steer(&mut self, decide: impl FnOnce(&Run) -> Result<Option<Transition>, String>) -> Result<(), Stop> {
        let nothing = || Complaint::new("no execution has started").help("`send` an event that starts one first");
        let run = *self.started.last().ok_or_else(|| Stop::Broken(nothing()))?;
        self.drive(run, decide(&self.runs[run]).map_err(Stop::Refused)?)
    }

    /// Stops at each timer and tick on the way. At one instant the timers come first.
    fn advance(&mut self, span: Duration) -> Result<(), Stop> {
        let end_us = (self.now_us + span.as_micros() as i64).min(END_OF_9999_US).max(self.now_us);
        let rule = self.file.rule;
        while let Some(tick_us) = rule.next_tick(self.now_us).filter(|tick_us| self.file.enabled && *tick_us <= end_us)
        {
            self.fire_timers(tick_us)?;
            self.count_transition(rule)?;
            self.tick(tick_us)?;
            self.settle()?;
        }
        self.fire_timers(end_us)
    }

    fn fire_timers(&mut self, end_us: i64) -> Result<(), Stop> {
        while let Some(&(due_us, run)) = self.timers.first().filter(|(due_us, _)| *due_us <= end_us) {
            self.timers.pop_first();
            self.now_us = due_us.max(self.now_us);
            self.drive(run, None)?;
            self.settle()?;
        }
        self.now_us = end_us;
        Ok(())
    }

    /// Answers the step's oldest open call, in the newest execution that has one.
    fn call_back(&mut self, step: &str, pass: Option<&Value>, report: &Report) -> Result<(), Stop> {
        let open = self.calls.iter().filter_map(|MadeCall { run, entry, ticket, .. }| {
            let is_meant = self.runs[*run].step(entry.step).name() == step
                && pass.is_none_or(|pass| *pass == view::pass(&entry.pass));
            Some((*run, ticket.filter(|ticket| is_meant && self.runs[*run].execution.takes_callback(ticket))?))
        });
        let over = || Stop::Refused(format!("the step `{step}` waits for no callback: it is over, or has not begun"));
        let (run, ticket) = open.rev().max_by_key(|(run, _)| *run).ok_or_else(over)?;
        let Run { rule, execution } = &self.runs[run];
        self.drive(run, execution.decide_report(rule, ticket, report.clone(), self.now_us))
    }
}

fn check_unended(run: &Run) -> Result<(), String> {
    let state = run.execution.state;
    if state.has_ended() { Err(format!("the execution has ended: it is {}", state.as_str())) } else { Ok(()) }
}
