use serde::{Deserialize, Serialize};
use stepmill_rule::{EvalError, EvalErrorKind, Value};

/// Why a step or an execution failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The step's id, or its path if it has none. For a failure outside the steps, the rule's key, such as `output`.
    pub step: String,
    pub kind: ErrorKind,
    pub message: String,
    /// Null if there was none.
    #[serde(with = "crate::packed")]
    pub response: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Http,
    Connect,
    Timeout,
    Expression,
    Egress,
    Limit,
    Conflict,
    InDoubt,
    Worker,
    Child,
    Fail,
    /// A fault in the engine itself.
    Internal,
}

impl Failure {
    /// `error` in a `catch`.
    pub fn to_value(&self) -> Value {
        Value::map([
            ("step", self.step.as_str().into()),
            ("kind", self.kind.as_str().into()),
            ("message", self.message.as_str().into()),
            ("response", self.response.clone()),
        ])
    }

    /// For the history of the steps around the one that failed.
    pub(crate) fn without_response(&self) -> Self {
        Self { step: self.step.clone(), kind: self.kind, message: self.message.clone(), response: Value::Null }
    }
}

impl ErrorKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Connect => "connect",
            Self::Timeout => "timeout",
            Self::Expression => "expression",
            Self::Egress => "egress",
            Self::Limit => "limit",
            Self::Conflict => "conflict",
            Self::InDoubt => "in_doubt",
            Self::Worker => "worker",
            Self::Child => "child",
            Self::Fail => "fail",
            Self::Internal => "internal",
        }
    }
}

/// A failure that has not been given its step yet.
pub(crate) struct Cause {
    pub kind: ErrorKind,
    pub message: String,
    pub response: Value,
}

/// A message can quote users' data, and is copied into records, rows and outcomes.
const MESSAGE_BYTES: usize = 8 << 10;

impl Cause {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), response: Value::Null }
    }

    pub fn limit(message: String) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn expression(message: String) -> Self {
        Self::new(ErrorKind::Expression, message)
    }

    pub fn at(self, step: &str) -> Box<Failure> {
        let Self { kind, message, response } = self;
        Box::new(Failure { step: step.into(), kind, message: shortened(message), response })
    }
}

pub(crate) fn shortened(mut message: String) -> String {
    if message.len() > MESSAGE_BYTES {
        let end = (0..=MESSAGE_BYTES).rfind(|end| message.is_char_boundary(*end)).unwrap_or(0);
        message.replace_range(end.., "…");
    }
    message
}

impl From<EvalError> for Cause {
    fn from(error: EvalError) -> Self {
        let kind = if matches!(error.kind, EvalErrorKind::Limit) { ErrorKind::Limit } else { ErrorKind::Expression };
        Self::new(kind, error.message)
    }
}
