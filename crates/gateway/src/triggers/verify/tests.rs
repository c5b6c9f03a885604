use super::Fault::{Missing, NoSecret, SecretNotBase64, Stale, Wrong};
use super::signature::Signature;
use super::*;
use data_encoding::{BASE64, HEXLOWER};

const NOW: i64 = 1_800_000_000;
const BODY: &str = "Hello, World!";

/// The example in GitHub's guide to validating deliveries.
const GITHUB_SECRET: &str = "It's a Secret to Everybody";
const GITHUB_HEX: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

/// Holds the key `key`.
const STANDARD_SECRET: &str = "whsec_a2V5";

fn request(uri: &str, headers: &[(&str, &str)]) -> Parts {
    let builder =
        headers.iter().fold(http::Request::post(uri), |builder, (name, value)| builder.header(*name, value.as_bytes()));
    builder.body(()).unwrap().into_parts().0
}

fn verdict_at(uri: &str, scheme: &Scheme, secrets: &[&str], headers: &[(&str, &str)]) -> Result<(), Fault> {
    let claim = Claim { request: &request(uri, headers), body: BODY.as_bytes(), now_us: NOW * 1_000_000 };
    check(scheme, &Vec::from_iter(secrets.iter().copied().map(Arc::from)), &claim)
}

fn verdict(scheme: &Scheme, secrets: &[&str], headers: &[(&str, &str)]) -> Result<(), Fault> {
    verdict_at("/", scheme, secrets, headers)
}

fn signed(before_body: String) -> [u8; 32] {
    Signature::of(b"key", &[(before_body + BODY).as_bytes()]).0
}

#[test]
fn a_github_signature_holds_under_either_secret() {
    let genuine = format!("sha256={GITHUB_HEX}");
    let verdict =
        |secrets: &[&str], header: &str| verdict(&Scheme::Github, secrets, &[("X-Hub-Signature-256", header)]);
    assert_eq!(verdict(&[GITHUB_SECRET, "another"], &genuine), Ok(()));
    assert_eq!(verdict(&["another", GITHUB_SECRET], &genuine), Ok(()));
    assert_eq!(verdict(&["another"], &genuine), Err(Wrong));
    assert_eq!(verdict(&[], &genuine), Err(NoSecret));
    for malformed in ["", "sha256=", &genuine[..39], GITHUB_HEX, "sha256=zz"] {
        assert_eq!(verdict(&[GITHUB_SECRET], malformed), Err(Missing), "{malformed}");
    }
}

#[test]
fn a_custom_signature_is_hex_or_base64_after_its_prefix() {
    let scheme = Scheme::Hmac { header: "x-proof".into(), prefix: "v=".into() };
    let verdict = |secret, header: &str| verdict(&scheme, &[secret], &[("X-Proof", header)]);
    let base64 = BASE64.encode(&HEXLOWER.decode(GITHUB_HEX.as_bytes()).unwrap());
    for text in [GITHUB_HEX, &GITHUB_HEX.to_uppercase(), &base64] {
        assert_eq!(verdict(GITHUB_SECRET, &format!("v={text}")), Ok(()));
        assert_eq!(verdict("another", &format!("v={text}")), Err(Wrong));
        assert_eq!(verdict(GITHUB_SECRET, text), Err(Missing));
    }
}

#[test]
fn a_signed_time_may_be_five_minutes_off_either_way() {
    let cases = [(NOW - 300, Ok(())), (NOW + 300, Ok(())), (NOW - 301, Err(Stale)), (NOW + 301, Err(Stale))];
    for (time, expected) in cases.into_iter().chain([(i64::MIN, Err(Stale))]) {
        let time = time.to_string();
        let slack = format!("v0={}", HEXLOWER.encode(&signed(format!("v0:{time}:"))));
        let headers = [("x-slack-request-timestamp", &*time), ("x-slack-signature", &slack)];
        assert_eq!(verdict(&Scheme::Slack, &["key"], &headers), expected);

        let stripe = format!("t={time},v1={GITHUB_HEX},v1={},v0=00", HEXLOWER.encode(&signed(format!("{time}."))));
        assert_eq!(verdict(&Scheme::Stripe, &["another", "key"], &[("stripe-signature", &stripe)]), expected);

        let standard = format!("v2a,AAAA v1,{} v1,AAAA", BASE64.encode(&signed(format!("7.{time}."))));
        let headers = [("webhook-id", "7"), ("webhook-timestamp", &time), ("webhook-signature", &standard)];
        assert_eq!(verdict(&Scheme::Standard, &[STANDARD_SECRET], &headers), expected);
        assert_eq!(verdict(&Scheme::Gitlab, &[STANDARD_SECRET], &headers), expected);
    }
}

#[test]
fn an_old_stripe_signature_is_not_renewed_by_a_second_time_and_only_v1_counts() {
    let verdict = |header: String| verdict(&Scheme::Stripe, &["key"], &[("stripe-signature", &header)]);
    let (old, fresh) = (HEXLOWER.encode(&signed("1.".into())), HEXLOWER.encode(&signed(format!("{NOW}."))));
    assert_eq!(verdict(format!("t=1,v1={old},t={NOW}")), Err(Stale));
    assert_eq!(verdict(format!("t={NOW},t=1,v1={old}")), Err(Wrong));
    assert_eq!(verdict(format!("t={NOW},v0={fresh}")), Err(Missing));
}

#[test]
fn a_standard_secret_must_hold_a_key() {
    let time = NOW.to_string();
    let signature = format!("v1,{}", BASE64.encode(&signed(format!("7.{time}."))));
    let headers = [("webhook-id", "7"), ("webhook-timestamp", &*time), ("webhook-signature", &signature)];
    assert_eq!(verdict(&Scheme::Standard, &["a2V5\n"], &headers), Ok(()));
    for secret in ["whsec_", "not base64"] {
        assert_eq!(verdict(&Scheme::Standard, &[secret], &headers), Err(SecretNotBase64));
    }
}

#[test]
fn a_gitlab_token_is_the_secret() {
    assert_eq!(verdict(&Scheme::Gitlab, &["sésame"], &[("X-Gitlab-Token", "sésame")]), Ok(()));
    assert_eq!(verdict(&Scheme::Gitlab, &["sésame"], &[("X-Gitlab-Token", "s")]), Err(Wrong));
    assert_eq!(verdict(&Scheme::Gitlab, &["sésame"], &[]), Err(Missing));
}

#[test]
fn a_token_comes_in_the_header_or_the_query() {
    let verdict = |secret, uri, headers| verdict_at(uri, &Scheme::Token, &[secret], headers);
    assert_eq!(verdict("a+b=", "/", &[("Authorization", "bearer a+b=")]), Ok(()));
    assert_eq!(verdict("a+b=", "/?tokens=1&token=a%2Bb%3D", &[("Authorization", "Basic other")]), Ok(()));
    assert_eq!(verdict("a+b=", "/?token=a+b=", &[]), Ok(()));
    assert_eq!(verdict("a b", "/?token=a+b", &[]), Ok(()));
    assert_eq!(verdict("a+b=", "/?token=a", &[("Authorization", "Bearer a+b=c")]), Err(Wrong));
    assert_eq!(verdict("a+b=", "/", &[]), Err(Missing));
}

#[test]
fn basic_checks_the_password_and_the_user_if_there_is_one() {
    let verdict = |user: Option<&str>, secret, pair: &str| {
        let header = format!("basic {}", BASE64.encode(pair.as_bytes()));
        verdict(&Scheme::Basic { user: user.map(Into::into) }, &[secret], &[("Authorization", &header)])
    };
    assert_eq!(verdict(Some("ci"), "a:b", "ci:a:b"), Ok(()));
    assert_eq!(verdict(Some("ci"), "a:b", "cd:a:b"), Err(Wrong));
    assert_eq!(verdict(Some("ci"), "a:b", "a:b"), Err(Wrong));
    assert_eq!(verdict(None, "a:b", "anyone:a:b"), Ok(()));
    assert_eq!(verdict(None, "a:b", "a:b"), Ok(()));
    assert_eq!(verdict(None, "a:b", "anyone:b"), Err(Wrong));
    assert_eq!(verdict(None, "word", "word"), Err(Missing));
}
