//! Reading `/v1/executions`.

mod endings;
pub mod lookup;
mod search;
mod views;

pub use endings::{Endings, Waiter};
pub use lookup::{pause_after_trigger, poll_for_end};
pub use search::Search;
pub use views::Execution;

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{InPath, InQuery, given};
use crate::page::{Page, Paging};
use crate::refusal::Refusal;
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use lookup::{find, no_such_execution, parse_id};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use stepmill_tables::{executions, history};
use utoipa::IntoParams;
use views::{HistoryItem, Steps};

const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub fn parse_wait(parameter: &Option<String>) -> Result<Option<Duration>, Refusal> {
    let wait = given(parameter).map(humantime::parse_duration).transpose();
    let wait = wait.map_err(|_| Refusal::bad_request("`wait` must be a duration with its unit, such as `30s`"))?;
    Ok(wait.filter(|wait| !wait.is_zero()).map(|wait| wait.min(LONGEST_WAIT)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Waiting {
    /// How long to wait for the end, such as `30s`. At most `5m` is waited.
    wait: Option<String>,
}

/// Read an execution
#[utoipa::path(
    get, path = "/v1/executions/{id}", params(("id" = String, Path), Waiting),
    responses((status = 200, description = "The execution, ended or not", body = Execution)),
)]
pub async fn get_execution(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    InQuery(options): InQuery<Waiting>,
) -> Result<Json<Execution>, Refusal> {
    let id = parse_id(&id)?;
    let stored = async || Ok::<_, Refusal>(find(&gateway, &tenant, id).await?.map(|execution| execution.summary()));
    let summary = match parse_wait(&options.wait)? {
        None => stored().await?,
        Some(wait) => {
            // Before the read, or the outcome could pass unseen.
            let waiter = gateway.endings.watch(id).await;
            let from_store = async {
                match stored().await? {
                    Some(summary) if summary.state.has_ended() => Ok(summary),
                    _ => Ok(poll_for_end(&gateway, id, Duration::ZERO).await),
                }
            };
            match waiter.wait(&gateway, wait, from_store).await? {
                Some(ended) if ended.key.tenant() != tenant.name() => return Err(no_such_execution(id)),
                Some(ended) => Some(ended),
                None => stored().await?,
            }
        }
    };
    Ok(Json(match summary {
        Some(summary) => Execution::of(&gateway, summary).await?,
        None => Execution::queued(id),
    }))
}

/// Read an execution's steps and attempts
#[utoipa::path(
    get, path = "/v1/executions/{id}/history", params(("id" = String, Path), Paging),
    responses((status = 200, description = "In the order of their ends, then those that run", body = Page<HistoryItem>)),
)]
pub async fn get_history(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<HistoryItem>>, Refusal> {
    let (from, limit) = (paging.cursor()?.unwrap_or_default(), paging.limit()?);
    let Some(execution) = find(&gateway, &tenant, parse_id(&id)?).await? else {
        return Ok(Json(Page { items: Vec::new(), next: None }));
    };
    let steps = Steps::of(&gateway, &execution.key, execution.version).await?;
    let found = history::read(&*gateway.store, &execution, from, limit).await?;
    Ok(Json(Page::of(found.entries, found.next, |entry| steps.history_item(entry))))
}

/// Read the event that started an execution
#[utoipa::path(
    get, path = "/v1/executions/{id}/event", params(("id" = String, Path)),
    responses((status = 200, description = "The event, as the rule saw it", body = serde_json::Value)),
)]
pub async fn get_event(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Response, Refusal> {
    let queued = || Refusal::conflict(format_args!("the execution {id} is QUEUED, and its event is not stored yet"));
    let execution = find(&gateway, &tenant, parse_id(&id)?).await?.ok_or_else(queued)?;
    let json = executions::event(&*gateway.store, &execution).await?.to_text();
    Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
}

/// List executions
#[utoipa::path(
    get, path = "/v1/executions", params(Search),
    responses((status = 200, description = "Newest first. May lag by a second", body = Page<Execution>)),
)]
pub async fn list_executions(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(search): InQuery<Search>,
) -> Result<Json<Page<Execution>>, Refusal> {
    let found = search.find(&gateway, &tenant).await?;
    let mut items = Vec::with_capacity(found.items.len());
    for summary in found.items {
        items.push(Execution::of(&gateway, summary).await?);
    }
    Ok(Json(Page { items, next: found.next.map(|cursor| cursor.to_string()) }))
}
