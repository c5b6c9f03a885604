use serde::{Deserialize, Serialize};
use stepmill_rule::Value;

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
