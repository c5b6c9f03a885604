//! YAML 1.2, and so JSON, as a tree that remembers where each node stood.

mod documents;
mod reader;
mod scalar;
mod syntax_error;
#[cfg(test)]
mod tests;

pub use documents::{Document, DocumentKind, normalise, split_documents};
pub(crate) use reader::read;

use crate::Value;
use crate::problem::Position;
use std::rc::Rc;

/// An alias shares its anchor's node.
#[derive(Debug, Clone)]
pub struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    Scalar(Value),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
    /// Its problem has been reported, so nothing more is said about it.
    Refused,
}

#[derive(Debug)]
pub struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Node,
}

impl Node {
    pub fn as_scalar(&self) -> Option<&Value> {
        if let Content::Scalar(value) = &self.content { Some(value) } else { None }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// An expression stays text, and what was refused is null.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Scalar(value) => serde_json::json!(value),
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|entry| (&entry.key, entry.value.to_json())).collect(),
            Content::Refused => serde_json::Value::Null,
        }
    }
}
