//! Turns a request's body into an event.

use crate::refusal::Refusal;
use encoding_rs::{Encoding, UTF_8};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use indexmap::IndexMap;
use mime::Mime;
use std::borrow::Cow;
use stepmill_rule::Value;
use stepmill_rule::limits::{EVENT_BYTES, SIGNAL_BYTES};

#[derive(Debug)]
pub struct Event {
    /// What goes into the log.
    pub json: String,
    /// Parsed as the engine will parse it, so that what the engine would refuse is never acknowledged.
    pub value: Value,
}

impl Event {
    /// The `Content-Type` says what the body is.
    pub fn from_webhook(headers: &HeaderMap, body: &[u8]) -> Result<Self, Refusal> {
        let content = Content::of(headers)?;
        let text = decode_text(body, content.charset)?;
        match content.format {
            _ if text.is_empty() => Self::from_value(Value::Null),
            Format::Json => Self::from_json(text),
            // curl labels whatever it posts as a form, and a real form has its brackets escaped.
            Format::Form if text.trim_start().starts_with(['{', '[']) => Self::from_json(text),
            Format::Form => Self::from_form(&text, content.charset),
            Format::Text => Self::from_value(text.into_owned().into()),
        }
    }

    /// The body is JSON, whatever the `Content-Type`.
    pub fn from_run(headers: &HeaderMap, body: &[u8]) -> Result<Self, Refusal> {
        Self::from_json(decode_text(body, Content::of(headers)?.charset)?)
    }

    pub fn check_fits_signal(&self) -> Result<(), Refusal> {
        let fits = self.json.len().max(self.value.size()) <= SIGNAL_BYTES;
        fits.then_some(()).ok_or_else(|| Refusal::too_large("the signal's data", SIGNAL_BYTES))
    }

    fn from_json(text: Cow<str>) -> Result<Self, Refusal> {
        if text.trim_start().is_empty() {
            return Self::from_value(Value::Null);
        }
        let value = Value::from_json(&text);
        let value = value.map_err(|error| Refusal::bad_request(format_args!("the body is not valid JSON: {error}")))?;
        Self::within_limit(text.into_owned(), value)
    }

    fn from_form(text: &str, charset: &'static Encoding) -> Result<Self, Refusal> {
        let unescape = |part: &str| {
            let bytes = Vec::from_iter(percent_encoding::percent_decode_str(&part.replace('+', " ")));
            decode_text(&bytes, charset).map(Cow::into_owned)
        };
        let mut fields = IndexMap::<String, Vec<Value>>::new();
        for pair in text.trim_end_matches(['\r', '\n']).split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            fields.entry(unescape(name)?).or_default().push(unescape(value)?.into());
        }
        // GitHub and Slack send their JSON as a form's only field.
        if let (1, Some([payload])) = (fields.len(), fields.get("payload").map(Vec::as_slice))
            && let Some(json) = payload.as_str().filter(|text| text.starts_with('{'))
        {
            return Self::from_json(json.into());
        }
        let one_or_many = |mut values: Vec<Value>| if values.len() == 1 { values.remove(0) } else { values.into() };
        Self::from_value(Value::map(fields.into_iter().map(|(name, values)| (name, one_or_many(values)))))
    }

    pub fn from_value(value: Value) -> Result<Self, Refusal> {
        Self::within_limit(value.to_json(), value)
    }

    fn within_limit(json: String, value: Value) -> Result<Self, Refusal> {
        if json.len() > EVENT_BYTES {
            return Err(Refusal::too_large("the event, as JSON,", EVENT_BYTES));
        }
        Ok(Self { json, value })
    }
}

pub fn is_form(headers: &HeaderMap) -> bool {
    Content::of(headers).is_ok_and(|content| matches!(content.format, Format::Form))
}

struct Content {
    format: Format,
    charset: &'static Encoding,
}

enum Format {
    Json,
    Form,
    Text,
}

impl Content {
    fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        let header = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (essence, parameters) = header.split_once(';').unwrap_or((header, ""));
        let essence = essence.trim();
        let subtype_or_suffix = essence.rsplit(['/', '+']).next().unwrap_or_default();
        let format = if subtype_or_suffix.eq_ignore_ascii_case("json") {
            Format::Json
        } else if essence.eq_ignore_ascii_case("application/x-www-form-urlencoded") {
            Format::Form
        } else {
            Format::Text
        };
        let parsed = (!parameters.is_empty()).then(|| format!("any/any;{parameters}").parse::<Mime>().ok()).flatten();
        let Some(label) = parsed.as_ref().and_then(|mime| mime.get_param(mime::CHARSET)) else {
            return Ok(Self { format, charset: UTF_8 });
        };
        let charset = Encoding::for_label_no_replacement(label.as_str().as_bytes()).ok_or_else(|| {
            Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format_args!("the charset `{label}` is not supported"))
        })?;
        Ok(Self { format, charset })
    }
}

/// A byte order mark overrules `charset`, and is dropped.
pub fn decode_text<'a>(bytes: &'a [u8], charset: &'static Encoding) -> Result<Cow<'a, str>, Refusal> {
    let (text, charset, malformed) = charset.decode(bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(Refusal::bad_request(format_args!(
            "the body is not valid {} text, at line {line}",
            charset.name()
        )));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = "application/json";
    const FORM: &str = "application/x-www-form-urlencoded";

    fn headers(content_type: &str) -> HeaderMap {
        HeaderMap::from_iter((!content_type.is_empty()).then(|| (CONTENT_TYPE, content_type.parse().unwrap())))
    }

    #[test]
    fn a_webhooks_type_decides_what_its_event_is() {
        let cases: &[(&str, &[u8], &str)] = &[
            (JSON, br#"{"id": 9223372036854775807}"#, r#"{"id": 9223372036854775807}"#),
            ("Application/CloudEvents+JSON ; charset=\"UTF-8\"", b"[1]", "[1]"),
            (JSON, b"\xef\xbb\xbf{}\r\n", "{}\r\n"),
            (JSON, b"\xff\xfe[\x001\x00]\x00", "[1]"),
            ("application/json;charset=iso-8859-1", b"\"caf\xe9\"", "\"café\""),
            (JSON, b"", "null"),
            (JSON, b" \n", "null"),
            ("", b"", "null"),
            (FORM, b"text=caf%C3%A9+noir&tag=a&tag=b&flag", r#"{"text":"café noir","tag":["a","b"],"flag":""}"#),
            ("application/x-www-form-urlencoded; charset=latin1", b"text=caf%E9", r#"{"text":"café"}"#),
            (FORM, b"payload=%7B%22a%22%3A+1%7D", r#"{"a": 1}"#),
            (FORM, b"payload=plain", r#"{"payload":"plain"}"#),
            (FORM, br#"{"a":"1+1=2&3"}"#, r#"{"a":"1+1=2&3"}"#),
            ("text/xml", b"<a b=\"c\"/>\n", r#""<a b=\"c\"/>\n""#),
            ("", b"{}", r#""{}""#),
        ];
        for (content_type, body, json) in cases {
            let event = Event::from_webhook(&headers(content_type), body).unwrap();
            assert_eq!(event.json, *json);
            assert_eq!(event.value, Value::from_json(json).unwrap());
        }
    }

    #[test]
    fn a_bad_body_is_refused_with_its_cause() {
        let too_deep = "[".repeat(1000);
        let grows_when_escaped = vec![b'"'; EVENT_BYTES / 2];
        let cases: &[(&str, &[u8], u16, &str)] = &[
            (JSON, b"{\n  \"a\": oops}", 400, "line 2 column 8"),
            (JSON, b"[123456789012345678901234567890]", 400, "64 bits"),
            (JSON, too_deep.as_bytes(), 400, "128"),
            (JSON, b"[\n\"caf\xe9\"]", 400, "not valid UTF-8 text, at line 2"),
            (FORM, b"text=caf%E9", 400, "not valid UTF-8"),
            ("text/plain; charset=martian", b"x", 415, "martian"),
            ("text/plain", &grows_when_escaped, 413, "8 MiB"),
        ];
        for (content_type, body, status, cause) in cases {
            let refusal = Event::from_webhook(&headers(content_type), body).unwrap_err();
            assert!(refusal.status == *status && refusal.detail.contains(cause), "{refusal:?}");
        }
    }

    #[test]
    fn a_runs_body_is_json_whatever_its_type() {
        for content_type in ["", FORM, "text/plain"] {
            assert_eq!(Event::from_run(&headers(content_type), b"7").unwrap().value, Value::Int(7));
            assert_eq!(Event::from_run(&headers(content_type), b"").unwrap().value, Value::Null);
            assert_eq!(Event::from_run(&headers(content_type), b"a=1").unwrap_err().status, 400);
        }
    }
}
