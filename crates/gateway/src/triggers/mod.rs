//! The ways in which HTTP starts an execution. This is the hot path.

pub mod cloud_events;
mod delivery;
mod draft;
mod event;
pub mod run;
pub mod source;
mod verify;
pub mod webhook;

pub use event::{Event, decode_text};
pub use stepmill_core::candidate::{API, WEBHOOK};

use crate::Gateway;
use crate::metrics::{self, Fate};
use crate::refusal::Refusal;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use std::time::Duration;
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_ports::{Message, Topic};
use stepmill_triggers::Outage;
use utoipa::ToSchema;

/// For each wait on the log or the store. The least patient senders give up after 3 s.
pub const DEADLINE: Duration = Duration::from_millis(2800);

#[derive(Default, Serialize, ToSchema)]
pub struct Accepted {
    /// Null if a webhook started nothing.
    #[schema(value_type = Option<String>)]
    execution: Option<ExecutionId>,
    /// Why a webhook became a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Gateway {
    /// Returns when the message is durable.
    pub(crate) async fn append(&self, topic: Topic, key: &RuleKey, value: Bytes) -> Result<(), Refusal> {
        let message = Message { key: Bytes::copy_from_slice(key.as_str().as_bytes()), value };
        self.log.append(topic, key.shard(self.log.shards()), vec![message]).await?;
        Ok(())
    }

    /// 202, with the execution's `Location`.
    pub(crate) fn accepted(&self, id: ExecutionId) -> Response {
        let location = HeaderValue::try_from(format!("{}{id}", self.executions_url)).expect("a URL is a header value");
        ([(LOCATION, location)], Accepted { execution: Some(id), error: None }).into_response()
    }
}

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, axum::Json(self)).into_response()
    }
}

async fn within_deadline<T>(work: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
    tokio::time::timeout(DEADLINE, work).await.unwrap_or_else(|_| Err(Outage::Late(DEADLINE).into()))
}

fn counted<T>(kind: &str, result: Result<(Fate, T), Refusal>) -> Result<T, Refusal> {
    metrics::count_trigger(
        kind,
        result.as_ref().map_or_else(|refusal| Fate::of_refusal(refusal.status), |(fate, _)| *fate),
    );
    result.map(|(_, answer)| answer)
}
