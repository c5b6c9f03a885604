//! `/v1/dead-letters`.

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{InPath, InQuery, check_name, given};
use crate::page::{Page, Paging};
use crate::refusal::Refusal;
use crate::time::Time;
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use data_encoding::BASE64;
use http::StatusCode;
use http::header::LOCATION;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use stepmill_core::{ExecutionId, Field};
use stepmill_rule::Value;
use stepmill_triggers::{Letter, LetterId, LetterSummary, Replayed};
use utoipa::{IntoParams, ToSchema};

#[derive(Serialize, ToSchema)]
pub struct DeadLetter {
    id: String,
    time: Time,
    rule: Option<String>,
    /// Such as `expression`, `depth`, `disabled` or `undecodable`.
    reason: String,
    message: String,
    /// As in `trigger.kind`. Null if the record is no trigger.
    kind: Option<String>,
    event_id: Option<String>,
    topic: Option<String>,
    partition: Option<i32>,
    offset: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct WholeDeadLetter {
    #[serde(flatten)]
    letter: DeadLetter,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Content {
    Decoded {
        #[schema(value_type = Object)]
        event: Value,
        #[schema(value_type = Object)]
        headers: Value,
    },
    Raw {
        record_base64: String,
    },
}

#[derive(Serialize, ToSchema)]
pub struct Replay {
    /// `started`, `signalled`, `routed` (a source's delivery) or `unmatched`.
    outcome: &'static str,
    /// The same in every replay of the letter.
    #[schema(value_type = Option<String>)]
    execution: Option<ExecutionId>,
    /// Why no trigger matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    rule: Option<String>,
    /// The most letters in the page: 1 to 1000, by default 100.
    #[param(value_type = Option<u32>)]
    limit: Option<String>,
    /// The previous page's `next`.
    cursor: Option<String>,
}

impl From<LetterSummary> for DeadLetter {
    fn from(summary: LetterSummary) -> Self {
        let LetterSummary { id, time_us, rule, reason, message, topic, partition, offset, kind, event_id } = summary;
        Self {
            id: id.to_string(),
            time: Time(time_us),
            rule,
            reason,
            message,
            kind,
            event_id,
            topic,
            partition,
            offset,
        }
    }
}

/// List the dead letters
#[utoipa::path(
    get, path = "/v1/dead-letters", params(Search),
    responses((status = 200, description = "Newest first", body = Page<DeadLetter>)),
)]
pub async fn list_dead_letters(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(Search { rule, limit, cursor }): InQuery<Search>,
) -> Result<Json<Page<DeadLetter>>, Refusal> {
    let (rule, paging) = (given(&rule).map(|rule| check_name("rule", rule)).transpose()?, Paging { limit, cursor });
    let found = gateway.router.list_dead_letters(tenant.name(), rule, paging.cursor()?, paging.limit()?).await?;
    Ok(Json(Page::of(found.items, found.next, DeadLetter::from)))
}

/// Read a dead letter
#[utoipa::path(
    get, path = "/v1/dead-letters/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "With its event, or else its record", body = WholeDeadLetter)),
)]
pub async fn get_dead_letter(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Json<WholeDeadLetter>, Refusal> {
    let Letter { summary, record, trigger } = find(&gateway, &tenant, &id).await?;
    let decoded = trigger.and_then(|trigger| {
        let headers = trigger.headers.into_iter().map(|Field { name, value }| (name, value.as_str().into()));
        Some(Content::Decoded { event: Value::from_json(&trigger.payload).ok()?, headers: Value::map(headers) })
    });
    let content = decoded.unwrap_or_else(|| Content::Raw { record_base64: BASE64.encode(&record) });
    Ok(Json(WholeDeadLetter { letter: summary.into(), content }))
}

/// Offer a dead letter to its rule's newest version
#[utoipa::path(
    post, path = "/v1/dead-letters/{id}/replay", params(("id" = String, Path)),
    responses(
        (status = 200, description = "No trigger matches it now", body = Replay),
        (status = 202, description = "The trigger is durable. A second replay starts nothing new", body = Replay),
    ),
)]
pub async fn replay_dead_letter(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Response, Refusal> {
    let letter = find(&gateway, &tenant, &id).await?;
    let answer = |outcome, execution, message| Json(Replay { outcome, execution, message });
    Ok(match gateway.router.replay(tenant.name(), letter).await? {
        Replayed::Started(id) => {
            let location = [(LOCATION, format!("{}{id}", gateway.executions_url))];
            (StatusCode::ACCEPTED, location, answer("started", Some(id), None)).into_response()
        }
        Replayed::Signalled => (StatusCode::ACCEPTED, answer("signalled", None, None)).into_response(),
        Replayed::Routed => (StatusCode::ACCEPTED, answer("routed", None, None)).into_response(),
        Replayed::Unmatched(why) => answer("unmatched", None, Some(why)).into_response(),
        Replayed::Refused(why) => return Err(Refusal::conflict(format_args!("cannot replay the dead letter: {why}"))),
    })
}

async fn find(gateway: &Gateway, tenant: &Tenant, id: &str) -> Result<Letter, Refusal> {
    let unknown = || Refusal::not_found(format_args!("there is no dead letter {id:.64}"));
    gateway.router.dead_letter(tenant.name(), LetterId::parse(id).ok_or_else(unknown)?).await?.ok_or_else(unknown)
}
