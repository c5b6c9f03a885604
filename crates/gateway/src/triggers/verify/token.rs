//! `verify: token`: the secret as `Authorization: Bearer TOKEN`, or as `?token=TOKEN`.

use super::{Claim, Fault, check_same};
use crate::auth::bearer_token;
use percent_encoding::percent_decode_str;
use stepmill_core::candidate::TOKEN_PARAMETER;

pub fn check(secret: &str, claim: &Claim) -> Result<(), Fault> {
    let in_header = bearer_token(&claim.request.headers).ok_or(Fault::Missing);
    in_header.and_then(|token| check_same(secret, token)).or_else(|fault| {
        let mut pairs = claim.request.uri.query().unwrap_or_default().split('&');
        let token = pairs.find_map(|pair| pair.strip_prefix(TOKEN_PARAMETER)?.strip_prefix('=')).ok_or(fault)?;
        let check_decoded = |token: &str| check_same(secret, &Vec::from_iter(percent_decode_str(token)));
        // A `+` is a space to a library that builds the URL, and itself to a person who pastes base64 into it.
        check_decoded(token).or_else(|_| check_decoded(&token.replace('+', " ")))
    })
}
