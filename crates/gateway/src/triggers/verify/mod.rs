//! How a webhook's sender proves itself: one file for each scheme. Every comparison takes constant time.

pub mod basic;
mod custom;
mod github;
mod gitlab;
mod signature;
pub mod slack;
pub mod standard;
mod stripe;
#[cfg(test)]
mod tests;
mod token;

use crate::auth::Credential;
use http::request::Parts;
use std::fmt;
use std::sync::Arc;
use stepmill_rule::Scheme;

/// How far a signed time may be from ours, either way. Slack, Stripe and Standard Webhooks all allow this much.
const TOLERANCE_SECONDS: u64 = 300;

/// A request that is yet to be believed.
pub struct Claim<'a> {
    pub request: &'a Parts,
    /// As it was sent.
    pub body: &'a [u8],
    pub now_us: i64,
}

/// In the order of how near the request came to a proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    NoSecret,
    Missing,
    SecretNotBase64,
    Wrong,
    Stale,
}

/// Any of the `secrets` will do. None of them is empty.
pub fn check(scheme: &Scheme, secrets: &[Arc<str>], claim: &Claim) -> Result<(), Fault> {
    let check_with: &dyn Fn(&str) -> Result<(), Fault> = match scheme {
        Scheme::None => return Ok(()),
        Scheme::Token => &|secret| token::check(secret, claim),
        Scheme::Basic { user } => &|secret| basic::check(user.as_deref(), secret, claim),
        Scheme::Github => &|secret| github::check(secret, claim),
        Scheme::Gitlab => &|secret| gitlab::check(secret, claim),
        Scheme::Slack => &|secret| slack::check(secret, claim),
        Scheme::Stripe => &|secret| stripe::check(secret, claim),
        Scheme::Standard => &|secret| standard::check(secret, claim),
        Scheme::Hmac { header, prefix } => &|secret| custom::check(header, prefix, secret, claim),
    };
    let mut nearest = Fault::NoSecret;
    for secret in secrets {
        match check_with(secret) {
            Ok(()) => return Ok(()),
            Err(fault) => nearest = nearest.max(fault),
        }
    }
    Err(nearest)
}

impl Claim<'_> {
    fn header(&self, name: &str) -> Result<&str, Fault> {
        let value = self.request.headers.get(name).ok_or(Fault::Missing)?;
        str::from_utf8(value.as_bytes()).map_err(|_| Fault::Missing)
    }

    /// `signed_at` is in seconds since 1970.
    fn check_fresh(&self, signed_at: &str) -> Result<(), Fault> {
        let seconds: i64 = signed_at.parse().map_err(|_| Fault::Missing)?;
        (seconds.abs_diff(self.now_us / 1_000_000) <= TOLERANCE_SECONDS).then_some(()).ok_or(Fault::Stale)
    }
}

/// For the schemes that send the secret itself.
fn check_same(secret: &str, presented: &[u8]) -> Result<(), Fault> {
    Credential::new(secret.as_bytes()).matches(presented).then_some(()).ok_or(Fault::Wrong)
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSecret => formatter.write_str("the webhook's secret is not set, or is empty"),
            Self::Missing => formatter.write_str("the signature or token is missing or malformed"),
            Self::SecretNotBase64 => formatter.write_str("the webhook's secret is not `whsec_` followed by base64"),
            Self::Wrong => formatter.write_str("the signature or token is wrong"),
            Self::Stale => {
                write!(formatter, "the signature's time is more than {TOLERANCE_SECONDS} s from the server's clock")
            }
        }
    }
}
