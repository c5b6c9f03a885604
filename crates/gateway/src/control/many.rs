//! `POST /v1/executions/kill`, `/resume` and `/restart`: one page of the executions that match a filter.
//!
//! Pages go from newer to older, so they never reach the executions that a restart starts.

use super::orders::{KILL_PATIENCE, RESUME_PATIENCE, await_rows, check_running, send_order, send_resume};
use super::restart::Restarts;
use crate::Gateway;
use crate::auth::Tenant;
use crate::executions::Search;
use crate::executions::lookup::{no_such_execution, read};
use crate::extract::{InQuery, given};
use crate::refusal::Refusal;
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use stepmill_core::{Execution, ExecutionId, Summary};
use stepmill_tables::listings;
use stepmill_wire::Order;
use utoipa::{IntoParams, ToSchema};

/// Few, as each may hold a large row and event.
const AT_ONCE: usize = 8;

#[derive(Serialize, ToSchema)]
pub struct Tally {
    accepted: usize,
    refused: usize,
    /// Why each of those was refused.
    refusals: Vec<Refused>,
    /// The `cursor` of the next page. Null on the last.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Refused {
    #[schema(value_type = String)]
    execution: ExecutionId,
    detail: String,
}

impl IntoResponse for Tally {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self)).into_response()
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct KillSearch {
    rule: Option<String>,
    /// By default `PROCESSING`.
    state: Option<String>,
    object: Option<String>,
    /// The most executions in the page: 1 to 1000, by default 100.
    #[param(value_type = Option<u32>)]
    limit: Option<String>,
    /// The previous page's `next`.
    cursor: Option<String>,
    /// End them at once, without `finally` and `undo`.
    #[serde(default)]
    force: bool,
}

/// Kill the executions that match
#[utoipa::path(
    post, path = "/v1/executions/kill", params(KillSearch),
    responses((status = 202, description = "What became of one page", body = Tally)),
)]
pub async fn kill_many(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(KillSearch { rule, state, object, limit, cursor, force }): InQuery<KillSearch>,
) -> Result<Tally, Refusal> {
    let search = filtered(Search { rule, state, object, limit, cursor })?;
    let unended = [stepmill_core::State::Queued, stepmill_core::State::Processing];
    let (gateway, tenant) = (&*gateway, &tenant);
    let kill = |found: Summary| async move {
        check_running(found.id, found.state)?;
        send_order(gateway, tenant.name(), found.id, Order::Kill { force }).await
    };
    let (tally, receipts) = act_on(search.find_among(&unended, gateway, tenant).await?, kill).await?;
    await_rows(gateway, receipts, KILL_PATIENCE).await;
    Ok(tally)
}

/// Resume the executions that match
#[utoipa::path(
    post, path = "/v1/executions/resume", params(Search),
    responses((status = 202, description = "What became of one page", body = Tally)),
)]
pub async fn resume_many(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(search): InQuery<Search>,
) -> Result<Tally, Refusal> {
    let gateway = &*gateway;
    let resume = |found: Summary| async move { send_resume(gateway, &row(gateway, found.id).await?).await };
    let (tally, receipts) = act_on(filtered(search)?.find(gateway, &tenant).await?, resume).await?;
    await_rows(gateway, receipts, RESUME_PATIENCE).await;
    Ok(tally)
}

/// Restart the executions that match
#[utoipa::path(
    post, path = "/v1/executions/restart",
    params(Search, ("Idempotency-Key" = Option<String>, Header, description = "A repeat starts nothing new")),
    responses((status = 202, description = "What became of one page", body = Tally)),
)]
pub async fn restart_many(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(search): InQuery<Search>,
    headers: HeaderMap,
) -> Result<Tally, Refusal> {
    let (gateway, restarts) = (&*gateway, &Restarts::new(&headers)?);
    let mut page = filtered(search)?.find(gateway, &tenant).await?;
    page.items.retain(|found| !restarts.started(&found.event_id));
    let restart = |found: Summary| async move { restarts.start(gateway, row(gateway, found.id).await?).await };
    Ok(act_on(page, restart).await?.0)
}

/// A variable that was left empty must not reach all of a tenant's executions.
fn filtered(search: Search) -> Result<Search, Refusal> {
    let has_filter = [&search.rule, &search.state, &search.object].into_iter().any(|filter| given(filter).is_some());
    has_filter
        .then_some(search)
        .ok_or_else(|| Refusal::bad_request("give at least one of `rule`, `state` and `object`"))
}

async fn row(gateway: &Gateway, id: ExecutionId) -> Result<Execution, Refusal> {
    read(gateway, id).await?.ok_or_else(|| no_such_execution(id))
}

/// What one execution's state forbids is tallied. A fault of the server ends the request.
async fn act_on<Done, Acting: Future<Output = Result<Done, Refusal>>>(
    page: listings::Page,
    act: impl Fn(Summary) -> Acting,
) -> Result<(Tally, Vec<Done>), Refusal> {
    let ids = Vec::from_iter(page.items.iter().map(|found| found.id));
    let mut results = stream::iter(page.items).map(act).buffered(AT_ONCE).zip(stream::iter(ids));
    let (mut done, mut refusals) = (Vec::new(), Vec::new());
    while let Some((result, execution)) = results.next().await {
        match result {
            Ok(result) => done.push(result),
            Err(refusal) if refusal.status.is_server_error() => return Err(refusal),
            Err(refusal) => refusals.push(Refused { execution, detail: refusal.detail }),
        }
    }
    let next = page.next.map(|cursor| cursor.to_string());
    Ok((Tally { accepted: done.len(), refused: refusals.len(), refusals, next }, done))
}
