//! When a `schedule` trigger fires. Times are microseconds since 1970, and a tick is always a whole second.

#[cfg(test)]
mod tests;

use crate::limits::CAUGHT_UP_TICKS;
use crate::problem::Complaint;
use crate::{Rule, TriggerSource};
use chrono::{DateTime, TimeZone, Utc};
use chrono_tz::Tz;
use croner::Cron;
use croner::errors::CronError;
use croner::parser::{CronParser, FixedTimeRule, Year};

const SECOND_US: i64 = 1_000_000;
/// A tick that is older than this when it is noticed has been missed.
const LATENESS_US: i64 = SECOND_US;

#[derive(Debug)]
pub struct Schedule {
    cron: Box<Cron>,
    timezone: Tz,
    pub catch_up: CatchUp,
}

/// Which missed ticks still run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CatchUp {
    None,
    Last,
    All,
}

impl Schedule {
    pub(crate) fn new(pattern: &str, timezone: Tz, catch_up: CatchUp) -> Result<Schedule, Complaint> {
        const FIELDS: &str = "write minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-7), as in \
                              \"30 9 * * MON-FRI\"; a sixth field goes first, for seconds";
        let fields = pattern.split_whitespace().count();
        if !(5..=6).contains(&fields) && !pattern.starts_with('@') {
            return Err(Complaint::new(format!("`cron` takes five or six fields, found {fields}")).help(FIELDS));
        }
        // So `30 2,14 * * *` meets a clock change as `30 2 * * *` does.
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(pattern).map_err(|error| {
            let cause = match error {
                CronError::ComponentError(cause) | CronError::InvalidPattern(cause) => cause,
                other => other.to_string(),
            };
            Complaint::new(format!("`cron` cannot be read: {}", cause.trim_end_matches('.'))).help(FIELDS)
        })?;
        // The search gives up in the year 5000, and any century holds every date on every weekday.
        if cron.find_next_occurrence(&Utc.with_ymd_and_hms(4900, 1, 1, 0, 0, 0).unwrap(), true).is_err() {
            let help = "name a day that the month has; `L` is its last";
            return Err(Complaint::new("the schedule never fires").help(help));
        }
        Ok(Schedule { cron: Box::new(cron), timezone, catch_up })
    }

    /// The first tick that is later than this time.
    pub fn next_after(&self, time_us: i64) -> Option<i64> {
        let tick = self.cron.find_next_occurrence(&self.second_of(time_us)?, false);
        tick.ok().map(|tick| tick.timestamp_micros())
    }

    /// The last tick that is earlier than this time.
    pub fn last_before(&self, time_us: i64) -> Option<i64> {
        let tick = self.cron.find_previous_occurrence(&self.second_of(time_us.checked_add(SECOND_US - 1)?)?, false);
        tick.ok().map(|tick| tick.timestamp_micros())
    }

    /// Tells which of a rule's schedules a tick belongs to.
    pub fn fires_at(&self, time_us: i64) -> bool {
        self.next_after(time_us.saturating_sub(1)) == Some(time_us)
    }

    fn second_of(&self, time_us: i64) -> Option<DateTime<Tz>> {
        Some(DateTime::from_timestamp(time_us.div_euclid(SECOND_US), 0)?.with_timezone(&self.timezone))
    }

    /// From the latest backwards, so that a long outage costs no more than a short one.
    fn ticks_to_run(&self, from_us: i64, now_us: i64) -> impl Iterator<Item = i64> {
        let mut missed = 0..match self.catch_up {
            CatchUp::None => 0,
            CatchUp::Last => 1,
            CatchUp::All => CAUGHT_UP_TICKS,
        };
        std::iter::successors(self.last_before(now_us.saturating_add(1)), |tick| self.last_before(*tick))
            .take_while(move |tick| *tick >= from_us && (now_us - tick <= LATENESS_US || missed.next().is_some()))
    }
}

impl Rule {
    fn schedules(&self) -> impl Iterator<Item = &Schedule> {
        self.triggers.iter().filter_map(|trigger| match &trigger.source {
            TriggerSource::Schedule(schedule) => Some(schedule),
            _ => None,
        })
    }

    pub fn has_schedule(&self) -> bool {
        self.schedules().next().is_some()
    }

    /// The first tick of any of its schedules that is later than this time.
    pub fn next_tick(&self, after_us: i64) -> Option<i64> {
        self.schedules().filter_map(|schedule| schedule.next_after(after_us)).min()
    }

    /// Of the ticks in `from_us..=now_us`, those that are on time and the missed ones that `catch_up` asks for. They
    /// are ascending and distinct.
    pub fn ticks_to_run(&self, from_us: i64, now_us: i64) -> Vec<i64> {
        let mut ticks: Vec<_> = self.schedules().flat_map(|schedule| schedule.ticks_to_run(from_us, now_us)).collect();
        ticks.sort_unstable();
        ticks.dedup();
        ticks
    }
}
