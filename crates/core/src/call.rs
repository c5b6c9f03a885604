//! One attempt at an action: what the core asks for, and what comes back.

use crate::ErrorKind;
use std::pin::Pin;
use std::time::Duration;
use stepmill_rule::{Name, Value};

/// Holds secrets, so it is never recorded, and has no `Debug`.
pub struct Call {
    pub action: Name,
    /// The step's evaluated `with`.
    pub input: Value,
    pub idempotency_key: String,
    /// For the whole attempt, redirects and the reply's body included.
    pub timeout: Duration,
    /// Secrets, and texts computed from them. None may appear in the result, in any common encoding.
    pub confidential: Vec<String>,
}

pub type CallResult = Result<Value, CallFailure>;

#[derive(Debug, Clone, PartialEq)]
pub struct CallFailure {
    pub kind: ErrorKind,
    pub message: String,
    /// The reply, if there was one, in the shape of a good result.
    pub response: Option<Value>,
    pub verdict: Verdict,
    pub retry_after: Option<Duration>,
}

/// What a failed call may have done. With the step's settings, this decides whether it is tried again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It surely did nothing, and may work later: no connection, 429, 503.
    NothingHappened,
    /// It may have taken effect, but a repeat does no harm: a GET whose answer was lost.
    HarmlessToRepeat,
    /// It may have taken effect: a POST that got a 500.
    MayHaveHappened,
    /// A repeat would fail the same way: 404, a forbidden address, a bad input.
    Final,
}

/// Makes calls. Dropping the future abandons the call.
pub trait Caller: Send + Sync {
    fn call(&self, call: Call) -> Pin<Box<dyn Future<Output = CallResult> + Send>>;
}
