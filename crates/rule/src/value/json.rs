//! Values from and to JSON text.

use super::Value;
use super::encoding::Reader;
use crate::limits::VALUE_DEPTH;
use serde::de::DeserializeSeed;
use std::cell::Cell;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line} column {column}")]
pub struct JsonError {
    message: String,
    line: usize,
    column: usize,
}

impl From<serde_json::Error> for JsonError {
    fn from(error: serde_json::Error) -> JsonError {
        let text = error.to_string();
        // The parser's own depth limit is the same as ours, but it does not name it.
        let message = match text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message) {
            "recursion limit exceeded" => format!("nested deeper than the limit of {VALUE_DEPTH} levels"),
            message => message.to_owned(),
        };
        JsonError { message, line: error.line(), column: error.column() }
    }
}

impl Value {
    /// Accepts a leading byte order mark. Refuses an integer that does not fit in 64 bits.
    pub fn from_json(text: &str) -> Result<Value, JsonError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let saw_huge_float = Cell::new(false);
        let mut parser = serde_json::Deserializer::from_str(text);
        let value = Reader { saw_huge_float: &saw_huge_float }.deserialize(&mut parser)?;
        parser.end()?;
        // The parser hands over such an integer as a rounded float, so only the text can tell the two apart.
        if saw_huge_float.get()
            && let Some(offset) = find_oversized_integer(text)
        {
            let before = &text[..offset];
            return Err(JsonError {
                message: "an integer beyond the limit of 64 bits must be sent as a string".to_owned(),
                line: before.matches('\n').count() + 1,
                column: offset - before.rfind('\n').map_or(0, |newline| newline + 1) + 1,
            });
        }
        Ok(value)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every value has a JSON form")
    }
}

/// `json` is known to be valid.
fn find_oversized_integer(json: &str) -> Option<usize> {
    let mut bytes = json.bytes().enumerate().peekable();
    while let Some((start, byte)) = bytes.next() {
        if byte == b'"' {
            while let Some((_, inner)) = bytes.next().filter(|(_, inner)| *inner != b'"') {
                if inner == b'\\' {
                    bytes.next();
                }
            }
        } else if byte == b'-' || byte.is_ascii_digit() {
            let mut end = start + 1;
            while bytes.next_if(|(_, next)| next.is_ascii_digit() || b"+-.eE".contains(next)).is_some() {
                end += 1;
            }
            let number = &json[start..end];
            if !number.contains(['.', 'e', 'E']) && number.parse::<i64>().is_err() && number.parse::<u64>().is_err() {
                return Some(start);
            }
        }
    }
    None
}
