//! Explains a YAML syntax error. Most come from an expression that only lacks quotes.

use crate::problem::{Complaint, Finding, excerpt};
use crate::template::OPENER;
use granit_parser::{Parser, ScanError};

pub(super) fn explain(error: &ScanError, source: &str) -> Finding {
    let line = source.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let help = spacing_help(line, source).or_else(|| quoting_help(line));
    Complaint { message: format!("not valid YAML: {}", error.info()), help }.at(error.marker().into())
}

/// These cannot be seen. A no-break space, as text copied from a page has, often fails only on a later line.
fn spacing_help(line: &str, source: &str) -> Option<String> {
    if line.trim_start_matches(' ').starts_with('\t') {
        return Some("indent with spaces, not tabs".to_owned());
    }
    let is_pasted = |line: &str| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
    let place = source.lines().position(is_pasted)?;
    Some(format!("line {} has a no-break space where YAML needs a plain one", place + 1))
}

fn quoting_help(line: &str) -> Option<String> {
    let (key, value) = line.split_once(": ")?;
    let value = value.trim();
    let in_brackets = key.contains(['{', '[']) || value.starts_with(['{', '[']);
    if in_brackets && line.contains(OPENER) {
        return Some("inside `{ }` or `[ ]`, a value with `${{ }}` needs quotes".to_owned());
    }
    let continues = in_brackets && !value.ends_with(')') || value.ends_with(',') || key.contains('"');
    let fails_alone = Parser::new_from_str(&format!("key: {value}")).any(|event| event.is_err());
    (fails_alone && !continues).then(|| format!("put the value in quotes: '{}'", excerpt(&value.replace('\'', "''"))))
}
