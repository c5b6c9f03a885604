//! Schedules. A rule's clock is a timer that files the next one each time it fires, and saving the rule winds it.
//!
//! The timer becomes a message on `triggers`, so that the rule's newest version says which ticks are due. Two clocks of
//! one rule file the same timer and so become one, and a tick's event id is its time, so it starts one execution.

use super::ShardState;
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_definitions::RuleVersion;
use stepmill_tables::timers::{Timer, TimerKey};
use stepmill_wire::{Avro, Body, Destination, Trigger, Used};

/// A backlog on `triggers` delays the clock. It is an outage only once it is this long.
const BACKLOG_US: i64 = 60_000_000;

/// The ticks since the owner took over all run. For earlier ones, `catch_up` decides.
/// The clock of a rule that is gone or disabled stops.
pub fn due_ticks(version: Option<&RuleVersion>, from_us: i64, now_us: i64, owned_since_us: i64) -> Body {
    let Some(RuleVersion { key, version, rule, .. }) = version.filter(|version| version.rule.enabled) else {
        return Body::Passed;
    };
    let outage_end_us = owned_since_us.max(now_us - BACKLOG_US).min(now_us);
    let mut ticks_us = if from_us <= outage_end_us { rule.ticks_to_run(from_us, outage_end_us) } else { Vec::new() };
    let mut next_us = rule.next_tick(outage_end_us.max(from_us - 1));
    while let Some(tick_us) = next_us.filter(|tick_us| *tick_us <= now_us) {
        ticks_us.push(tick_us);
        next_us = rule.next_tick(tick_us);
    }
    Body::Scheduled { rule: key.clone(), version: *version, ticks_us, next_us }
}

impl ShardState {
    pub(super) fn file_tick(&mut self, rule: &RuleKey, next_us: Option<i64>, stamp: i64) {
        let Some(from_us) = next_us else { return };
        // No event has an empty id, so this names no execution.
        let key = TimerKey { due_us: from_us.max(stamp + 1), execution: ExecutionId::for_event(rule, "") };
        self.timers.file(key, Timer::Tick { rule: rule.clone(), from_us }, stamp);
    }

    pub(super) fn ask_for_ticks(&mut self, used: Used, rule: &RuleKey, from_us: i64) {
        let trigger = Trigger {
            tenant: rule.tenant().into(),
            rule: rule.rule().into(),
            id: "clock".into(),
            time_us: self.now_us,
            ticks_from_us: Some(from_us),
            ..Trigger::default()
        };
        let (key, value) = (rule.to_string().into(), trigger.encode());
        self.emit(used, Body::Sent { topic: Destination::Triggers, shard: self.number, key, value });
    }
}
