//! Standard Webhooks: `webhook-signature` lists `v1,BASE64`, of `ID.TIME.body`.

use super::signature::Signature;
use super::{Claim, Fault};
use axum::response::{IntoResponse, Response};
use data_encoding::{BASE64, BASE64_NOPAD};
use http::{HeaderMap, StatusCode};

pub fn check(secret: &str, claim: &Claim) -> Result<(), Fault> {
    let (id, time) = (claim.header("webhook-id")?, claim.header("webhook-timestamp")?);
    let items = claim.header("webhook-signature")?.split(' ');
    let presented = items.filter_map(|item| Signature::from_base64(item.strip_prefix("v1,")?));
    Signature::of(&key_in(secret)?, &[id.as_bytes(), b".", time.as_bytes(), b".", claim.body])
        .check_among(presented)?;
    claim.check_fresh(time)
}

/// Endpoint verification, which is answered signed or not. The key is a derived one, so the answer signs no delivery.
pub fn answer_challenge(secret: &str, headers: &HeaderMap) -> Option<Response> {
    let challenge = headers.get("webhook-challenge")?;
    let key = Signature::of(&key_in(secret).ok()?, &[b"wev-v1"]);
    let answer = format!("v1,{}", BASE64.encode(&Signature::of(&key.0, &[challenge.as_bytes()]).0));
    Some((StatusCode::NO_CONTENT, [("webhook-challenge-response", answer)]).into_response())
}

fn key_in(secret: &str) -> Result<Vec<u8>, Fault> {
    let base64 = secret.trim().trim_start_matches("whsec_").trim_end_matches('=');
    BASE64_NOPAD.decode(base64.as_bytes()).ok().filter(|key| !key.is_empty()).ok_or(Fault::SecretNotBase64)
}
