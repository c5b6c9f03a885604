//! The data that rules work on: JSON, plus bytes, times and durations.

mod encoding;
mod json;
mod list;
mod map;
#[cfg(test)]
mod tests;
mod text;
pub(crate) mod time;

pub use json::JsonError;
pub use list::List;
pub use map::Map;
pub use text::Text;

use crate::Name;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use std::sync::Arc;

/// Immutable, and cloned in constant time.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Only above `i64::MAX`, so that an integer has one form.
    UInt(u64),
    /// Always finite.
    Float(f64),
    Text(Text),
    Bytes(Arc<[u8]>),
    List(List),
    Map(Map),
    Time(DateTime<Utc>),
    Duration(TimeDelta),
}

impl Value {
    /// Keeps the order of the entries. A later duplicate key replaces the value.
    pub fn map<K: Into<Name>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
        Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(truth) = self { Some(*truth) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Value::Int(number) = self { Some(*number) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Value::List(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    /// For messages: "a list", "null".
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::UInt(_) | Value::Float(_) => "a number",
            Value::Text(_) => "text",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Time(_) => "a time",
            Value::Duration(_) => "a duration",
        }
    }

    /// About the bytes of its compact JSON, not counting escapes. Takes constant time.
    pub fn size(&self) -> usize {
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        match self {
            Value::Null | Value::Bool(true) => 4,
            Value::Bool(false) => 5,
            Value::Int(number) => digits(number.unsigned_abs()) + usize::from(*number < 0),
            Value::UInt(number) => digits(*number),
            Value::Float(number) => compact_str::format_compact!("{number:?}").len(),
            Value::Text(text) => text.len() + 2,
            Value::Bytes(bytes) => bytes.len().div_ceil(3) * 4 + 2,
            Value::List(list) => list.extent().size,
            Value::Map(map) => map.extent().size,
            Value::Time(_) => 22,
            Value::Duration(_) => 8,
        }
    }

    /// 1 for a scalar, and one more for each list or map around it. Takes constant time.
    pub fn depth(&self) -> usize {
        match self {
            Value::List(list) => list.extent().depth,
            Value::Map(map) => map.extent().depth,
            _ => 1,
        }
    }

    /// As `${{ }}` interpolates it: text as it is, the rest as JSON without outer quotes, and 5.0 as 5.
    pub fn to_text(&self) -> String {
        match self {
            Value::Text(text) => String::from(&**text),
            Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes),
            Value::Time(moment) => time::format_time(moment),
            Value::Duration(length) => time::format_duration(*length),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).to_string(),
            _ => self.to_json(),
        }
    }
}

/// The size and depth of a list or map, computed once.
#[derive(Clone, Copy)]
struct Extent {
    size: usize,
    depth: usize,
}

impl Extent {
    /// Takes each member with the bytes that its key adds.
    fn around<'a>(members: impl Iterator<Item = (usize, &'a Value)>) -> Extent {
        let (size, depth) = members.fold((1_usize, 1), |(size, depth), (key_size, value)| {
            (size.saturating_add(key_size + 1).saturating_add(value.size()), value.depth().max(depth))
        });
        Extent { size: size.max(2), depth: depth + 1 }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Value::Bool(truth)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Value {
        Value::Int(number)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Value {
        i64::try_from(number).map_or(Value::UInt(number), Value::Int)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        text.as_str().into()
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Value {
        Value::List(items.into())
    }
}
