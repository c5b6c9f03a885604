//! CEL's list functions. They share the items instead of copying them, and let integers and floats mix.

use super::operators::{as_integer, compare, order};
use super::{Budget, Fault};
use crate::Value;
use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt::Write;

fn count(value: &Value) -> Result<usize, Fault> {
    as_integer(value)
        .and_then(|number| usize::try_from(number).ok())
        .ok_or_else(|| Fault::other("expected a whole number that is not negative"))
}

pub(super) fn range(length: &Value, budget: &mut Budget) -> Result<Value, Fault> {
    let length = count(length)?;
    budget.spend(length)?;
    Ok((0..length as i64).map(Value::Int).collect::<Vec<_>>().into())
}

pub(super) fn slice(items: &[Value], start: &Value, end: &Value, budget: &mut Budget) -> Result<Value, Fault> {
    let (start, end) = (count(start)?, count(end)?);
    let part = items.get(start..end).ok_or_else(|| {
        Fault::other("the slice is out of range").with_data(format_args!("{start} to {end} of {} items", items.len()))
    })?;
    budget.spend(part.len())?;
    Ok(part.to_vec().into())
}

pub(super) fn reverse(items: &[Value], budget: &mut Budget) -> Result<Value, Fault> {
    budget.spend(items.len())?;
    Ok(items.iter().rev().cloned().collect::<Vec<_>>().into())
}

pub(super) fn flatten(items: &[Value], levels: Option<&Value>, budget: &mut Budget) -> Result<Value, Fault> {
    fn gather(items: &[Value], levels: usize, flat: &mut Vec<Value>, budget: &mut Budget) -> Result<(), Fault> {
        budget.spend(items.len())?;
        for item in items {
            match item {
                Value::List(inner) if levels > 0 => gather(inner, levels - 1, flat, budget)?,
                _ => flat.push(item.clone()),
            }
        }
        Ok(())
    }
    let mut flat = Vec::new();
    gather(items, levels.map_or(Ok(1), count)?, &mut flat, budget)?;
    Ok(flat.into())
}

pub(super) fn join(items: &[Value], separator: &str, budget: &mut Budget) -> Result<Value, Fault> {
    budget.spend(items.len())?;
    let not_text =
        |item: &Value| Fault::other(format!("`join` needs a list of text, found {} in it", item.type_name()));
    let parts = items.iter().map(|item| item.as_str().ok_or_else(|| not_text(item))).collect::<Result<Vec<_>, _>>()?;
    let separators = separator.len().saturating_mul(parts.len().saturating_sub(1));
    budget.reserve(parts.iter().fold(separators, |bytes, part| bytes.saturating_add(part.len())))?;
    Ok(parts.join(separator).into())
}

/// Keeps the first of equal items.
pub(super) fn distinct(items: &[Value], budget: &mut Budget) -> Result<Value, Fault> {
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for item in items {
        budget.spend(1 + item.size() / 4)?;
        let mut identity = String::new();
        write_identity(item, &mut identity).expect("a string takes any text");
        if seen.insert(identity) {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

/// Writes the same text for two values exactly when `==` holds between them.
fn write_identity(value: &Value, out: &mut String) -> std::fmt::Result {
    match (value, as_integer(value)) {
        (_, Some(number)) => write!(out, "{number},"),
        (Value::List(list), _) => {
            write!(out, "[{}:", list.len())?;
            list.iter().try_for_each(|item| write_identity(item, out))
        }
        (Value::Map(map), _) => {
            write!(out, "{{{}:", map.len())?;
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            entries.into_iter().try_for_each(|(key, value)| write!(out, "{key:?}").and(write_identity(value, out)))
        }
        (scalar, _) => write!(out, "{scalar:?},"),
    }
}

/// Stable. `keys` has one key for each item.
pub(super) fn sort_by(items: &[Value], keys: &[Value], budget: &mut Budget) -> Result<Value, Fault> {
    let rounds = keys.len().checked_ilog2().unwrap_or(0) as usize + 1;
    for key in keys {
        order(&keys[0], key, budget)?;
        budget.spend(rounds * (1 + key.size() / 64))?;
    }
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    pairs.sort_by(|(a, _), (b, _)| compare(a, b).expect("each key compares with the first"));
    Ok(pairs.into_iter().map(|(_, item)| item.clone()).collect::<Vec<_>>().into())
}

/// The greatest or the least.
pub(super) fn extreme(items: &[Value], wanted: Ordering, budget: &mut Budget) -> Result<Value, Fault> {
    budget.spend(items.len())?;
    let mut best = items.first().ok_or_else(|| Fault::other("an empty list has no greatest or least item"))?;
    for item in items {
        if order(item, best, budget)? == wanted {
            best = item;
        }
    }
    Ok(best.clone())
}
