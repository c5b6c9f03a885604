//! An attempt whose other end is a rule test's mock. It is read and judged like a real one, and sends nothing.

use super::attempt::Attempt;
use super::input::read_headers;
use super::{read_input, reply};
use crate::redaction::Redactor;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode, response};
use std::time::SystemTime;
use stepmill_core::{Call, CallFailure, CallResult, ErrorKind, Verdict};
use stepmill_rule::Value;

/// What becomes of the request.
pub enum Fate {
    Answered(Reply),
    /// No connection could be made.
    Unreachable,
    TimedOut,
    /// The address guard refused it.
    Forbidden,
    /// The reply was too large to read.
    TooLarge,
}

pub struct Reply {
    head: response::Parts,
    body: String,
}

impl Reply {
    /// A body other than text or null is JSON.
    pub fn new(status: i64, headers: Option<&Value>, body: &Value) -> Result<Self, String> {
        let (mut head, ()) = Response::new(()).into_parts();
        let code = u16::try_from(status).ok().and_then(|status| StatusCode::from_u16(status).ok());
        head.status = code.ok_or_else(|| format!("{status} is not an HTTP status, which is from 100 to 999"))?;
        head.headers = headers.map(read_headers).transpose()?.unwrap_or_default();
        if !matches!(body, Value::Null | Value::Text(_)) {
            head.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        Ok(Self { head, body: if body.is_null() { String::new() } else { body.to_text() } })
    }
}

/// `message` replaces that of the failure which `fate` brings about.
pub fn attempt(call: &Call, fate: &Fate, message: Option<&str>, now: SystemTime) -> CallResult {
    let redactor = Redactor::new(&call.confidential);
    let attempt = Attempt::new(read_input(call)?, &redactor);
    let failure = match fate {
        Fate::Answered(Reply { head, body }) => {
            let result = reply::to_value(head, body.as_bytes(), &redactor);
            if attempt.accepts(head.status) {
                return Ok(result);
            }
            attempt.rejected(head, result, None, now)
        }
        Fate::Unreachable => attempt.failure(ErrorKind::Connect, attempt.hop_did_nothing(), "cannot connect"),
        Fate::TimedOut => attempt.timed_out(call.timeout),
        Fate::Forbidden => attempt.failure(ErrorKind::Egress, Verdict::Final, "the address is forbidden"),
        Fate::TooLarge => attempt.failure(ErrorKind::Limit, Verdict::Final, "the reply is too large"),
    };
    let message = redactor.redact(message.unwrap_or(&failure.message)).into_owned();
    Err(CallFailure { message, ..failure })
}
