//! The rule language: values, expressions, and the compiler from YAML to linked steps. It does no I/O.

mod compile;
#[cfg(test)]
mod docs_tests;
mod expression;
pub mod limits;
mod name;
mod problem;
mod program;
mod scope;
mod template;
mod value;
mod yaml;

pub use compile::compile;
pub use expression::{EvalError, EvalErrorKind, Expression};
pub use name::{Name, is_valid_name};
pub use problem::{Problem, Problems};
pub use program::*;
pub use scope::Scope;
pub use template::Template;
pub use value::{JsonError, List, Map, Text, Value};
pub use yaml::{Document, normalise, split_documents};
