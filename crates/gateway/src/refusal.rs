//! Every error answer, as `application/problem+json` (RFC 9457).

use crate::metrics;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use serde::Serialize;
use std::fmt::Display;
use std::time::{Duration, Instant};
use stepmill_definitions::{DefinitionError, PutError};
use stepmill_ports::{LogError, StoreError};
use stepmill_rule::Problems;
use stepmill_tables::TableError;
use stepmill_triggers::{Outage, RouteError};
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

/// In an outage every request is refused, and the log should not have a line for each.
const LOG_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub detail: String,
    problems: Vec<stepmill_rule::Problem>,
    /// The `WWW-Authenticate` of a 401.
    challenge: &'static str,
    /// Stands in for a `detail` that may name servers or secrets.
    outline: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
pub struct Problem {
    title: &'static str,
    status: u16,
    detail: String,
    /// What is wrong with a rule: each has `line`, `column`, `message` and `help`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    problems: Vec<stepmill_rule::Problem>,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string(), problems: Vec::new(), challenge: "Bearer", outline: None }
    }

    pub fn challenging(self, challenge: &'static str) -> Self {
        Self { challenge, ..self }
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unauthorized(detail: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn gone(detail: impl Display) -> Self {
        Self::new(StatusCode::GONE, detail)
    }

    pub fn too_large(what: &str, limit_bytes: usize) -> Self {
        let limit = match limit_bytes >> 20 {
            0 => format!("{} KiB", limit_bytes >> 10),
            mebibytes => format!("{mebibytes} MiB"),
        };
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("{what} is larger than the limit of {limit}"))
    }

    pub fn unprocessable(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// Stored data that this process cannot read.
    pub fn unreadable(detail: impl Display) -> Self {
        let outline = Some("the store holds data that this server cannot read");
        Self { outline, ..Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail) }
    }

    /// For a route that needs no key: what only the operator should see goes to the log instead.
    pub fn for_outsiders(self) -> Self {
        static LOGGED_AT: Mutex<Option<Instant>> = Mutex::new(None);
        let Some(outline) = self.outline else { return self };
        let mut logged_at = LOGGED_AT.lock();
        if logged_at.is_none_or(|at| at.elapsed() >= LOG_PAUSE) {
            *logged_at = Some(Instant::now());
            drop(logged_at);
            tracing::warn!("refusing webhooks or callbacks: {}", self.detail);
        }
        Self { detail: outline.to_owned(), ..self }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self { status, detail, problems, challenge, .. } = self;
        metrics::count_refusal(status);
        let title = status.canonical_reason().unwrap_or_default();
        let mut response =
            (status, axum::Json(Problem { title, status: status.as_u16(), detail, problems })).into_response();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        match status {
            StatusCode::UNAUTHORIZED => headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge)),
            StatusCode::SERVICE_UNAVAILABLE => headers.insert(RETRY_AFTER, HeaderValue::from_static("1")),
            _ => None,
        };
        response
    }
}

impl From<Problems> for Refusal {
    fn from(Problems(problems): Problems) -> Self {
        let first =
            problems.first().map(|first| format!("line {}, column {}: {}", first.line, first.column, first.message));
        let more = if problems.len() > 1 { format!(" (and {} more)", problems.len() - 1) } else { String::new() };
        Self { problems, ..Self::unprocessable(first.unwrap_or_default() + &more) }
    }
}

impl From<Outage> for Refusal {
    fn from(outage: Outage) -> Self {
        let outline = match outage {
            Outage::Log(_) => Some("the log is unavailable"),
            Outage::Store(_) => Some("the store is unavailable"),
            Outage::Late(_) => None,
        };
        Self { outline, ..Self::unavailable(outage) }
    }
}

impl From<LogError> for Refusal {
    fn from(error: LogError) -> Self {
        Outage::Log(error).into()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Outage::Store(error).into()
    }
}

impl From<DefinitionError> for Refusal {
    fn from(error: DefinitionError) -> Self {
        match error {
            DefinitionError::Store(error) => error.into(),
            DefinitionError::Unreadable(detail) => Self::unreadable(detail),
        }
    }
}

impl From<RouteError> for Refusal {
    fn from(error: RouteError) -> Self {
        match error {
            RouteError::Unavailable(outage) => outage.into(),
            RouteError::Unreadable(detail) => Self::unreadable(detail),
        }
    }
}

impl From<PutError> for Refusal {
    fn from(error: PutError) -> Self {
        match error {
            PutError::Invalid(problems) => problems.into(),
            PutError::Definition(error) => error.into(),
            PutError::Log(error) => error.into(),
        }
    }
}

impl From<TableError> for Refusal {
    fn from(error: TableError) -> Self {
        match error {
            TableError::Store(error) => error.into(),
            TableError::Unreadable(detail) => Self::unreadable(detail),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outsiders_learn_only_which_part_is_at_fault() {
        let shown = |error: RouteError| Refusal::from(error).for_outsiders().detail;
        assert_eq!(shown(StoreError("db-1:9042".into()).into()), "the store is unavailable");
        assert_eq!(shown(LogError::Unavailable("kafka-1:9092".into()).into()), "the log is unavailable");
        assert!(!shown(RouteError::Unreadable("the secret HOOK".into())).contains("HOOK"));
        assert_eq!(Refusal::bad_request("not JSON").for_outsiders().detail, "not JSON");
    }
}
