//! How a webhook's sender proves itself.

use crate::auth::{Credential, bearer_token};
use hmac::{Hmac, KeyInit, Mac};
use http::request::Parts;
use percent_encoding::percent_decode_str;
use sha2::Sha256;
use stepmill_core::candidate::TOKEN_PARAMETER;
use stepmill_rule::Verify;

pub fn secret_name(verify: &Verify) -> Option<&str> {
    match verify {
        Verify::None => None,
        Verify::Token { secret } | Verify::Github { secret } => Some(secret),
    }
}

/// `secret` is the value of the secret that `verify` names, and `body` is as it was sent.
pub fn proof_holds(verify: &Verify, secret: Option<&str>, request: &Parts, body: &[u8]) -> bool {
    match (verify, secret.filter(|secret| !secret.is_empty())) {
        (Verify::None, _) => true,
        (_, None) => false,
        (Verify::Token { .. }, Some(secret)) => has_token(secret, request),
        (Verify::Github { .. }, Some(secret)) => has_github_signature(secret, request, body),
    }
}

fn has_token(secret: &str, request: &Parts) -> bool {
    let expected = Credential::new(secret.as_bytes());
    let pairs = request.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let mut in_query = pairs.filter(|(name, _)| *name == TOKEN_PARAMETER).map(|(_, token)| token);
    let matches = |token: &str| expected.matches(&Vec::from_iter(percent_decode_str(token)));
    // A `+` is a space to a library that builds the URL, and itself to a person who pastes base64 into it.
    bearer_token(&request.headers).is_some_and(|token| expected.matches(token))
        || in_query.next().is_some_and(|token| matches(token) || matches(&token.replace('+', " ")))
}

fn has_github_signature(secret: &str, request: &Parts, body: &[u8]) -> bool {
    let hex = request.headers.get("x-hub-signature-256").and_then(|value| value.as_bytes().strip_prefix(b"sha256="));
    let Some(signature) = hex.and_then(|hex| data_encoding::HEXLOWER_PERMISSIVE.decode(hex).ok()) else { return false };
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.chain_update(body).verify_slice(&signature).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(uri: &str, headers: &[(&str, &str)]) -> Parts {
        let builder =
            headers.iter().fold(http::Request::post(uri), |builder, (name, value)| builder.header(*name, *value));
        builder.body(()).unwrap().into_parts().0
    }

    /// The example in GitHub's guide to validating deliveries.
    #[test]
    fn a_github_signature_covers_the_secret_and_every_byte() {
        let secret = Some("It's a Secret to Everybody");
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let holds = |secret, signature, body| {
            let request = request("/", &[("X-Hub-Signature-256", signature)]);
            proof_holds(&Verify::Github { secret: "HOOK".into() }, secret, &request, body)
        };
        assert!(holds(secret, signature, b"Hello, World!"));
        assert!(!holds(secret, signature, b"Hello, World!\n"));
        assert!(!holds(Some("another"), signature, b"Hello, World!"));
        assert!(!holds(None, signature, b"Hello, World!"));
        for malformed in ["", "sha256=", &signature[..39], &signature[7..], "sha256=zz"] {
            assert!(!holds(secret, malformed, b"Hello, World!"), "{malformed}");
        }
    }

    #[test]
    fn a_token_comes_in_the_header_or_the_query() {
        let holds = |secret, uri, headers| {
            proof_holds(&Verify::Token { secret: "HOOK".into() }, Some(secret), &request(uri, headers), b"")
        };
        assert!(holds("a+b=", "/", &[("Authorization", "bearer a+b=")]));
        assert!(holds("a+b=", "/?x=1&token=a%2Bb%3D", &[("Authorization", "Basic other")]));
        assert!(holds("a+b=", "/?token=a+b=", &[]));
        assert!(holds("a b", "/?token=a+b", &[]));
        assert!(!holds("a+b=", "/?token=a", &[("Authorization", "Bearer a+b=c")]));
        assert!(!holds("a+b=", "/", &[]));
        assert!(!holds("", "/?token=", &[("Authorization", "Bearer ")]));
    }
}
