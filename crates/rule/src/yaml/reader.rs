//! Builds the tree from the parser's events, and refuses what YAML would silently change.

use super::{Content, Entry, Node, scalar, syntax_error};
use crate::limits::{RULE_BYTES, STEP_NESTING, VALUE_DEPTH};
use crate::problem::{Complaint, Finding, Position, excerpt};
use crate::template::OPENER;
use granit_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};
use std::collections::{HashMap, HashSet};

/// With every alias written out.
const EXPANDED_BYTES: usize = 2 * RULE_BYTES;
/// A `switch` takes four levels for one list of steps.
const DEPTH: usize = 4 * STEP_NESTING + VALUE_DEPTH;

/// Reads one document, or `None` if there is none. Adds to `findings` those that it can read past.
pub(crate) fn read(source: &str, findings: &mut Vec<Finding>) -> Result<Option<Node>, Finding> {
    let options = granit_parser::options! { emit_comments: false };
    let parser = Parser::new_from_str_with_options(source, options);
    let mut reader = Reader {
        source,
        parser,
        findings,
        anchors: HashMap::new(),
        expanded_bytes: 0,
        deepest: 0,
        latest: Position::START,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root),
            // The empty document after a closing `---`.
            (Event::Scalar { tag: None, .. }, span) if span.is_empty() => {}
            (event, span) if event.is_node() && root.is_some() => {
                return Err(Complaint::new("expected one document, found a second")
                    .help("save each rule by itself")
                    .at(span.into()));
            }
            (event, span) if event.is_node() => root = Some(reader.node(event, span, 1, Role::Value)?),
            _ => {}
        }
    }
}

impl From<&Marker> for Position {
    fn from(marker: &Marker) -> Position {
        let start = marker.byte_offset().expect("a parser that reads a string counts its bytes");
        Position { line: marker.line().max(1), start, end: start }
    }
}

impl From<Span> for Position {
    fn from(span: Span) -> Position {
        Position::from(&span.start).reaching(Position::from(&span.end))
    }
}

impl Position {
    fn reaching(self, other: Position) -> Position {
        Position { end: self.end.max(other.end), ..self }
    }
}

struct Reader<'a> {
    source: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    findings: &'a mut Vec<Finding>,
    anchors: HashMap<usize, Anchored>,
    expanded_bytes: usize,
    /// The deepest level reached within the node being read.
    deepest: usize,
    /// Of the last event.
    latest: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Text as it is written, so `200:` needs no quotes.
    Key,
    Value,
}

struct Anchored {
    content: Content,
    expanded_bytes: usize,
    levels_below: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Finding> {
        let event = self.parser.next().expect("reading stops at the end of the stream or at an error");
        let (event, span) = event.map_err(|error| syntax_error::explain(&error, self.source))?;
        self.latest = span.into();
        Ok((event, span))
    }

    fn refuse(&mut self, complaint: Complaint, at: Position) -> Content {
        self.findings.push(complaint.at(at));
        Content::Refused
    }

    fn grow(&mut self, bytes: usize, depth: usize, at: Position) -> Result<(), Finding> {
        self.expanded_bytes += bytes;
        self.deepest = self.deepest.max(depth);
        if self.expanded_bytes > EXPANDED_BYTES {
            let limit = EXPANDED_BYTES >> 20;
            return Err(Complaint::new(format!("its aliases expand the rule past the limit of {limit} MiB")).at(at));
        }
        if depth > DEPTH {
            return Err(Complaint::new(format!("the file is nested deeper than the limit of {DEPTH} levels")).at(at));
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize, role: Role) -> Result<Node, Finding> {
        let at = Position::from(span);
        let (bytes_before, deepest_before) = (self.expanded_bytes, std::mem::take(&mut self.deepest));
        self.grow(1 + event.scalar().map_or(0, |(text, _)| text.len()), depth, at)?;
        let mut content = match &event {
            Event::Scalar { value, style, .. } => self.scalar(value, *style, span, role),
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            _ => self.alias(event.alias_id(), depth, at)?,
        };
        if event.tag().is_some() {
            content = self.refuse_tag(span);
        }
        if let Some(anchor) = event.anchor_id() {
            let (expanded_bytes, levels_below) = (self.expanded_bytes - bytes_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { content: content.clone(), expanded_bytes, levels_below });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Node { at: at.reaching(self.latest), content })
    }

    fn refuse_tag(&mut self, span: Span) -> Content {
        let complaint = Complaint::new("YAML reads a leading `!` as a tag, and tags are not supported");
        let at = (&span.tag_start().unwrap_or(span.start)).into();
        self.refuse(complaint.help("put the value in quotes, as in `if: \"!event.draft\"`"), at)
    }

    fn alias(&mut self, anchor: Option<usize>, depth: usize, at: Position) -> Result<Content, Finding> {
        let Some(anchored) = anchor.and_then(|anchor| self.anchors.get(&anchor)) else {
            return Ok(self.refuse(Complaint::new("an alias cannot stand inside its own anchor"), at));
        };
        let content = anchored.content.clone();
        self.grow(anchored.expanded_bytes, depth + anchored.levels_below, at)?;
        Ok(content)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, span: Span, role: Role) -> Content {
        let at = Position::from(span);
        if role == Role::Key || !matches!(style, ScalarStyle::Plain { .. }) {
            return Content::Scalar(text.into());
        }
        if comment_beside(self.source, span).is_some_and(|comment| comment.contains(OPENER)) {
            let complaint = Complaint::new("` #` starts a comment, which swallows the `${{` after it");
            return self.refuse(complaint.help("put the value in quotes, or give a real comment its own line"), at);
        }
        scalar::resolve(text).map_or_else(|complaint| self.refuse(complaint, at), Content::Scalar)
    }

    fn list(&mut self, depth: usize) -> Result<Content, Finding> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (event, span) if event.is_node() => items.push(self.node(event, span, depth + 1, Role::Value)?),
                _ => return Ok(Content::List(items.into())),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, Finding> {
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        loop {
            let (event, span) = self.next()?;
            if !event.is_node() {
                return Ok(Content::Map(entries.into()));
            }
            let at = Position::from(span);
            let key = self.key(event, span, depth + 1)?;
            let (event, span) = self.next()?;
            let value = self.node(event, span, depth + 1, Role::Value)?;
            match key {
                Some(key) if seen.insert(key.clone()) => entries.push(Entry { key, at, value }),
                Some(key) => self.findings.push(
                    Complaint::new(format!("duplicate key `{}`", excerpt(&key)))
                        .help("remove one, or start a new item with `-`")
                        .at(at),
                ),
                None => {}
            }
        }
    }

    fn key(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Option<String>, Finding> {
        let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
        let node = self.node(event, span, depth, Role::Key)?;
        let complaint = match &node.content {
            _ if is_merge => Complaint::new("the merge key `<<` is not part of YAML 1.2").help("write the keys out"),
            Content::Scalar(key) => return Ok(Some(key.to_text())),
            Content::Refused => return Ok(None),
            _ => {
                Complaint::new("a key must be text").help("an expression is written `${{ }}`; put other text in quotes")
            }
        };
        self.refuse(complaint, node.at);
        Ok(None)
    }
}

/// The comment that follows an unquoted value on its line.
fn comment_beside(source: &str, value: Span) -> Option<&str> {
    let (before, after) = source.split_at_checked(value.end.byte_offset()?)?;
    // A value that was left out stands at its `:` in a map, and at the end of its line in a list.
    let rest = if value.is_empty() && (after.is_empty() || after.starts_with('\n')) {
        before.rsplit('\n').next()?.trim_start_matches([' ', '-'])
    } else {
        after.trim_start_matches([':', ' ', '\t'])
    };
    rest.strip_prefix('#')?.lines().next()
}
