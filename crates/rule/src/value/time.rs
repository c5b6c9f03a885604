//! Times and durations, from and to text.

use super::Value;
use crate::problem::excerpt;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use std::time::Duration;

impl Value {
    pub fn time(micros_since_1970: i64) -> Value {
        let bound = if micros_since_1970 < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
        Value::Time(DateTime::from_timestamp_micros(micros_since_1970).unwrap_or(bound))
    }

    /// From a duration, or from text such as `1h30m`. A negative one is zero.
    pub fn to_duration(&self) -> Result<Duration, String> {
        let length = match self {
            Value::Duration(length) => *length,
            Value::Text(text) => parse_duration(text)?,
            other => return Err(format!("expected a duration such as 30s, 10m or 2d, found {}", other.type_name())),
        };
        Ok(length.to_std().unwrap_or_default())
    }

    /// Microseconds since 1970, from a time or from RFC 3339 text.
    pub fn to_time(&self) -> Result<i64, String> {
        match self {
            Value::Time(time) => Ok(time.timestamp_micros()),
            Value::Text(text) => Ok(parse_time(text)?.timestamp_micros()),
            other => Err(format!("expected a time such as 2027-03-01T09:00:00Z, found {}", other.type_name())),
        }
    }
}

pub(crate) fn parse_time(text: &str) -> Result<DateTime<Utc>, String> {
    DateTime::parse_from_rfc3339(text)
        .map(|time| time.to_utc())
        .map_err(|_| format!("`{}` is not a time such as 2027-03-01T09:00:00Z", excerpt(text)))
}

/// Takes the units from nanoseconds to weeks, and up to about 292 years.
pub(crate) fn parse_duration(text: &str) -> Result<TimeDelta, String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    // Months and years have no fixed length, and `10M` is more likely a slip for `10m`.
    let has_calendar_unit =
        unsigned.split(|c: char| !c.is_alphabetic()).any(|unit| unit.starts_with(['M', 'y']) || unit.starts_with("mo"));
    // The library panics on a sum of exactly 2^64 seconds, which shorter text cannot reach.
    let is_huge = unsigned.len() > 64
        || unsigned.split(char::is_alphabetic).any(|number| number.trim().split('.').any(|digits| digits.len() > 12));
    let length = (!has_calendar_unit && !is_huge)
        .then(|| humantime::parse_duration(unsigned).ok())
        .flatten()
        .ok_or_else(|| format!("`{}` is not a duration such as 250ms, 30s, 10m, 1h30m or 2d", excerpt(text)))?;
    let nanos = i64::try_from(length.as_nanos())
        .map_err(|_| format!("the duration `{}` is over the limit of 292 years", excerpt(text)))?;
    Ok(TimeDelta::nanoseconds(if unsigned.len() < text.len() { -nanos } else { nanos }))
}

pub(crate) fn format_time(time: &DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// In seconds, as CEL and Protocol Buffers write it: `5400s`, `0.25s`.
pub(crate) fn format_duration(length: TimeDelta) -> String {
    let sign = if length < TimeDelta::zero() { "-" } else { "" };
    let seconds = format!("{}.{:09}", length.num_seconds().abs(), length.subsec_nanos().abs());
    format!("{sign}{}s", seconds.trim_end_matches('0').trim_end_matches('.'))
}
