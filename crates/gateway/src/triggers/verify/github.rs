//! GitHub: `X-Hub-Signature-256: sha256=HEX`, of the body.

use super::signature::Signature;
use super::{Claim, Fault};

pub fn check(secret: &str, claim: &Claim) -> Result<(), Fault> {
    let presented = claim.header("x-hub-signature-256")?.strip_prefix("sha256=").and_then(Signature::from_hex);
    Signature::of(secret.as_bytes(), &[claim.body]).check_among(presented)
}
