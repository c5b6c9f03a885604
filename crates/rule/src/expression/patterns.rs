//! Regular expressions and globs, compiled once.

use super::{Budget, Fault};
use crate::Name;
use crate::limits::{EXPRESSION_BYTES, REGEX_BYTES};
use quick_cache::sync::Cache;
use regex::{Regex, RegexBuilder};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

/// Charged once an evaluation for each pattern, cached or not, so that the cache cannot change a result.
const OPERATIONS_PER_PATTERN: usize = 20_000;

static COMPILED: LazyLock<Cache<Name, Arc<Regex>>> = LazyLock::new(|| Cache::new(256));

/// The patterns that one evaluation has used.
pub(super) type Patterns = BTreeMap<Name, Arc<Regex>>;

pub(super) fn matches(text: &str, pattern: &str, budget: &mut Budget) -> Result<bool, Fault> {
    budget.spend_bytes((text.len() + pattern.len()).saturating_mul(1 + pattern.len() / 64))?;
    if let Some(regex) = budget.patterns.get(pattern) {
        return Ok(regex.is_match(text));
    }
    budget.spend(OPERATIONS_PER_PATTERN)?;
    let regex = compile(pattern)?;
    Ok(budget.patterns.entry(pattern.into()).or_insert(regex).is_match(text))
}

pub(super) fn compile(pattern: &str) -> Result<Arc<Regex>, Fault> {
    if let Some(regex) = COMPILED.get(pattern) {
        return Ok(regex);
    }
    check_length(pattern)?;
    let built = RegexBuilder::new(pattern).size_limit(REGEX_BYTES).dfa_size_limit(REGEX_BYTES).nest_limit(50).build();
    let regex = Arc::new(built.map_err(|error| {
        match error {
            regex::Error::CompiledTooBig(_) => {
                Fault::limit(format!("the compiled pattern is over the limit of {} MiB", REGEX_BYTES >> 20))
            }
            // The lines before the last draw the pattern.
            error => Fault::other("not a regular expression")
                .with_data(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")),
        }
    })?);
    COMPILED.insert(pattern.into(), regex.clone());
    Ok(regex)
}

fn check_length(pattern: &str) -> Result<(), Fault> {
    if pattern.len() > EXPRESSION_BYTES {
        return Err(Fault::limit(format!("the pattern is over the limit of {EXPRESSION_BYTES} bytes")));
    }
    Ok(())
}

/// `*` and `?` stay between slashes, `**` crosses them, and `**/` may match nothing.
pub(super) fn glob_to_regex(glob: &str) -> Result<String, Fault> {
    const WILDCARDS: [(&str, &str); 4] = [("**/", "(?:.*/)?"), ("**", ".*"), ("*", "[^/]*"), ("?", "[^/]")];
    check_length(glob)?;
    let mut regex = String::from("(?s)^");
    let mut rest = glob;
    while let Some(place) = rest.find(['*', '?']) {
        let (literal, from_wildcard) = rest.split_at(place);
        let (wildcard, meaning) =
            WILDCARDS.iter().find(|(wildcard, _)| from_wildcard.starts_with(wildcard)).expect("one starts here");
        regex += &regex::escape(literal);
        regex += meaning;
        rest = &from_wildcard[wildcard.len()..];
    }
    Ok(regex + &regex::escape(rest) + "$")
}
