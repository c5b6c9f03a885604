use super::{SECOND_US, Schedule};
use crate::limits::CAUGHT_UP_TICKS;
use crate::{Rule, Value, compile};
use std::iter::successors;

const MINUTE_US: i64 = 60 * SECOND_US;

fn rule(schedules: &[&str]) -> Rule {
    let triggers: String = schedules.iter().map(|keys| format!("  - schedule: {{{keys}}}\n")).collect();
    compile(&format!("steps: []\ntriggers:\n{triggers}"), Some("r")).unwrap()
}

fn at(time: &str) -> i64 {
    Value::from(time).to_time().unwrap()
}

/// The ticks between two times that are not ticks. Every way of asking must agree on them.
fn ticks(cron: &str, timezone: &str, from: &str, to: &str) -> Vec<i64> {
    let rule = rule(&[&format!("cron: '{cron}', timezone: {timezone}, catch_up: all")]);
    let schedule: &Schedule = rule.schedules().next().unwrap();
    let (from, to) = (at(from), at(to));
    let ticks = successors(rule.next_tick(from), |tick| rule.next_tick(*tick)).take_while(|tick| *tick < to);
    let ticks = Vec::from_iter(ticks);
    assert_eq!(rule.ticks_to_run(from, to), ticks, "{cron} in {timezone}");
    let near_ticks = ticks.iter().flat_map(|tick| [-SECOND_US, -1, 0, 1, SECOND_US].map(|offset| tick + offset));
    for time in (from..to).step_by(7 * MINUTE_US as usize).chain(near_ticks) {
        let (next, last) = (ticks.iter().find(|tick| **tick > time), ticks.iter().rfind(|tick| **tick < time));
        let place = format!("{cron} in {timezone} at {}", Value::time(time).to_text());
        assert_eq!(schedule.next_after(time).filter(|tick| *tick < to), next.copied(), "{place}");
        assert_eq!(schedule.last_before(time).filter(|tick| *tick > from), last.copied(), "{place}");
        assert_eq!(schedule.fires_at(time), ticks.contains(&time), "{place}");
    }
    ticks
}

#[test]
fn frequent_schedules_keep_their_spacing_through_both_clock_changes() {
    for (timezone, day) in [
        ("Europe/London", "2027-03-28"),
        ("Europe/London", "2027-10-31"),
        ("America/New_York", "2027-03-14"),
        ("America/New_York", "2027-11-07"),
    ] {
        for (cron, minutes) in [("* * * * *", 1), ("*/15 * * * *", 15), ("0,30 * * * *", 30), ("0 0 * * * *", 60)] {
            let ticks = ticks(cron, timezone, &format!("{day}T00:00:30Z"), &format!("{day}T09:00:30Z"));
            assert_eq!(ticks.len() as i64, 9 * 60 / minutes, "{cron} in {timezone} on {day}");
            assert!(ticks.windows(2).all(|pair| pair[1] - pair[0] == minutes * MINUTE_US), "{cron} on {day}");
        }
    }
}

#[test]
fn a_time_in_the_gap_fires_just_after_it() {
    let around = |cron| ticks(cron, "America/New_York", "2027-03-13T00:00:01Z", "2027-03-16T00:00:01Z");
    let days = ["2027-03-13T02:30:00-05:00", "2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"];
    assert_eq!(around("30 2 * * *"), days.map(at));
    assert_eq!(around("30 2,14 14 * *"), ["2027-03-14T03:00:00-04:00", "2027-03-14T14:30:00-04:00"].map(at));
    assert_eq!(around("0,30 2,3 14 * *"), ["2027-03-14T03:00:00-04:00", "2027-03-14T03:30:00-04:00"].map(at));
    // Here the gap swallows midnight.
    let santiago = ticks("0 0 * * *", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-06T12:00:00Z");
    assert_eq!(santiago, ["2027-09-05T01:00:00-03:00", "2027-09-06T00:00:00-03:00"].map(at));
}

#[test]
fn a_repeated_time_fires_only_the_first_time() {
    let around = |cron| ticks(cron, "America/New_York", "2027-11-06T00:00:01Z", "2027-11-09T00:00:01Z");
    let days = ["2027-11-06T01:30:00-04:00", "2027-11-07T01:30:00-04:00", "2027-11-08T01:30:00-05:00"];
    assert_eq!(around("30 1 * * *"), days.map(at));
    assert_eq!(around("0 1,2 7 * *"), ["2027-11-07T01:00:00-04:00", "2027-11-07T02:00:00-05:00"].map(at));
}

#[test]
fn patterns_mean_what_the_manual_says() {
    // A Monday.
    let now = at("2027-03-01T09:00:00Z");
    for (cron, next) in [
        ("30 9 * * *", "2027-03-01T09:30:00Z"),
        ("*/10 * * * * *", "2027-03-01T09:00:10Z"),
        ("0 9 * * sat,7", "2027-03-06T09:00:00Z"),
        ("0 9 15 * WED", "2027-03-03T09:00:00Z"),
        ("0 0 L * *", "2027-03-31T00:00:00Z"),
        ("0 0 * * MON#2", "2027-03-08T00:00:00Z"),
        ("0 0 29 FEB *", "2028-02-29T00:00:00Z"),
        ("@hourly", "2027-03-01T10:00:00Z"),
    ] {
        assert_eq!(rule(&[&format!("cron: '{cron}'")]).next_tick(now), Some(at(next)), "{cron}");
    }
    let hourly = rule(&["cron: '@hourly'"]);
    assert_eq!((hourly.next_tick(i64::MAX), hourly.next_tick(i64::MIN)), (None, None));
}

#[test]
fn catch_up_chooses_among_the_missed_ticks() {
    let start = at("2027-03-01T09:00:00Z");
    let minutes = |keys: &str, late_us: i64| {
        let ticks =
            rule(&[&format!("cron: '*/5 * * * *'{keys}")]).ticks_to_run(start, start + 15 * MINUTE_US + late_us);
        Vec::from_iter(ticks.iter().map(|tick| (tick - start) / MINUTE_US))
    };
    assert_eq!(minutes(", catch_up: none", 0), [15]);
    assert_eq!(minutes(", catch_up: none", SECOND_US), [15]);
    assert!(minutes(", catch_up: none", SECOND_US + 1).is_empty());
    assert_eq!(minutes("", MINUTE_US), [15]);
    assert_eq!(minutes(", catch_up: last", 0), [10, 15]);
    assert_eq!(minutes(", catch_up: all", -1), [0, 5, 10]);
}

#[test]
fn a_long_outage_gives_only_the_latest_ticks() {
    let now = at("2027-03-01T09:00:00.5Z");
    let ticks = rule(&["cron: '* * * * * *', catch_up: all"]).ticks_to_run(0, now);
    assert_eq!((ticks.len(), ticks.last()), (CAUGHT_UP_TICKS + 1, Some(&at("2027-03-01T09:00:00Z"))));
}

#[test]
fn a_tick_of_two_schedules_runs_once() {
    let rule = rule(&["cron: '*/30 * * * *', catch_up: all", "cron: '*/20 * * * *', catch_up: all"]);
    assert_eq!(rule.ticks_to_run(1, 60 * MINUTE_US), [20, 30, 40, 60].map(|minutes| minutes * MINUTE_US));
    assert_eq!(rule.next_tick(0), Some(20 * MINUTE_US));
}
