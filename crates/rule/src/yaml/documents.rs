//! Files that hold several rules.

use super::read;
use crate::{Problem, Problems, Value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// The line of the file, from 1, at which `source` starts.
    pub first_line: usize,
    pub source: String,
    pub rule_id: Option<String>,
}

/// Removes what editors add, so that an unchanged rule compares equal.
pub fn normalise(source: &str) -> String {
    source.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Drops empty documents. Fails only on what is not YAML, with lines counted in the whole file.
pub fn split_documents(file: &str) -> Result<Vec<Document>, Problems> {
    let (mut documents, mut problems) = (Vec::new(), Vec::new());
    for (first_line, source) in cut_at_markers(&normalise(file)) {
        // A directive belongs to no rule, and does not parse without its marker.
        if source.lines().all(|line| line.starts_with('%') || is_blank(line)) {
            continue;
        }
        match read(&source, &mut Vec::new()) {
            Ok(None) => {}
            Ok(Some(root)) => {
                let rule_id =
                    root.get("id").and_then(|id| id.as_scalar()).filter(|id| !id.is_null()).map(Value::to_text);
                documents.push(Document { first_line, source, rule_id });
            }
            Err(finding) => {
                let problem = finding.locate(&source);
                problems.push(Problem { line: problem.line + first_line - 1, ..problem });
            }
        }
    }
    if problems.is_empty() { Ok(documents) } else { Err(Problems(problems)) }
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

/// YAML forbids these markers at the start of a line everywhere else, even in a string.
fn cut_at_markers(file: &str) -> Vec<(usize, String)> {
    let mut parts = Vec::new();
    let mut part = (1, String::new());
    for (line, number) in file.split_inclusive('\n').zip(1..) {
        let after_marker = line.strip_prefix("---").or(line.strip_prefix("..."));
        match after_marker.filter(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            Some(rest) if is_blank(rest) => parts.push(std::mem::replace(&mut part, (number + 1, String::new()))),
            Some(_) => parts.push(std::mem::replace(&mut part, (number, line.to_owned()))),
            None => part.1 += line,
        }
    }
    parts.push(part);
    parts
}
