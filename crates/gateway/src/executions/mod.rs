//! `/v1/executions`.

mod endings;
mod lookup;
mod views;

pub use endings::{Endings, Waiter};
pub use lookup::{pause_after_trigger, poll_for_end};
pub use views::Execution;

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{InPath, InQuery, check_length, check_name, given};
use crate::page::{Page, Paging};
use crate::refusal::Refusal;
use crate::triggers::Accepted;
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use lookup::{find, no_such_execution, parse_id};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use stepmill_ports::{Message, Topic};
use stepmill_rule::limits::OBJECT_BYTES;
use stepmill_tables::{executions, history, listings};
use stepmill_wire::{Avro, Command, Order};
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
            match waiter.wait(wait, &gateway.stopping, from_store).await? {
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

/// Kill an execution
#[utoipa::path(
    post, path = "/v1/executions/{id}/kill", params(("id" = String, Path)),
    responses((status = 202, description = "It will be `KILLED`, unless it ends first", body = Accepted)),
)]
pub async fn kill(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Response, Refusal> {
    let id = parse_id(&id)?;
    let execution = find(&gateway, &tenant, id).await?;
    if let Some(state) = execution.as_ref().map(|execution| execution.state).filter(|state| state.has_ended()) {
        return Err(Refusal::conflict(format_args!("the execution {id} has already ended as {}", state.as_str())));
    }
    let shard = id.shard(gateway.log.shards());
    let triggers_end = gateway.log.end_offset(Topic::Triggers, shard).await?;
    // The engine checks the tenant, which is not known here while the execution is queued.
    let command = Command { execution: id, tenant: tenant.name().to_owned(), triggers_end, order: Order::Kill };
    let key = execution.map_or_else(Bytes::new, |execution| execution.key.to_string().into());
    gateway.log.append(Topic::Commands, shard, vec![Message { key, value: command.encode() }]).await?;
    Ok(gateway.accepted(id))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    rule: Option<String>,
    state: Option<String>,
    object: Option<String>,
    /// The most items to give: 1 to 1000, by default 100.
    #[param(value_type = Option<u32>)]
    limit: Option<String>,
    /// The previous page's `next`.
    cursor: Option<String>,
}

/// List executions
#[utoipa::path(
    get, path = "/v1/executions", params(Search),
    responses((status = 200, description = "Newest first. May lag by a second", body = Page<Execution>)),
)]
pub async fn list_executions(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(Search { rule, state, object, limit, cursor }): InQuery<Search>,
) -> Result<Json<Page<Execution>>, Refusal> {
    let parse_state = |text: &str| {
        text.parse().map_err(|error| Refusal::bad_request(format_args!("bad `state` {text:.32}: {error}")))
    };
    let filter = listings::Filter {
        tenant: tenant.name(),
        rule: given(&rule).map(|rule| check_name("rule", rule)).transpose()?,
        object: given(&object).map(|object| check_length("`object`", object, OBJECT_BYTES)).transpose()?,
        state: given(&state).map(parse_state).transpose()?,
    };
    let paging = Paging { limit, cursor };
    let (store, shards, now_us) = (&*gateway.store, gateway.log.shards(), gateway.clock.now_us());
    let found = listings::list(store, shards, filter, paging.cursor()?, paging.limit()?, now_us).await?;
    let mut items = Vec::with_capacity(found.items.len());
    for summary in found.items {
        items.push(Execution::of(&gateway, summary).await?);
    }
    Ok(Json(Page { items, next: found.next.map(|cursor| cursor.to_string()) }))
}
