//! Calls the functions that the `cel` crate ships: conversions, text, mathematics, base64 and the parts of a time.

use super::functions::{Function, Style};
use super::operators::{as_float, as_integer, float, integer};
use super::{Budget, Fault};
use crate::Value;
use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelDuration, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp,
    CelUInt,
};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, extensions};
use std::collections::HashMap;
use std::sync::LazyLock;

static LIBRARY: LazyLock<Env> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [extensions::strings, extensions::math, extensions::encoders] {
        env.add_extension(extension).expect("the extensions do not overlap");
    }
    env
});

pub(super) fn call(function: &Function, arguments: &[Value], budget: &mut Budget) -> Result<Value, Fault> {
    spend_ahead(function.name, arguments, budget)?;
    // The library tells 2 from 2.0, and rules do not.
    let as_integers = |value: &Value| as_integer(value).and_then(|number| integer(number).ok());
    let as_unsigned = |value: &Value| as_integer(value).and_then(|number| number.try_into().ok()).map(Value::UInt);
    let as_floats = |value: &Value| as_float(value).map(Value::Float);
    let converted = |convert: &dyn Fn(&Value) -> Option<Value>| {
        let arguments: Vec<_> = arguments.iter().map(|value| convert(value).unwrap_or_else(|| value.clone())).collect();
        call_overload(function, &arguments)
    };
    let result = call_overload(function, arguments)
        .or_else(|| converted(&as_integers))
        .or_else(|| converted(&as_unsigned))
        .or_else(|| converted(&as_floats))
        .ok_or_else(|| function.mismatch(arguments))??;
    budget.spend_bytes(result.size())?;
    Ok(result)
}

/// Refuses a call before it can take long or build something huge.
fn spend_ahead(name: &str, arguments: &[Value], budget: &mut Budget) -> Result<(), Fault> {
    if let ("startsWith" | "endsWith", [_, part]) = (name, arguments) {
        return budget.spend_bytes(part.size());
    }
    budget.spend_bytes(arguments.iter().map(Value::size).sum())?;
    let occurrences = |text: &str, part: &str, most: Option<&Value>| {
        let most = most.and_then(as_integer).and_then(|most| usize::try_from(most).ok());
        text.matches(part).take(most.unwrap_or(usize::MAX)).count()
    };
    match (name, arguments) {
        ("replace", [Value::Text(text), Value::Text(old), Value::Text(new), most @ ..]) => {
            let count = occurrences(text, old, most.first());
            budget.reserve((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))
        }
        ("split", [Value::Text(text), Value::Text(separator), most @ ..]) => {
            budget.spend(8 * occurrences(text, separator, most.first()))
        }
        ("indexOf" | "lastIndexOf", [Value::Text(text), Value::Text(part), ..]) => {
            budget.spend_bytes(text.len().saturating_mul(1 + part.len() / 16))
        }
        // One number can be written with hundreds of digits.
        ("format", [_, values @ Value::List(list)]) => budget.spend(32 * list.len() + values.size()),
        _ => Ok(()),
    }
}

/// `None` if the function takes no such types.
fn call_overload(function: &Function, arguments: &[Value]) -> Option<Result<Value, Fault>> {
    let arguments: Vec<CowVal<'_, '_>> = arguments.iter().map(|value| to_cel(value).into()).collect();
    let overload = LIBRARY.function(function.name)?.find_overload(function.style == Style::Method, &arguments)?;
    Some(overload(arguments).map_err(|error| function.failure(cause(error))).and_then(|result| from_cel(&*result)))
}

fn cause(error: ExecutionError) -> String {
    match error {
        ExecutionError::FunctionError { message, .. } => message,
        other => other.to_string(),
    }
}

/// Text and bytes are borrowed.
fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::Int(number) => Box::new(CelInt::from(*number)),
        Value::UInt(number) => Box::new(CelUInt::from(*number)),
        Value::Float(number) => Box::new(CelDouble::from(*number)),
        Value::Text(text) => Box::new(CelString::from(&**text)),
        Value::Bytes(bytes) => Box::new(CelBytes::from(&**bytes)),
        Value::Time(time) => Box::new(CelTimestamp::from(time.fixed_offset())),
        Value::Duration(length) => Box::new(CelDuration::from(*length)),
        Value::List(list) => Box::new(CelList::from(list.iter().map(to_cel).collect::<Vec<_>>())),
        // Only `format` takes a map, and it sorts the keys.
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| (CelMapKey::from(key.as_str()), to_cel(value)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

fn from_cel(result: &dyn Val) -> Result<Value, Fault> {
    if let Some(text) = result.downcast_ref::<CelString>() {
        Ok(text.inner().into())
    } else if let Some(truth) = result.downcast_ref::<CelBool>() {
        Ok((*truth.inner()).into())
    } else if let Some(number) = result.downcast_ref::<CelInt>() {
        Ok((*number.inner()).into())
    } else if let Some(number) = result.downcast_ref::<CelUInt>() {
        Ok((*number.inner()).into())
    } else if let Some(number) = result.downcast_ref::<CelDouble>() {
        float(*number.inner())
    } else if let Some(bytes) = result.downcast_ref::<CelBytes>() {
        Ok(Value::Bytes(bytes.inner().into()))
    } else if let Some(time) = result.downcast_ref::<CelTimestamp>() {
        Ok(Value::Time(time.inner().to_utc()))
    } else if let Some(list) = result.downcast_ref::<CelList>() {
        Ok(list.inner().iter().map(|item| from_cel(item.as_ref())).collect::<Result<Vec<_>, _>>()?.into())
    } else {
        Err(Fault::other(format!("a function gave a {}, which rules cannot hold", result.get_type().name())))
    }
}
