//! `verify: hmac`: a header of the user's choice holds a prefix, then the body's signature in hex or base64.

use super::signature::Signature;
use super::{Claim, Fault};

pub fn check(header: &str, prefix: &str, secret: &str, claim: &Claim) -> Result<(), Fault> {
    let text = claim.header(header)?.strip_prefix(prefix).ok_or(Fault::Missing)?;
    let presented = Signature::from_hex(text).or_else(|| Signature::from_base64(text));
    Signature::of(secret.as_bytes(), &[claim.body]).check_among(presented)
}
