//! GitLab: a hook's secret token comes as it is in `X-Gitlab-Token`, and its signing token signs as Standard Webhooks.

use super::{Claim, Fault, check_same, standard};

pub fn check(secret: &str, claim: &Claim) -> Result<(), Fault> {
    let by_token = claim.header("x-gitlab-token").and_then(|token| check_same(secret, token.as_bytes()));
    by_token.or_else(|fault| standard::check(secret, claim).map_err(|other| fault.max(other)))
}
