//! The rule language: values, expressions, and the compiler from YAML to linked steps. It does no I/O.

mod catalog;
mod compile;
#[cfg(test)]
mod docs_tests;
mod expression;
mod flow;
mod grammar;
mod json_schema;
pub mod limits;
mod name;
mod problem;
mod program;
mod schedule;
mod scope;
mod template;
mod trigger;
mod value;
mod yaml;

pub use compile::{compile, compile_source};
pub use expression::{EvalError, EvalErrorKind, Expression};
pub use flow::*;
pub use grammar::editor_schema;
pub use json_schema::InputSchema;
pub use name::{Name, is_valid_event_type, is_valid_name};
pub use problem::{Problem, Problems};
pub use program::*;
pub use schedule::{CatchUp, Schedule};
pub use scope::Scope;
pub use template::Template;
pub use trigger::*;
pub use value::{JsonError, List, Map, Text, Value};
pub use yaml::{Document, DocumentKind, normalise, split_documents};

/// For files that are read like rules and are not rules: their tests.
pub mod reading {
    pub use crate::compile::{Compiler as Reader, read_file};
    pub use crate::grammar::{Key, Keys, Shape, beside, keys, optional, required};
    pub use crate::problem::{Complaint, Finding, Position, excerpt, suggest};
    pub use crate::yaml::{Content, Entry, Node};
}
