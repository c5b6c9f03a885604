//! Finds each `${{ }}` in a string.

use super::OPENER;
use crate::problem::Complaint;

#[derive(Clone, Copy)]
pub(super) enum Segment<'a> {
    Literal(&'a str),
    Expression(&'a str),
}

pub(super) fn segments(mut text: &str) -> Result<Vec<Segment<'_>>, Complaint> {
    let mut segments = Vec::new();
    while let Some((literal, rest)) = text.split_once(OPENER) {
        let length = expression_length(rest.as_bytes()).ok_or_else(|| {
            Complaint::new("a `${{` is not closed by `}}`")
                .help("check the quotes and braces in it; if it holds `: ` or ` #`, put the whole value in quotes")
        })?;
        if rest[..length].trim().is_empty() {
            return Err(Complaint::new("a `${{ }}` is empty").help("write an expression in it, or remove it"));
        }
        segments.extend([Segment::Literal(literal), Segment::Expression(&rest[..length])]);
        text = &rest[length + "}}".len()..];
    }
    segments.push(Segment::Literal(text));
    Ok(segments)
}

/// The one expression, if only white space stands around it.
pub(super) fn lone_expression<'a>(segments: &[Segment<'a>]) -> Option<&'a str> {
    match *segments {
        [Segment::Literal(before), Segment::Expression(source), Segment::Literal(after)] => {
            (before.trim().is_empty() && after.trim().is_empty()).then_some(source)
        }
        _ => None,
    }
}

/// Up to the first `}}` that is outside CEL's strings and map literals.
fn expression_length(source: &[u8]) -> Option<usize> {
    let (mut place, mut open_braces) = (0, 0_usize);
    loop {
        place += match &source[place..] {
            [] => return None,
            [b'}', b'}', ..] if open_braces == 0 => return Some(place),
            quoted @ [b'"' | b'\'' | b'`', ..] => {
                let is_raw = matches!(source[..place], [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
                string_length(quoted, is_raw)?
            }
            // A quote in a comment opens no string.
            comment @ [b'/', b'/', ..] => comment.windows(2).position(|pair| pair[0] == b'\n' || pair == b"}}")?,
            [byte, ..] => {
                open_braces = (open_braces + usize::from(*byte == b'{')).saturating_sub(usize::from(*byte == b'}'));
                1
            }
        };
    }
}

/// With its quotes, which are single or triple.
fn string_length(quoted: &[u8], is_raw: bool) -> Option<usize> {
    let quotes = if quoted.starts_with(&[quoted[0]; 3]) { &quoted[..3] } else { &quoted[..1] };
    let mut place = quotes.len();
    while !quoted.get(place..)?.starts_with(quotes) {
        place += if !is_raw && quoted.get(place) == Some(&b'\\') { 2 } else { 1 };
    }
    Some(place + quotes.len())
}
