//! A trigger on its way to the log, and what a rule's expressions see of it.

use super::event::Event;
use super::verify::TOKEN_PARAMETER;
use crate::extract::check_length;
use crate::refusal::Refusal;
use bytes::Bytes;
use http::HeaderMap;
use http::request::Parts;
use stepmill_core::{ExecutionId, Field, Origin};
use stepmill_definitions::RuleVersion;
use stepmill_rule::limits::{EVENT_ID_BYTES, OBJECT_BYTES};
use stepmill_rule::{EvalError, Name, Scope, Template, Value};
use stepmill_wire::{Avro, Trigger};

/// A header whose name holds one of these is not given to rules, or stored.
const CREDENTIAL_WORDS: [&str; 15] = [
    "authoriz",
    "authentic",
    "-auth",
    "auth-",
    "cookie",
    "signature",
    "hmac",
    "token",
    "secret",
    "passw",
    "credential",
    "jwt",
    "session",
    "apikey",
    "oidc",
];

/// Of the headers that end in `key`, these hold no credential. Bitbucket names its events in the second.
const HARMLESS_KEYS: [&str; 2] = ["idempotency-key", "x-event-key"];

pub struct Draft<'a> {
    version: &'a RuleVersion,
    event: Event,
    origin: Origin,
    minted: ExecutionId,
    pub execution: ExecutionId,
    pub object: Option<String>,
}

impl<'a> Draft<'a> {
    /// The execution's id is minted, until the event is given an id.
    pub fn new(version: &'a RuleVersion, kind: &str, request: &Parts, event: Event, now_us: i64) -> Self {
        let execution = ExecutionId::mint(&version.key, now_us, rand::random());
        let (headers, query) =
            (public_headers(&request.headers), public_query(request.uri.query().unwrap_or_default()));
        let origin = Origin { kind: kind.into(), id: execution.to_string(), time_us: now_us, headers, query };
        Self { version, event, origin, minted: execution, execution, object: None }
    }

    pub fn set_event_id(&mut self, id: String) {
        self.execution = ExecutionId::for_event(&self.version.key, &id);
        self.origin.id = id;
    }

    /// Takes the event id from the sender's own delivery header, or else from `Idempotency-Key`, or else has none.
    pub fn identify(&mut self, headers: &HeaderMap, delivery_header: Option<&str>) -> Result<(), Refusal> {
        for name in delivery_header.into_iter().chain(["Idempotency-Key"]) {
            let Some(value) = headers.get(name).filter(|value| !value.is_empty()) else { continue };
            let id = str::from_utf8(value.as_bytes());
            let id = id.map_err(|_| Refusal::bad_request(format_args!("{name} is not valid UTF-8 text")))?;
            self.set_event_id(check_length(name, id, EVENT_ID_BYTES)?.to_owned());
            return Ok(());
        }
        // An earlier trigger, which did not match, may have had a delivery header.
        if self.execution != self.minted {
            (self.execution, self.origin.id) = (self.minted, self.minted.to_string());
        }
        Ok(())
    }

    /// Evaluates `preferred`, or else the rule's own `object`.
    pub fn name_object(&mut self, preferred: Option<&Template>) -> Result<(), EvalError> {
        let template = preferred.or(self.version.rule.object.as_ref());
        self.object = template.map(|template| template.render_label(self, OBJECT_BYTES)).transpose()?;
        Ok(())
    }

    pub fn encode(self) -> Bytes {
        let Origin { kind, id, time_us, headers, query } = self.origin;
        let trigger = Trigger {
            tenant: self.version.key.tenant().to_owned(),
            rule: self.version.key.rule().to_owned(),
            id,
            payload: self.event.json,
            kind: kind.into(),
            time_us,
            object: self.object,
            version: Some(self.version.version as i32),
            minted: self.execution.minted_at_us().is_some(),
            headers,
            query,
        };
        trigger.encode()
    }
}

impl Scope for Draft<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        match name {
            "event" => Some(self.event.value.clone()),
            "trigger" => Some(self.origin.to_value()),
            "now" => Some(Value::time(self.origin.time_us)),
            _ => None,
        }
    }
}

fn is_credential(header: &str) -> bool {
    // The headers of nearly every request, which need no search.
    if matches!(header, "host" | "accept" | "user-agent" | "content-type" | "content-length") {
        return false;
    }
    CREDENTIAL_WORDS.iter().any(|word| header.contains(word))
        || header.ends_with("key") && !HARMLESS_KEYS.contains(&header)
}

fn public_headers(headers: &HeaderMap) -> Vec<Field> {
    let mut fields = Vec::<Field>::with_capacity(headers.keys_len());
    for (name, value) in headers.iter().filter(|(name, _)| !is_credential(name.as_str())) {
        let value = String::from_utf8_lossy(value.as_bytes());
        // Proxies repeat the request's URL in headers such as `X-Original-URI`.
        if value.contains("token=") {
            continue;
        }
        match fields.last_mut().filter(|field| field.name == name.as_str()) {
            Some(repeated) => repeated.value.extend([", ", &value]),
            None => fields.push(Field { name: name.as_str().into(), value: value.into() }),
        }
    }
    fields
}

fn public_query(query: &str) -> Vec<Field> {
    let pairs = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != TOKEN_PARAMETER);
    pairs.map(|(name, value)| Field { name: Name::from(name), value: Name::from(value) }).collect()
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
    }
}
