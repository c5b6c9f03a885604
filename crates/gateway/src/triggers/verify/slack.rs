//! Slack: `X-Slack-Signature: v0=HEX`, of `v0:TIME:body`.

use super::signature::Signature;
use super::{Claim, Fault};
use crate::triggers::event::is_form;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode};
use stepmill_rule::Value;

pub fn check(secret: &str, claim: &Claim) -> Result<(), Fault> {
    let time = claim.header("x-slack-request-timestamp")?;
    let presented = claim.header("x-slack-signature")?.strip_prefix("v0=").and_then(Signature::from_hex);
    Signature::of(secret.as_bytes(), &[b"v0:", time.as_bytes(), b":", claim.body]).check_among(presented)?;
    claim.check_fresh(time)
}

/// Slack looks at a slash command's certificate with a request that it does not sign.
pub fn answer_ssl_check(headers: &HeaderMap, body: &[u8]) -> Option<Response> {
    let is_check = is_form(headers) && body.split(|byte| *byte == b'&').any(|field| field == b"ssl_check=1");
    is_check.then(|| StatusCode::OK.into_response())
}

/// For an event whose signature holds.
pub fn answer_url_verification(event: &Value) -> Option<Response> {
    let challenge = event.get("challenge")?.as_str()?;
    let is_verification = event.get("type")?.as_str()? == "url_verification";
    is_verification.then(|| Json(serde_json::json!({ "challenge": challenge })).into_response())
}

/// Slash commands and interactions, which come as forms, take only 200 for a receipt, and its body for a message.
pub fn wants_empty_answer(headers: &HeaderMap) -> bool {
    is_form(headers)
}
