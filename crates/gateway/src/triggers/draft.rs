//! A trigger on its way to the log.

use super::event::Event;
use crate::extract::id_in;
use crate::refusal::Refusal;
use bytes::Bytes;
use http::HeaderMap;
use http::request::Parts;
use stepmill_core::candidate::{self, Candidate};
use stepmill_core::{Field, Origin};
use stepmill_definitions::RuleVersion;
use stepmill_rule::Verify;
use stepmill_wire::{Avro, Trigger};

pub struct Draft<'a> {
    version: &'a RuleVersion,
    event: Event,
    pub candidate: Candidate<'a>,
    signal: Option<String>,
}

impl<'a> Draft<'a> {
    pub fn new(version: &'a RuleVersion, kind: &str, request: &Parts, event: Event, now_us: i64) -> Self {
        let origin = origin_of(kind, request, now_us);
        let candidate = Candidate::new(&version.key, &version.rule, event.value.clone(), origin, rand::random());
        Self { version, event, candidate, signal: None }
    }

    pub fn identify(&mut self, headers: &HeaderMap, sender: Option<&Verify>) -> Result<(), Refusal> {
        self.candidate.identify(sender, |name| id_in(headers, name))
    }

    /// Makes the event the data of a signal to the object's executions, so that it starts nothing.
    pub fn make_signal(&mut self, name: &str) -> Result<(), Refusal> {
        self.event.check_fits_signal()?;
        self.signal = Some(name.to_owned());
        Ok(())
    }

    pub fn encode(self) -> Bytes {
        let Origin { kind, id, time_us, headers, query } = self.candidate.origin;
        let trigger = Trigger {
            tenant: self.version.key.tenant().to_owned(),
            rule: self.version.key.rule().to_owned(),
            id,
            payload: self.event.json,
            kind: kind.into(),
            time_us,
            object: self.candidate.object,
            version: Some(self.version.version as i32),
            minted: self.candidate.execution.minted_at_us().is_some(),
            headers,
            query,
            signal: self.signal,
            ..Trigger::default()
        };
        trigger.encode()
    }
}

/// Without the request's credentials, and as yet without an id.
pub fn origin_of(kind: &str, request: &Parts, now_us: i64) -> Origin {
    let (headers, query) = (public_headers(&request.headers), public_query(request.uri.query().unwrap_or_default()));
    Origin { kind: kind.into(), time_us: now_us, headers, query, ..Origin::default() }
}

fn public_headers(headers: &HeaderMap) -> Vec<Field> {
    candidate::public_headers(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
}

fn public_query(query: &str) -> Vec<Field> {
    candidate::public_query(form_urlencoded::parse(query.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(fields: &[Field]) -> Vec<(&str, &str)> {
        fields.iter().map(|field| (field.name.as_str(), field.value.as_str())).collect()
    }

    #[test]
    fn credentials_are_left_out() {
        let hidden = [
            "Authorization",
            "Proxy-Authorization",
            "Cookie",
            "X-Hub-Signature",
            "X-Hub-Signature-256",
            "X-Gitlab-Token",
            "X-Api-Key",
            "apikey",
            "X-Functions-Key",
            "X-Shopify-Hmac-Sha256",
            "X-Hook-Secret",
            "X-Auth",
        ];
        let others = [
            ("X-GitHub-Event", "issues"),
            ("Via", "a"),
            ("X-Original-URI", "/hooks/a/b?token=hush"),
            ("X-Forwarded-Uri", "/hooks/a/b?floor=2&api_key=hush"),
            ("Idempotency-Key", "7"),
            ("Via", "b"),
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in hidden.map(|name| (name, "hush")).into_iter().chain(others) {
            headers.append(name.parse::<http::HeaderName>().unwrap(), value.parse().unwrap());
        }
        let expected = [("x-github-event", "issues"), ("via", "a, b"), ("idempotency-key", "7")];
        assert_eq!(pairs(&public_headers(&headers)), expected);
        assert_eq!(pairs(&public_query("token=hush&floor=2+%26+3&%74oken=hush")), [("floor", "2 & 3")]);
        let query = "access_token=hush&api_key=hush&apiKey=hush&Secret=hush&signature=hush&sig=hush&key=OPS-7";
        assert_eq!(pairs(&public_query(query)), [("key", "OPS-7")]);
    }
}
