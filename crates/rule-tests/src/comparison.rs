//! Holds a pattern against a value. A map matches if the keys that it names do, and a list item by item.

use stepmill_rule::Value;
use stepmill_rule::reading::{Complaint, Content, Finding, Node, Position, excerpt};

/// Against text, `{contains: PART}` matches a part of it.
pub const CONTAINS: &str = "contains";

const NOTHING: &str = "(nothing)";
/// A table with more rows shows only those that differ, and only this many.
const MOST_ROWS: usize = 30;
/// A longer cell pushes its own row's next one to the right, and no other.
const WIDEST_COLUMN: usize = 48;

/// Has a row for each end of the pattern, and for each item that only one of two lists has.
pub struct Comparison(Vec<Row>);

struct Row {
    path: String,
    at: Position,
    expected: Option<Node>,
    found: Option<Value>,
    differs: bool,
}

impl Comparison {
    pub fn new(pattern: &Node, found: &Value) -> Self {
        let mut comparison = Self(Vec::new());
        comparison.compare(String::new(), pattern, Some(found));
        comparison
    }

    fn compare(&mut self, path: String, pattern: &Node, found: Option<&Value>) {
        let holds = match (&pattern.content, found) {
            (Content::Map(entries), Some(found @ Value::Map(_))) => {
                for entry in entries.iter() {
                    let path = if path.is_empty() { entry.key.clone() } else { format!("{path}.{}", entry.key) };
                    self.compare(path, &entry.value, found.get(&entry.key));
                }
                return;
            }
            (Content::List(items), Some(Value::List(found))) => {
                for (index, item) in items.iter().enumerate() {
                    self.compare(format!("{path}[{index}]"), item, found.get(index));
                }
                self.0.extend(found.iter().enumerate().skip(items.len()).map(|(index, extra)| Row {
                    path: format!("{path}[{index}]"),
                    at: pattern.at,
                    expected: None,
                    found: Some(extra.clone()),
                    differs: true,
                }));
                return;
            }
            (Content::Map(entries), Some(Value::Text(text))) if entries.len() == 1 => {
                let part = pattern.get(CONTAINS).and_then(Node::as_scalar);
                part.is_some_and(|part| text.contains(&part.to_text()))
            }
            (Content::Scalar(expected), Some(found)) => is_same(expected, found),
            _ => false,
        };
        let (expected, found) = (Some(pattern.clone()), found.cloned());
        self.0.push(Row { path, at: pattern.at, expected, found, differs: !holds });
    }

    pub fn first_difference(&self) -> Option<Finding> {
        let row = self.0.iter().find(|row| row.differs)?;
        let [path, expected, found] = row.cells().map(|cell| excerpt(&cell));
        Some(Complaint::new(format!("{path}: expected {expected}, found {found}")).at(row.at))
    }

    pub fn table(&self) -> String {
        let rows = self.0.iter().filter(|row| row.differs || self.0.len() <= MOST_ROWS);
        let mut lines = vec![(' ', ["", "expected", "found"].map(String::from))];
        lines.extend(rows.clone().take(MOST_ROWS).map(|row| (if row.differs { '>' } else { ' ' }, row.cells())));
        let [paths, expectations] = [0, 1].map(|column| {
            let widths = lines.iter().map(|(_, cells)| cells[column].chars().count());
            widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or_default()
        });
        let lines = lines.iter().map(|(mark, [path, expected, found])| {
            format!("{mark} {path:paths$}  {expected:expectations$}  {found}\n")
        });
        let more = rows.count().checked_sub(MOST_ROWS + 1).map(|more| format!("  and {} more\n", more + 1));
        lines.chain(more).collect()
    }
}

impl Row {
    fn cells(&self) -> [String; 3] {
        let expected = self.expected.as_ref().map(|node| node.to_json().to_string());
        let found = self.found.as_ref().map(Value::to_json);
        // Texts are shown whole, as they may differ anywhere.
        let is_text = matches!(self.found, Some(Value::Text(_)));
        let shown =
            |json: Option<String>| json.map_or(NOTHING.into(), |json| if is_text { json } else { excerpt(&json) });
        [self.path.clone(), shown(expected), shown(found)]
    }
}

/// YAML has no times, durations or bytes, so text stands for them.
fn is_same(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Text(_), Value::Time(_)) => expected.to_time() == found.to_time(),
        // `to_duration` makes a negative one zero.
        (Value::Text(text), Value::Duration(_)) if !text.starts_with('-') && !found.to_text().starts_with('-') => {
            expected.to_duration() == found.to_duration()
        }
        (Value::Text(_), Value::Duration(_) | Value::Bytes(_))
        | (Value::Int(_), Value::Float(_))
        | (Value::Float(_), Value::Int(_)) => expected.to_text() == found.to_text(),
        _ => expected == found,
    }
}
