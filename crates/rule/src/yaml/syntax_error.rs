//! Explains a YAML syntax error. Most come from an expression that only lacks quotes.

use crate::problem::{Complaint, Finding, excerpt};
use crate::template::OPENER;
use granit_parser::{Parser, ScanError};

pub(super) fn explain(error: &ScanError, source: &str) -> Finding {
    let help = source.lines().nth(error.marker().line().saturating_sub(1)).and_then(quoting_help);
    Complaint { message: format!("not valid YAML: {}", error.info()), help }.at(error.marker().into())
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
