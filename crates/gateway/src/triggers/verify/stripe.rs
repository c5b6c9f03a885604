//! Stripe: `Stripe-Signature: t=TIME,v1=HEX`, of `TIME.body`. While Stripe rolls a secret there are several `v1`.

use super::signature::Signature;
use super::{Claim, Fault};

/// The key is the whole secret, `whsec_` included.
pub fn check(secret: &str, claim: &Claim) -> Result<(), Fault> {
    let items = claim.header("stripe-signature")?.split(',').map(str::trim);
    let time = items.clone().find_map(|item| item.strip_prefix("t=")).ok_or(Fault::Missing)?;
    let presented = items.filter_map(|item| Signature::from_hex(item.strip_prefix("v1=")?));
    Signature::of(secret.as_bytes(), &[time.as_bytes(), b".", claim.body]).check_among(presented)?;
    claim.check_fresh(time)
}
