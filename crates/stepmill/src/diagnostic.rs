//! A problem in a file, shown the way a compiler shows it.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};
use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};
use stepmill_rule::Problem;

pub struct Diagnostic {
    file: PathBuf,
    /// Or why the file could not be read.
    problem: Result<Problem, String>,
}

impl Diagnostic {
    pub fn new(file: &Path, problem: Problem) -> Self {
        Self { file: file.to_owned(), problem: Ok(problem) }
    }

    pub fn unreadable(file: &Path, error: &anyhow::Error) -> Self {
        Self { file: file.to_owned(), problem: Err(format!("{error:#}")) }
    }

    pub fn to_json(&self) -> Value {
        let mut fields = match &self.problem {
            Ok(problem) => json!(problem),
            Err(message) => json!({ "message": message }),
        };
        fields["file"] = self.file.to_string_lossy().into();
        fields
    }

    /// Ends in a blank line.
    pub fn render(&self, renderer: &Renderer) -> String {
        let group = match &self.problem {
            Ok(problem) => self.with_excerpt(problem),
            Err(message) => Group::with_title(Level::ERROR.primary_title(message)),
        };
        renderer.render(&[group]) + "\n\n"
    }

    fn with_excerpt<'a>(&'a self, problem: &'a Problem) -> Group<'a> {
        let Problem { line, column, end_column, message, help, excerpt, excerpt_column } = problem;
        let offset = |column: usize| {
            excerpt.char_indices().nth(column - excerpt_column).map_or(excerpt.len(), |(offset, _)| offset)
        };
        let underline = AnnotationKind::Primary.span(offset(*column)..offset(*end_column));
        let snippet = Snippet::source(excerpt).line_start(*line).annotation(underline);
        let (group, file) = (Group::with_title(Level::ERROR.primary_title(message)), self.file.to_string_lossy());
        // A snippet works its column out from its text, which for a part of a line would be wrong.
        let group = match excerpt_column {
            1 => group.element(snippet.path(file)),
            _ => group.element(Origin::path(file).line(*line).char_column(*column)).element(snippet),
        };
        group.elements(help.iter().map(|help| Level::HELP.message(help)))
    }
}

pub fn renderer_for_stdout() -> Renderer {
    let is_coloured = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if is_coloured { Renderer::styled() } else { Renderer::plain() }
}

/// "1 rule", "2 rules".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
