//! What is wrong with a rule file, and where.

use serde::Serialize;
use std::fmt;
use std::ops::Range;

/// Of a longer line, a problem shows the part around its place.
const EXCERPT_CHARACTERS: usize = 240;

/// Lines and columns count from 1, and columns count characters.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub line: usize,
    pub column: usize,
    /// Just past what is to be underlined, on the same line.
    pub end_column: usize,
    pub message: String,
    /// How to fix it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The line, or a part of it if it is long.
    pub excerpt: String,
    /// The column at which `excerpt` starts.
    pub excerpt_column: usize,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

/// Every problem found, in the order of the file. Displays one a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

/// The start of a user's text, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    const MOST_CHARACTERS: usize = 160;
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Where something stands in the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1.
    pub line: usize,
    /// In bytes.
    pub start: usize,
    pub end: usize,
}

impl Position {
    pub const START: Position = Position { line: 1, start: 0, end: 0 };
}

/// A problem that does not know its place yet.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Complaint {
    pub message: String,
    pub help: Option<String>,
}

impl Complaint {
    pub fn new(message: impl Into<String>) -> Complaint {
        Complaint { message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Complaint {
        Complaint { help: Some(help.into()), ..self }
    }

    pub fn at(self, at: Position) -> Finding {
        Finding { at, complaint: self, subjects: Vec::new() }
    }
}

/// A problem that has not been looked up in the source yet. That costs time, and only the first few are shown.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub at: Position,
    complaint: Complaint,
    subjects: Vec<String>,
}

impl Finding {
    /// Narrows the place to where this text stands in it. YAML's escapes and folding may hide it, and the place then stays.
    pub fn about(mut self, subject: impl Into<String>) -> Finding {
        self.subjects.push(subject.into());
        self
    }

    pub fn locate(self, source: &str) -> Problem {
        let mut span = self.at.start..self.at.end;
        for subject in &self.subjects {
            if let Some(found) = find_word(&source[span.clone()], subject) {
                span = span.start + found.start..span.start + found.end;
            }
        }
        let (before, after) = source.split_at(span.start);
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.split('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let width = after[..span.len().min(after.len())].trim_end().chars().count().max(1);
        let is_long = column + after.chars().count() > EXCERPT_CHARACTERS;
        let skipped = if is_long { column.saturating_sub(EXCERPT_CHARACTERS / 3) } else { 0 };
        let excerpt = before.chars().chain(after.chars()).skip(skipped).take(EXCERPT_CHARACTERS).collect();
        let Complaint { message, help } = self.complaint;
        Problem { line, column, end_column: column + width, message, help, excerpt, excerpt_column: skipped + 1 }
    }
}

fn find_word(text: &str, word: &str) -> Option<Range<usize>> {
    let continues = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .map(|(start, _)| start..start + word.len())
        .find(|found| !text[..found.start].ends_with(continues) && !text[found.end..].starts_with(continues))
}

/// The known word that `word` is most likely a slip for.
pub(crate) fn closest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let most_edits = (word.len() / 3).clamp(1, 3);
    let (edits, closest) = known
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= most_edits)
        .map(|candidate| (strsim::osa_distance(&word.to_lowercase(), &candidate.to_lowercase()), candidate))
        .min()?;
    (edits <= most_edits).then_some(closest)
}

pub(crate) fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    closest(word, known).map(|closest| format!("did you mean `{closest}`?"))
}

/// Offers the likely word, or else lists what `plural` there are. A long list is searched only in part, so that many
/// slips among many names stay cheap.
pub fn suggest<'a>(word: &str, plural: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    const MOST_COMPARED: usize = 1000;
    const MOST_LISTED: usize = 100;
    did_you_mean(word, known.clone().take(MOST_COMPARED)).unwrap_or_else(|| {
        match known.take(MOST_LISTED).collect::<Vec<_>>().as_slice() {
            [] => format!("there are no {plural}"),
            listed => format!("the {plural} are {}", excerpt(&listed.join(", "))),
        }
    })
}
