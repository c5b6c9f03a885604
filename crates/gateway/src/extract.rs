//! The parts of a URL and the headers, with a [`Refusal`] for whatever is malformed.

use crate::refusal::Refusal;
use axum::extract::FromRequestParts;
use http::HeaderMap;
use http::request::Parts;
use serde::de::DeserializeOwned;
use std::error::Error;
use stepmill_rule::limits::{EVENT_ID_BYTES, NAME_BYTES};

pub struct InPath<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for InPath<T> {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Refusal> {
        match axum::extract::Path::from_request_parts(request, state).await {
            Ok(path) => Ok(Self(path.0)),
            Err(rejection) => Err(Refusal::not_found(rejection.body_text())),
        }
    }
}

pub struct InQuery<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for InQuery<T> {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        axum::extract::Query::try_from_uri(&request.uri).map(|query| Self(query.0)).map_err(|rejection| {
            Refusal::bad_request(format_args!("bad query: {}", rejection.source().unwrap_or(&rejection)))
        })
    }
}

/// A parameter that is empty, as in `?state=`, counts as absent.
pub fn given(parameter: &Option<String>) -> Option<&str> {
    parameter.as_deref().filter(|text| !text.is_empty())
}

pub fn check_name<'a>(what: &str, name: &'a str) -> Result<&'a str, Refusal> {
    if stepmill_rule::is_valid_name(name) {
        return Ok(name);
    }
    Err(Refusal::bad_request(format_args!(
        "a {what}'s name is 1 to {NAME_BYTES} of A-Z, a-z, 0-9, `_`, `.` and `-`, and does not start with `.` or `-`"
    )))
}

pub fn check_length<'a>(what: &str, text: &'a str, limit_bytes: usize) -> Result<&'a str, Refusal> {
    let too_long = || Refusal::bad_request(format_args!("{what} is longer than the limit of {limit_bytes} bytes"));
    (text.len() <= limit_bytes).then_some(text).ok_or_else(too_long)
}

/// A header that tells a repeat from something new. An empty one counts as absent.
pub fn id_in<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Refusal> {
    let Some(value) = headers.get(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let id = str::from_utf8(value.as_bytes());
    let id = id.map_err(|_| Refusal::bad_request(format_args!("{name} is not valid UTF-8 text")))?;
    check_length(name, id, EVENT_ID_BYTES).map(Some)
}
