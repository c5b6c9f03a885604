//! Prints answers: as JSON, or for people.

use serde_json::Value;
use std::io::Write;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn print(self, answer: &Value, for_people: impl FnOnce(&Value) -> String) -> anyhow::Result<()> {
        let text = if self.json { format!("{answer:#}") } else { for_people(answer) };
        Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?)
    }
}

/// One line. Values come from events, so their control characters must not reach the terminal.
pub fn text(value: &Value) -> String {
    let plain = match value {
        Value::Null => return "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    plain.replace(char::is_control, " ")
}

pub fn items(page: &Value) -> &[Value] {
    page["items"].as_array().map_or(&[], Vec::as_slice)
}

/// The given fields of a page's items, under their names in capitals.
pub fn table(page: &Value, fields: &[&str]) -> String {
    let heading = Vec::from_iter(fields.iter().map(|field| field.to_uppercase().replace('_', " ")));
    let cells = items(page).iter().map(|item| Vec::from_iter(fields.iter().map(|field| cell(&item[field]))));
    let rows = Vec::from_iter(std::iter::once(heading).chain(cells));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..fields.len()).map(width));
    let line = |row: &Vec<String>| {
        let padded = String::from_iter(row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")));
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

fn cell(value: &Value) -> String {
    brief(value, 80)
}

/// Like [`text`], cut off after so many characters.
pub fn brief(value: &Value, widest: usize) -> String {
    let text = text(value);
    match text.char_indices().nth(widest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up_and_holds_no_control_characters() {
        let page = serde_json::json!({ "items": [{ "id": "é\u{1b}[2J", "ended_at": 7 }, { "id": "b" }] });
        assert_eq!(table(&page, &["id", "ended_at"]), "ID     ENDED AT\né [2J  7\nb      -\n");
    }
}
