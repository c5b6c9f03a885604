//! HTTP Basic (RFC 7617). The secret is the password, or without `user` it may also be `USER:PASSWORD`.

use super::{Claim, Fault, check_same};
use data_encoding::BASE64;

pub const CHALLENGE: &str = r#"Basic realm="webhook", charset="UTF-8""#;

pub fn check(user: Option<&str>, secret: &str, claim: &Claim) -> Result<(), Fault> {
    let header = claim.header("authorization")?.split_once(' ');
    let (_, base64) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic")).ok_or(Fault::Missing)?;
    let pair = BASE64.decode(base64.trim().as_bytes()).map_err(|_| Fault::Missing)?;
    let password = pair.splitn(2, |byte| *byte == b':').nth(1).ok_or(Fault::Missing)?;
    match user {
        Some(user) => check_same(&format!("{user}:{secret}"), &pair),
        None => check_same(secret, password).or_else(|_| check_same(secret, &pair)),
    }
}
