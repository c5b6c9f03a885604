//! YAML 1.2, and so JSON, as a tree that remembers where each node stood.

mod documents;
mod reader;
mod scalar;
mod syntax_error;
#[cfg(test)]
mod tests;

pub use documents::{Document, normalise, split_documents};
pub(crate) use reader::read;

use crate::Value;
use crate::problem::Position;
use std::rc::Rc;

/// An alias shares its anchor's node.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Scalar(Value),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
    /// Its problem has been reported, so nothing more is said about it.
    Refused,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Node,
}

impl Node {
    pub fn as_scalar(&self) -> Option<&Value> {
        if let Content::Scalar(value) = &self.content { Some(value) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }
}
