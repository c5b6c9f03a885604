//! The functions that expressions can call. Those not answered here are the `cel` crate's.

use super::node::Node;
use super::operators::{as_integer, integer, negate, truth};
use super::{Budget, Fault, cel_library, lists, macros, patterns, signal_url, types, within_limits};
use crate::Value;
use crate::problem::{Complaint, did_you_mean};
use crate::value::time::parse_duration;
use chrono::{DateTime, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::cmp::Ordering;
use std::fmt::{Display, Write};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    pub style: Style,
    /// Without the receiver.
    arguments: RangeInclusive<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// `f(x)`
    Global,
    /// `x.f()`
    Method,
}

const SIGNATURES: &[(Style, RangeInclusive<usize>, &str)] = &[
    (Style::Global, 0..=0, "optional.none"),
    (Style::Global, 1..=1, "!_ -_ size type dyn bool bytes double int uint string duration timestamp"),
    (Style::Global, 1..=1, "base64.encode base64.decode json.encode json.decode url.encode strings.quote lists.range"),
    (Style::Global, 1..=1, "math.abs math.sign math.sqrt math.ceil math.floor math.round math.trunc math.bitNot"),
    (Style::Global, 1..=1, "math.isFinite math.isInf math.isNaN optional.of optional.ofNonZeroValue"),
    (Style::Global, 2..=2, "matches glob math.bitAnd math.bitOr math.bitXor math.bitShiftLeft math.bitShiftRight"),
    (Style::Global, 1..=2, signal_url::FUNCTION),
    (Style::Global, 1..=usize::MAX, "math.greatest math.least"),
    (Style::Method, 0..=0, "size trim lowerAscii upperAscii reverse sort distinct hasValue value"),
    (Style::Method, 0..=1, "join flatten getFullYear getMonth getDate getDayOfMonth getDayOfWeek getDayOfYear"),
    (Style::Method, 0..=1, "getHours getMinutes getSeconds getMilliseconds"),
    (Style::Method, 1..=1, "contains startsWith endsWith matches glob charAt or orValue"),
    (Style::Method, 1..=2, "indexOf lastIndexOf split substring format"),
    (Style::Method, 2..=2, "slice"),
    (Style::Method, 2..=3, "replace"),
];

pub(super) static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let rows = SIGNATURES.iter().map(|(style, arguments, names)| {
        names.split(' ').map(|name| Function { name, style: *style, arguments: arguments.clone() })
    });
    rows.flatten().collect()
});

/// All but RFC 3986's unreserved characters, so that the result is safe in a path and in a query.
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl Function {
    pub fn mismatch(&self, arguments: &[Value]) -> Fault {
        let types: Vec<_> = arguments.iter().map(Value::type_name).collect();
        Fault::other(format!("`{}` does not work on {}", self.name, types.join(" and ")))
    }

    pub fn failure(&self, cause: impl Display) -> Fault {
        Fault::other(format!("`{}` failed", self.name)).with_data(cause)
    }
}

pub(super) fn exists(name: &str) -> bool {
    FUNCTIONS.iter().any(|function| function.name == name)
}

pub(super) fn is_namespace(word: &str) -> bool {
    FUNCTIONS.iter().any(|function| function.name.split_once('.').is_some_and(|(namespace, _)| namespace == word))
}

pub(super) fn find(name: &str, style: Style, arguments: usize) -> Result<&'static Function, Complaint> {
    let Some(function) = FUNCTIONS.iter().find(|function| function.name == name && function.style == style) else {
        let names = FUNCTIONS.iter().map(|function| function.name).chain(macros::MACROS.map(|(name, _)| name));
        let help = match style {
            Style::Global if names.clone().any(|known| known == name) => Some(format!("write `x.{name}(...)`")),
            Style::Method if exists(name) => Some(format!("write `{name}(x)`")),
            _ => did_you_mean(name, names),
        };
        return Err(Complaint { message: format!("unknown function `{name}`"), help });
    };
    if function.arguments.contains(&arguments) {
        return Ok(function);
    }
    let expected = match function.arguments.clone().into_inner() {
        (1, 1) => "1 argument".to_owned(),
        (least, most) if least == most => format!("{least} arguments"),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    };
    Err(Complaint::new(format!("`{name}` takes {expected}, not {arguments}")))
}

/// Checks a literal duration, pattern or signal name now, so that it cannot fail an execution later.
pub(super) fn prepare(function: &'static Function, arguments: Vec<Node>) -> Result<Node, Complaint> {
    match (function.name, arguments.last().and_then(Node::as_constant).and_then(Value::as_str)) {
        ("duration", Some(text)) => {
            return Ok(Node::Constant(Value::Duration(parse_duration(text).map_err(Complaint::new)?)));
        }
        (signal_url::FUNCTION, _) => {
            if let Some(name) = arguments[0].as_constant() {
                signal_url::signal_name(name).map_err(|fault| Complaint::new(fault.to_string()))?;
            }
            return Ok(Node::SignalUrl(arguments));
        }
        ("matches", Some(pattern)) => {
            patterns::compile(pattern).map_err(|fault| Complaint::new(fault.to_string()))?;
        }
        _ => {}
    }
    Ok(Node::Call(function, arguments))
}

pub(super) fn call(function: &Function, arguments: &[Value], budget: &mut Budget) -> Result<Value, Fault> {
    use Value::{Float, Int, List, Text, Time, UInt};
    let result = match (function.name, arguments) {
        ("!_", [value]) => (!truth(value)?).into(),
        ("-_", [value]) => negate(value)?,
        ("size", [value]) => (size(value, budget)?.ok_or_else(|| function.mismatch(arguments))? as u64).into(),
        ("type", [value]) => types::type_of(value).into(),

        ("optional.none", []) => Value::Null,
        ("optional.ofNonZeroValue", [value]) if is_zero(value) => Value::Null,
        ("value", [Value::Null]) => return Err(Fault::missing("the optional value is absent")),
        ("dyn" | "value" | "optional.of" | "optional.ofNonZeroValue", [value]) => value.clone(),
        ("hasValue", [value]) => (!value.is_null()).into(),

        // The library reads bytes as UTF-8.
        ("string", [value]) if !matches!(value, Value::Bytes(_)) => {
            budget.spend_bytes(value.size())?;
            value.to_text().into()
        }
        ("int", [number @ UInt(_)]) | ("duration", [number @ Value::Duration(_)]) => number.clone(),
        ("duration", [Text(text)]) => {
            budget.spend(text.len())?;
            Value::Duration(parse_duration(text).map_err(|cause| function.failure(cause))?)
        }
        // The library gives the whole length, and CEL's definition only the part below a second.
        ("getMilliseconds", [Value::Duration(length)]) => i64::from(length.subsec_millis()).into(),
        ("format", [Time(time), Text(pattern)]) => format_time(function, time, pattern, "UTC", budget)?,
        ("format", [Time(time), Text(pattern), Text(zone)]) => format_time(function, time, pattern, zone, budget)?,

        ("matches", [Text(text), Text(pattern)]) => patterns::matches(text, pattern, budget)?.into(),
        ("glob", [Text(text), Text(glob)]) => {
            budget.spend(glob.len())?;
            patterns::matches(text, &patterns::glob_to_regex(glob)?, budget)?.into()
        }
        ("json.encode", [value]) => {
            budget.spend(value.size() / 4)?;
            value.to_json().into()
        }
        ("json.decode", [Text(text)]) => {
            budget.spend(text.len() / 2)?;
            Value::from_json(text).map_err(|cause| function.failure(cause))?
        }
        ("url.encode", [value @ (Text(_) | Int(_) | UInt(_) | Float(_) | Value::Bool(_) | Time(_))]) => {
            budget.spend(value.size() / 4)?;
            utf8_percent_encode(&value.to_text(), URL_ESCAPED).to_string().into()
        }

        ("lists.range", [length]) => lists::range(length, budget)?,
        ("slice", [List(items), start, end]) => lists::slice(items, start, end, budget)?,
        ("reverse", [List(items)]) => lists::reverse(items, budget)?,
        ("flatten", [List(items), levels @ ..]) => lists::flatten(items, levels.first(), budget)?,
        ("distinct", [List(items)]) => lists::distinct(items, budget)?,
        ("sort", [List(items)]) => lists::sort_by(items, items, budget)?,
        ("join", [List(items)]) => lists::join(items, "", budget)?,
        ("join", [List(items), Text(separator)]) => lists::join(items, separator, budget)?,

        ("math.greatest", [List(items)]) => lists::extreme(items, Ordering::Greater, budget)?,
        ("math.greatest", items) => lists::extreme(items, Ordering::Greater, budget)?,
        ("math.least", [List(items)]) => lists::extreme(items, Ordering::Less, budget)?,
        ("math.least", items) => lists::extreme(items, Ordering::Less, budget)?,
        ("math.ceil" | "math.floor" | "math.round" | "math.trunc", [whole @ (Int(_) | UInt(_))]) => whole.clone(),
        ("math.ceil" | "math.floor" | "math.round" | "math.trunc", _) => {
            let rounded = cel_library::call(function, arguments, budget)?;
            as_integer(&rounded).and_then(|number| integer(number).ok()).unwrap_or(rounded)
        }
        _ => cel_library::call(function, arguments, budget)?,
    };
    within_limits(result)
}

fn size(value: &Value, budget: &mut Budget) -> Result<Option<usize>, Fault> {
    Ok(match value {
        Value::Text(text) => {
            budget.spend_bytes(text.len())?;
            Some(text.chars().count())
        }
        Value::Bytes(bytes) => Some(bytes.len()),
        Value::List(list) => Some(list.len()),
        Value::Map(map) => Some(map.len()),
        _ => None,
    })
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Bool(truth) => !truth,
        Value::Text(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::List(list) => list.is_empty(),
        Value::Map(map) => map.is_empty(),
        Value::Duration(length) => length.is_zero(),
        other => as_integer(other) == Some(0),
    }
}

fn format_time(
    function: &Function,
    time: &DateTime<Utc>,
    pattern: &str,
    zone: &str,
    budget: &mut Budget,
) -> Result<Value, Fault> {
    // Two characters of a pattern can give thirty.
    budget.spend(pattern.len().saturating_mul(4))?;
    let zone: chrono_tz::Tz = zone.parse().map_err(|_| function.failure(format_args!("unknown time zone `{zone}`")))?;
    let mut text = String::new();
    write!(text, "{}", time.with_timezone(&zone).format(pattern))
        .map_err(|_| function.failure(format_args!("`{pattern}` is not a strftime pattern")))?;
    Ok(text.into())
}
