//! Why an evaluation failed.

use crate::problem::excerpt;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EvalErrorKind {
    /// It read a key, an index or a variable that is not there.
    MissingKey,
    Limit,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct EvalError {
    pub kind: EvalErrorKind,
    /// Names the cause and the expression, and never holds anything made from a secret.
    pub message: String,
}

/// An error that does not know its expression yet. Boxed, so that the results on the hot path stay small.
#[derive(Debug, Clone)]
pub(crate) struct Fault(Box<Cause>);

#[derive(Debug, Clone)]
struct Cause {
    kind: EvalErrorKind,
    /// Holds only what the rule's source shows anyway.
    message: String,
    /// What may come from the data, and so from a secret.
    data: Option<String>,
}

impl Fault {
    fn new(kind: EvalErrorKind, message: String) -> Fault {
        Fault(Box::new(Cause { kind, message, data: None }))
    }

    pub fn missing(message: impl Into<String>) -> Fault {
        Fault::new(EvalErrorKind::MissingKey, message.into())
    }

    pub fn limit(message: impl Into<String>) -> Fault {
        Fault::new(EvalErrorKind::Limit, message.into())
    }

    pub fn other(message: impl Into<String>) -> Fault {
        Fault::new(EvalErrorKind::Other, message.into())
    }

    pub fn repeated_key() -> Fault {
        Fault::other("two keys of a map came out the same")
    }

    pub fn with_data(mut self, data: impl fmt::Display) -> Fault {
        self.0.data = Some(excerpt(&data.to_string()));
        self
    }

    pub fn without_data(mut self) -> Fault {
        self.0.data = None;
        self
    }

    pub fn kind(&self) -> EvalErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.data.iter().try_for_each(|data| write!(f, ": {data}"))
    }
}

impl From<Fault> for EvalError {
    fn from(fault: Fault) -> EvalError {
        EvalError { kind: fault.kind(), message: fault.to_string() }
    }
}
