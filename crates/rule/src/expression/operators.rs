//! Arithmetic and comparison, with one kind of number: integers stay exact, and mix with floats.

use super::{Budget, Fault, within_limits};
use crate::Value;
use chrono::{DateTime, Datelike, TimeDelta, Utc};
use std::borrow::Cow;
use std::cmp::Ordering;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

/// By their names in CEL's syntax tree.
const OPERATORS: [(&str, Operator); 12] = [
    ("_+_", Operator::Add),
    ("_-_", Operator::Subtract),
    ("_*_", Operator::Multiply),
    ("_/_", Operator::Divide),
    ("_%_", Operator::Remainder),
    ("_==_", Operator::Equal),
    ("_!=_", Operator::NotEqual),
    ("_<_", Operator::Less),
    ("_<=_", Operator::LessOrEqual),
    ("_>_", Operator::Greater),
    ("_>=_", Operator::GreaterOrEqual),
    ("@in", Operator::In),
];

impl Operator {
    pub fn named(name: &str) -> Option<Operator> {
        OPERATORS.iter().find(|(candidate, _)| *candidate == name).map(|(_, operator)| *operator)
    }

    pub fn apply(self, left: &Value, right: &Value, budget: &mut Budget) -> Result<Value, Fault> {
        let answer = match self {
            Operator::Equal => equal(left, right, budget)?,
            Operator::NotEqual => !equal(left, right, budget)?,
            Operator::Less => order(left, right, budget)?.is_lt(),
            Operator::LessOrEqual => order(left, right, budget)?.is_le(),
            Operator::Greater => order(left, right, budget)?.is_gt(),
            Operator::GreaterOrEqual => order(left, right, budget)?.is_ge(),
            Operator::In => self.is_within(left, right, budget)?,
            _ => return self.calculate(left, right, budget),
        };
        Ok(answer.into())
    }

    fn is_within(self, wanted: &Value, container: &Value, budget: &mut Budget) -> Result<bool, Fault> {
        match container {
            Value::List(list) => {
                for item in list.iter() {
                    if equal(wanted, item, budget)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Value::Map(map) => {
                budget.spend_bytes(wanted.as_str().map_or(0, str::len))?;
                Ok(as_key(wanted).is_ok_and(|key| map.get(&key).is_some()))
            }
            _ => Err(self.mismatch(wanted, container)),
        }
    }

    fn calculate(self, left: &Value, right: &Value, budget: &mut Budget) -> Result<Value, Fault> {
        use Operator::{Add, Subtract};
        if let (Some(a), Some(b)) = (exact(left), exact(right)) {
            return self.on_integers(a, b);
        }
        if let (Some(a), Some(b)) = (as_float(left), as_float(right)) {
            return self.on_floats(a, b);
        }
        match (left, self, right) {
            (Value::Text(a), Add, Value::Text(b)) => {
                budget.reserve(a.len() + b.len())?;
                Ok([&**a, &**b].concat().into())
            }
            (Value::Bytes(a), Add, Value::Bytes(b)) => {
                budget.reserve(a.len() + b.len())?;
                Ok(Value::Bytes([&**a, &**b].concat().into()))
            }
            (Value::List(a), Add, Value::List(b)) => {
                budget.spend(a.len() + b.len())?;
                within_limits([&**a, &**b].concat().into())
            }
            (Value::Time(at), Add, Value::Duration(by)) | (Value::Duration(by), Add, Value::Time(at)) => {
                time(at.checked_add_signed(*by))
            }
            (Value::Time(at), Subtract, Value::Duration(by)) => time(at.checked_sub_signed(*by)),
            (Value::Time(a), Subtract, Value::Time(b)) => duration(Some(*a - *b)),
            (Value::Duration(a), Add, Value::Duration(b)) => duration(a.checked_add(b)),
            (Value::Duration(a), Subtract, Value::Duration(b)) => duration(a.checked_sub(b)),
            _ => Err(self.mismatch(left, right)),
        }
    }

    fn on_integers(self, a: i128, b: i128) -> Result<Value, Fault> {
        match self {
            Operator::Add => integer(a + b),
            Operator::Subtract => integer(a - b),
            Operator::Multiply => integer(a.saturating_mul(b)),
            Operator::Divide if b != 0 && a % b == 0 => integer(a / b),
            Operator::Remainder if b != 0 => integer(a % b),
            _ => self.on_floats(a as f64, b as f64),
        }
    }

    fn on_floats(self, a: f64, b: f64) -> Result<Value, Fault> {
        float(match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            _ if b == 0.0 => return Err(Fault::other("division by zero")),
            Operator::Divide => a / b,
            _ => a % b,
        })
    }

    fn mismatch(self, left: &Value, right: &Value) -> Fault {
        let name = OPERATORS.iter().find(|(_, operator)| *operator == self).map_or("", |(name, _)| name);
        let symbol = name.trim_matches(['_', '@']);
        Fault::other(format!("`{symbol}` does not work on {} and {}", left.type_name(), right.type_name()))
    }
}

pub(super) fn negate(value: &Value) -> Result<Value, Fault> {
    match (value, exact(value)) {
        (_, Some(number)) => integer(-number),
        (Value::Float(number), _) => Ok(Value::Float(-number)),
        (Value::Duration(length), _) => Ok(Value::Duration(-*length)),
        _ => Err(Fault::other(format!("`-` does not work on {}", value.type_name()))),
    }
}

pub(super) fn truth(value: &Value) -> Result<bool, Fault> {
    value.as_bool().ok_or_else(|| Fault::other(format!("expected true or false, found {}", value.type_name())))
}

/// Values of different kinds are unequal, but 1 equals 1.0.
pub(super) fn equal(left: &Value, right: &Value, budget: &mut Budget) -> Result<bool, Fault> {
    budget.spend(1)?;
    match (left, right) {
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !equal(a, b, budget)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Map(a), Value::Map(b)) if a.len() == b.len() => {
            for (key, a) in a.iter() {
                budget.spend_bytes(key.len())?;
                if !b.get(key).map_or(Ok(false), |b| equal(a, b, budget))? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Null, Value::Null) => Ok(true),
        _ => {
            spend_on_comparing(left, right, budget)?;
            Ok(compare(left, right) == Some(Ordering::Equal))
        }
    }
}

pub(super) fn order(left: &Value, right: &Value, budget: &mut Budget) -> Result<Ordering, Fault> {
    spend_on_comparing(left, right, budget)?;
    compare(left, right)
        .ok_or_else(|| Fault::other(format!("cannot compare {} with {}", left.type_name(), right.type_name())))
}

fn spend_on_comparing(left: &Value, right: &Value, budget: &mut Budget) -> Result<(), Fault> {
    match (left, right) {
        (Value::Text(_), Value::Text(_)) | (Value::Bytes(_), Value::Bytes(_)) => {
            budget.spend_bytes(left.size().min(right.size()))
        }
        _ => Ok(()),
    }
}

pub(super) fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Text(a), Value::Text(b)) => Some(str::cmp(a, b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Time(a), Value::Time(b)) => Some(a.cmp(b)),
        (Value::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
        _ => match (as_integer(left), as_integer(right)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            // One has a fraction or is beyond 64 bits, so rounding the other cannot change the order.
            _ => as_float(left)?.partial_cmp(&as_float(right)?),
        },
    }
}

fn exact(value: &Value) -> Option<i128> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::UInt(number) => Some((*number).into()),
        _ => None,
    }
}

/// Also takes a float without a fraction.
pub(super) fn as_integer(value: &Value) -> Option<i128> {
    match value {
        Value::Float(number) => (number.fract() == 0.0 && number.abs() < 1e30).then_some(*number as i128),
        _ => exact(value),
    }
}

pub(super) fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Float(number) => Some(*number),
        _ => exact(value).map(|number| number as f64),
    }
}

/// As in JSON, every key is text: `m[7]` is `m["7"]`.
pub(crate) fn as_key(value: &Value) -> Result<Cow<'_, str>, Fault> {
    match value {
        Value::Text(text) => Ok(Cow::Borrowed(text)),
        Value::Bool(_) | Value::Int(_) | Value::UInt(_) | Value::Float(_) => Ok(value.to_text().into()),
        other => Err(Fault::other(format!("{} cannot be a key", other.type_name()))),
    }
}

pub(super) fn integer(number: i128) -> Result<Value, Fault> {
    i64::try_from(number)
        .map(Value::Int)
        .or_else(|_| u64::try_from(number).map(Value::UInt))
        .map_err(|_| Fault::other("an integer overflows 64 bits"))
}

pub(super) fn float(number: f64) -> Result<Value, Fault> {
    if number.is_finite() { Ok(Value::Float(number)) } else { Err(Fault::other("the result is not a finite number")) }
}

/// RFC 3339 can write only these years.
fn time(time: Option<DateTime<Utc>>) -> Result<Value, Fault> {
    let time = time.filter(|time| (1..=9999).contains(&time.year()));
    time.map(Value::Time).ok_or_else(|| Fault::other("a time is outside the years 1 to 9999"))
}

/// CEL holds a duration as 64 bits of nanoseconds.
fn duration(length: Option<TimeDelta>) -> Result<Value, Fault> {
    let length = length.filter(|length| length.num_nanoseconds().is_some());
    length.map(Value::Duration).ok_or_else(|| Fault::other("a duration is over the limit of 292 years"))
}
