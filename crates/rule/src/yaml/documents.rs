//! Files that hold several rules and sources.

use super::read;
use crate::problem::{Complaint, Position};
use crate::{Problem, Problems, Value, compile, compile_source};
use std::fmt;

#[derive(Debug, Clone)]
pub struct Document {
    /// The line of the file, from 1, at which `source` starts.
    pub first_line: usize,
    pub source: String,
    pub kind: DocumentKind,
    /// A rule's `id`, or a source's name.
    pub name: Option<String>,
    name_at: Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DocumentKind {
    Rule,
    Source,
}

impl DocumentKind {
    /// The key that holds such a document's name.
    pub fn naming_key(self) -> &'static str {
        match self {
            DocumentKind::Rule => "id",
            DocumentKind::Source => "source",
        }
    }
}

impl fmt::Display for DocumentKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            DocumentKind::Rule => "rule",
            DocumentKind::Source => "source",
        })
    }
}

impl Document {
    /// Counts their lines in the whole file. `default_name` serves if the document has none.
    pub fn problems(&self, default_name: Option<&str>) -> Vec<Problem> {
        let name = default_name.filter(|_| self.name.is_none());
        let problems = match self.kind {
            DocumentKind::Rule => compile(&self.source, name).err(),
            DocumentKind::Source => compile_source(&self.source, name).err(),
        };
        problems.into_iter().flat_map(|Problems(problems)| problems).map(|problem| self.in_file(problem)).collect()
    }

    /// A problem that points at the document's name, or at its start if it has none.
    pub fn problem_with_name(&self, message: String, help: &str) -> Problem {
        self.in_file(Complaint::new(message).help(help).at(self.name_at).locate(&self.source))
    }

    fn in_file(&self, problem: Problem) -> Problem {
        Problem { line: problem.line + self.first_line - 1, ..problem }
    }
}

/// Removes what editors add, so that an unchanged rule compares equal.
pub fn normalise(source: &str) -> String {
    source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Drops empty documents. Keeps one that is not YAML, so that it hides no problem of the others.
pub fn split_documents(file: &str) -> Vec<Document> {
    let parts = cut_at_markers(&normalise(file)).into_iter();
    // A directive belongs to no rule, and does not parse without its marker.
    let parts = parts.filter(|(_, source)| !source.lines().all(|line| line.starts_with('%') || is_blank(line)));
    let documents = parts.filter_map(|(first_line, source)| {
        // Joined files may each bring a byte order mark.
        let source = normalise(&source);
        let root = read(&source, &mut Vec::new()).transpose()?.ok();
        // A rule with a stray `source` is still a rule.
        let is_source = root.as_ref().is_some_and(|root| root.get("source").is_some() && root.get("steps").is_none());
        let kind = if is_source { DocumentKind::Source } else { DocumentKind::Rule };
        let node = root.as_ref().and_then(|root| root.get(kind.naming_key()));
        let name = node.and_then(|node| node.as_scalar()).filter(|name| !name.is_null()).map(Value::to_text);
        let name_at = node.or(root.as_ref()).map_or(Position::START, |node| node.at);
        Some(Document { first_line, source, kind, name, name_at })
    });
    documents.collect()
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
