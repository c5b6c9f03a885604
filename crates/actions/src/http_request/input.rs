//! Reads a step's `with`. Problems name the input but never quote a value, which may be a piece of a secret.

use super::hop::{Body, Hop, Target};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use percent_encoding::percent_decode_str;
use stepmill_rule::Value;
use url::Url;

const INPUTS: [&str; 8] = ["method", "url", "headers", "query", "json", "form", "body", "accept"];

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// They describe the connection, so they are the client's to set. Dropped rather than refused, so that a rule can pass
/// on the headers that it received.
const CONNECTION_HEADERS: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub struct Input<'a> {
    pub first_hop: Hop,
    /// As the step gave it.
    pub url: &'a str,
    pub accept: Vec<StatusCode>,
}

impl<'a> Input<'a> {
    pub fn read(with: &'a Value, idempotency_key: &str) -> Result<Self, String> {
        if let Some((unknown, _)) = entries(with, "with")?.find(|(name, _)| !INPUTS.contains(name)) {
            return Err(format!("there is no input `{unknown}`; the inputs are {}", INPUTS.join(", ")));
        }
        let given = |name: &str| with.get(name).filter(|value| !value.is_null());

        // A folded YAML scalar ends in a line break.
        let url_text = text(given("url").ok_or("`url` is missing")?, "url")?.trim();
        let mut url = read_url(url_text)?;
        if let Some(query) = given("query") {
            for (name, value) in pairs(query, "query")? {
                url.query_pairs_mut().append_pair(name, &value);
            }
        }

        let mut headers = given("headers").map(read_headers).transpose()?.unwrap_or_default();
        if let Some(credentials) = basic_credentials(&url) {
            headers.entry(AUTHORIZATION).or_insert(header_value("authorization", credentials)?);
        }
        headers.entry(IDEMPOTENCY_KEY).or_insert(header_value("idempotency-key", idempotency_key.to_owned())?);

        // Null is a JSON document like any other.
        let body = read_body(with.get("json"), given("form"), given("body"))?;
        let method = match given("method") {
            Some(method) => read_method(method)?,
            None if body.is_some() => Method::POST,
            None => Method::GET,
        };
        let target = Target::new(url).map_err(|problem| format!("`url` {problem}"))?;
        let accept = given("accept").map(read_accept).transpose()?.unwrap_or_default();
        Ok(Self { first_hop: Hop { method, target, headers, body }, url: url_text, accept })
    }
}

fn read_url(text: &str) -> Result<Url, String> {
    // The parser would drop these silently, and the call would go somewhere else.
    if text.contains(['\r', '\n', '\t']) {
        return Err("`url` holds a line break or a tab; pass such text in `query`, or through url.encode".into());
    }
    Url::parse(text).map_err(|error| format!("`url` is not a valid http:// or https:// URL: {error}"))
}

fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    Some(format!("Basic {}", STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>())))
}

fn read_method(method: &Value) -> Result<Method, String> {
    match Method::from_bytes(text(method, "method")?.to_ascii_uppercase().as_bytes()) {
        Ok(Method::CONNECT) => Err("`method` cannot be CONNECT".into()),
        Ok(method) => Ok(method),
        Err(_) => Err("`method` must be one word, such as GET or POST".into()),
    }
}

pub fn read_headers(given: &Value) -> Result<HeaderMap, String> {
    // Far above what any server takes, and far below the size at which a `HeaderMap` panics.
    const MOST_HEADERS: usize = 1000;
    let mut headers = HeaderMap::new();
    for (name, value) in pairs(given, "headers")? {
        let header = HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a valid header name"))?;
        if headers.len() == MOST_HEADERS {
            return Err(format!("`headers` is past the limit of {MOST_HEADERS} headers"));
        }
        if !CONNECTION_HEADERS.contains(&header.as_str()) {
            headers.append(header, header_value(name, value)?);
        }
    }
    Ok(headers)
}

fn header_value(name: &str, value: String) -> Result<HeaderValue, String> {
    HeaderValue::from_maybe_shared(Bytes::from(value))
        .map_err(|_| format!("the header `{name}` holds a line break or another control character"))
}

fn read_body(json: Option<&Value>, form: Option<&Value>, body: Option<&Value>) -> Result<Option<Body>, String> {
    let (content_type, bytes) = match (json, form, body) {
        (None, None, None) => return Ok(None),
        (Some(json), None, None) => ("application/json", json.to_json().into()),
        (None, Some(form), None) => {
            let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(form, "form")?).finish();
            ("application/x-www-form-urlencoded", encoded.into())
        }
        (None, None, Some(Value::Bytes(bytes))) => ("application/octet-stream", Bytes::copy_from_slice(bytes)),
        (None, None, Some(data @ (Value::Map(_) | Value::List(_)))) => {
            return Err(format!("`body` must be text, not {}; use `json` or `form`", data.type_name()));
        }
        (None, None, Some(text)) => ("text/plain; charset=utf-8", text.to_text().into()),
        _ => return Err("give only one of `json`, `form` and `body`".into()),
    };
    Ok(Some(Body { content_type, bytes }))
}

fn read_accept(accept: &Value) -> Result<Vec<StatusCode>, String> {
    let status = |item: &Value| StatusCode::from_u16(item.as_i64()?.try_into().ok()?).ok();
    let statuses: Option<_> = one_or_many(accept).iter().map(status).collect();
    statuses.ok_or_else(|| "`accept` must list statuses as numbers, such as [404, 409]".into())
}

/// A list repeats its name, and null leaves it out.
fn pairs<'v>(map: &'v Value, input: &str) -> Result<impl Iterator<Item = (&'v str, String)> + use<'v>, String> {
    Ok(entries(map, input)?.flat_map(|(name, values)| {
        one_or_many(values).iter().filter(|value| !value.is_null()).map(move |value| (name, value.to_text()))
    }))
}

fn entries<'v>(map: &'v Value, input: &str) -> Result<impl Iterator<Item = (&'v str, &'v Value)> + use<'v>, String> {
    let map = map.as_map().ok_or_else(|| format!("`{input}` must be a map, not {}", map.type_name()))?;
    Ok(map.iter().map(|(name, value)| (name.as_str(), value)))
}

fn text<'v>(value: &'v Value, input: &str) -> Result<&'v str, String> {
    value.as_str().ok_or_else(|| format!("`{input}` must be text, not {}", value.type_name()))
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}
