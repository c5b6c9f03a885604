//! Reads an `expect`. What could never hold, such as a misspelt state, is a problem of the file.

use super::grammar;
use super::mocks::error_kind;
use super::parts::{Names, Parts};
use stepmill_core::State;
use stepmill_rule::Value;
use stepmill_rule::reading::{Complaint, Content, Entry, Keys, Node, Position, Reader};

pub struct Expectation {
    /// A map. It stays a node, so that a difference can point at its place in the file.
    pub pattern: Node,
    /// Where it first speaks of an execution, which then has to exist.
    pub of_execution: Option<Position>,
}

impl Expectation {
    pub(super) fn read(reader: &mut Reader, node: &Node, names: &Names) -> Option<Self> {
        let entries = reader.check_keys(node, &grammar::EXPECT)?;
        if entries.is_empty() {
            return reader.refuse(node.at, Complaint::new("`expect` says nothing").help("add `state`, or the like"));
        }
        let pattern = checked(reader, node.at, entries, names);
        let is_of_execution = |entry: &&Entry| grammar::OF_EXECUTION.iter().any(|key| key.name == entry.key);
        Some(Self { pattern, of_execution: entries.iter().find(is_of_execution).map(|entry| entry.at) })
    }

    /// Whether `executions` is a list, and not a number.
    pub fn lists_executions(&self) -> bool {
        self.pattern.get("executions").is_some_and(|node| node.as_scalar().is_none())
    }
}

fn checked(reader: &mut Reader, at: Position, entries: &[Entry], names: &Names) -> Node {
    let entries = entries.iter().map(|entry| {
        let value = check(reader, entry, names).unwrap_or_else(|| entry.value.clone());
        Entry { key: entry.key.clone(), at: entry.at, value }
    });
    Node { at, content: Content::Map(entries.collect()) }
}

/// Gives what to expect in place of the entry's value, if that is something else.
fn check(reader: &mut Reader, Entry { key, value, .. }: &Entry, names: &Names) -> Option<Node> {
    let replaced = |content| Some(Node { at: value.at, content });
    match (key.as_str(), value.as_scalar()) {
        ("state", _) => _ = reader.word(value, "state", State::ALL.iter().map(|state| state.as_str())),
        // These are held as text, whatever they were made from.
        ("object" | "event_id", Some(label)) if !label.is_null() => {
            return replaced(Content::Scalar(label.to_text().into()));
        }
        ("refused", _) => {
            reader.text(value)?;
            let part = Entry { key: crate::comparison::CONTAINS.into(), at: value.at, value: value.clone() };
            return replaced(Content::Map([part].into()));
        }
        ("executions", None) => {
            let items = reader.list(value)?;
            let items = reader.each(items.iter(), |reader, item| {
                let entries = reader.check_keys(item, &grammar::EXECUTION)?;
                Some(checked(reader, item.at, entries, names))
            });
            return replaced(Content::List(items?.into()));
        }
        ("executions" | "resumes", number) if !matches!(number, Some(Value::Int(0..))) => {
            return reader.expected(value, "a whole number from 0");
        }
        ("error", None | Some(Value::Text(_) | Value::Bool(_))) => check_part(reader, value, &grammar::ERROR, names),
        ("waiting", _) => {
            reader.list(value)?.iter().for_each(|item| check_part(reader, item, &grammar::WAITING, names))
        }
        ("calls", _) => reader.list(value)?.iter().for_each(|item| check_part(reader, item, &grammar::CALL, names)),
        _ => {}
    }
    None
}

fn check_part(reader: &mut Reader, node: &Node, keys: &Keys, names: &Names) {
    for Entry { key, value, .. } in reader.check_keys(node, keys).unwrap_or_default() {
        match key.as_str() {
            "kind" if keys.has(key) => _ = error_kind(reader, value),
            // A step with no id goes by its path, and a failure outside the steps by the rule's key.
            "step" if value.as_scalar().and_then(Value::as_str).is_some_and(|step| !step.contains('[')) => {
                let outside = ["output", "vars", "steps", "debounce", "throttle", "concurrency"]
                    .into_iter()
                    .filter(|_| keys.has("kind"));
                reader.word(value, "step", names.steps().filter_map(|step| step.id.as_deref()).chain(outside));
            }
            _ => {}
        }
    }
}
