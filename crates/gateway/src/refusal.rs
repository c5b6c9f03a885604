//! Every error answer, as `application/problem+json` (RFC 9457).

use crate::metrics;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use std::fmt::Display;
use stepmill_definitions::{DefinitionError, PutError};
use stepmill_ports::{LogError, StoreError};
use stepmill_rule::Problems;
use stepmill_tables::TableError;
use stepmill_triggers::RouteError;
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub detail: String,
    problems: Vec<stepmill_rule::Problem>,
    /// The `WWW-Authenticate` of a 401.
    challenge: &'static str,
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
        Self { status, detail: detail.to_string(), problems: Vec::new(), challenge: "Bearer" }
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
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self { status, detail, problems, challenge } = self;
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

impl From<LogError> for Refusal {
    fn from(error: LogError) -> Self {
        Self::unavailable(error)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error)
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
            RouteError::Unavailable(detail) => Self::unavailable(detail),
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
