//! Turns a reply into `{status, headers, body}`.

use crate::redaction::Redactor;
use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use mime::Mime;
use std::error::Error;
use std::io::{self, Read};
use std::time::{Duration, SystemTime};
use stepmill_rule::{Name, Value};

/// A larger reply could not be kept as a step's output.
pub const MOST_BYTES: usize = stepmill_rule::limits::STATE_BYTES;

pub enum BodyError {
    Lost(Box<dyn Error + Send + Sync>),
    TooLarge,
    Corrupt(io::Error),
}

pub async fn read_body(head: &response::Parts, body: Incoming) -> Result<Vec<u8>, BodyError> {
    if body.size_hint().lower() > MOST_BYTES as u64 {
        return Err(BodyError::TooLarge);
    }
    // One buffer, since each frame that is kept pins the connection's whole read buffer.
    let mut bytes = Vec::new();
    let mut body = Limited::new(body, MOST_BYTES);
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
            Err(error) if error.is::<LengthLimitError>() => return Err(BodyError::TooLarge),
            Err(error) => return Err(BodyError::Lost(error)),
        }
    }
    let coding = header(&head.headers, CONTENT_ENCODING).filter(|_| !bytes.is_empty());
    match coding.map(str::to_ascii_lowercase).as_deref() {
        Some("gzip" | "x-gzip") => decompress(MultiGzDecoder::new(&bytes[..])),
        Some("deflate") => decompress(ZlibDecoder::new(&bytes[..])),
        _ => Ok(bytes),
    }
}

fn decompress(decoder: impl Read) -> Result<Vec<u8>, BodyError> {
    let mut bytes = Vec::new();
    decoder.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(BodyError::Corrupt)?;
    if bytes.len() > MOST_BYTES { Err(BodyError::TooLarge) } else { Ok(bytes) }
}

pub fn to_value(head: &response::Parts, body: &[u8], redactor: &Redactor) -> Value {
    Value::map([
        ("status", Value::from(i64::from(head.status.as_u16()))),
        ("headers", headers_value(&head.headers, redactor)),
        ("body", body_value(&head.headers, body, redactor)),
    ])
}

fn headers_value(headers: &HeaderMap, redactor: &Redactor) -> Value {
    Value::map(headers.keys().map(|name| {
        let lines = headers.get_all(name).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let joined = lines.reduce(|joined, line| joined + ", " + line).unwrap_or_default();
        (Name::new(redactor.redact(name.as_str())), Value::from(&*redactor.redact(&joined)))
    }))
}

fn body_value(headers: &HeaderMap, body: &[u8], redactor: &Redactor) -> Value {
    if body.is_empty() {
        return Value::Null;
    }
    let media_type = header(headers, CONTENT_TYPE).and_then(|text| text.parse::<Mime>().ok());
    let charset = media_type.as_ref().and_then(|media_type| media_type.get_param(mime::CHARSET));
    let encoding = charset.and_then(|label| Encoding::for_label_no_replacement(label.as_str().as_bytes()));
    let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
    let is_json = media_type.is_some_and(|media| media.subtype() == mime::JSON || media.suffix() == Some(mime::JSON));
    let parsed = is_json.then(|| Value::from_json(&redactor.redact_json(&text)).ok()).flatten();
    parsed.unwrap_or_else(|| Value::from(&*redactor.redact(&text)))
}

pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = header(headers, RETRY_AFTER)?;
    match text.parse::<u32>() {
        Ok(seconds) => Some(Duration::from_secs(seconds.into())),
        Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default()),
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
