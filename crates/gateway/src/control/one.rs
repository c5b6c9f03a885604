//! `POST /v1/executions/{id}/...`.

use super::orders::{KILL_PATIENCE, RESUME_PATIENCE, await_rows, check_running, send_ahead, send_order, send_resume};
use super::restart::{Restarts, has_not_ended};
use crate::Gateway;
use crate::auth::Tenant;
use crate::executions::lookup::{find, parse_id, refresh};
use crate::extract::{InPath, InQuery, check_name, id_in};
use crate::refusal::Refusal;
use crate::triggers::{Accepted, Event};
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::HeaderMap;
use serde::Deserialize;
use std::sync::Arc;
use stepmill_core::candidate::IDEMPOTENCY_KEY;
use stepmill_core::{Execution, ExecutionId, Signal};
use stepmill_rule::limits::SIGNAL_BYTES;
use stepmill_wire::Order;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct KillOptions {
    /// End it at once, without `finally` and `undo`.
    #[serde(default)]
    force: bool,
}

/// Kill an execution
#[utoipa::path(
    post, path = "/v1/executions/{id}/kill", params(("id" = String, Path), KillOptions),
    responses((status = 202, description = "It will be `KILLED`, unless it ends first", body = Accepted)),
)]
pub async fn kill(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    InQuery(KillOptions { force }): InQuery<KillOptions>,
) -> Result<Response, Refusal> {
    let (id, order) = (parse_id(&id)?, Order::Kill { force });
    match find(&gateway, &tenant, id).await?.map(|execution| execution.state) {
        Some(state) => {
            check_running(id, state)?;
            let receipt = send_order(&gateway, tenant.name(), id, order).await?;
            // The kill waits for the row, so that the callbacks and signals that it forbids need not.
            await_rows(&gateway, vec![receipt], KILL_PATIENCE).await;
        }
        None => _ = send_ahead(&gateway, tenant.name(), id, order).await?,
    }
    Ok(gateway.accepted(id))
}

/// Resume a failed or killed execution
#[utoipa::path(
    post, path = "/v1/executions/{id}/resume", params(("id" = String, Path)),
    responses((status = 202, description = "It goes on from its failed and cancelled steps", body = Accepted)),
)]
pub async fn resume(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Response, Refusal> {
    let id = parse_id(&id)?;
    let receipt = send_resume(&gateway, &find_latest(&gateway, &tenant, id).await?).await?;
    await_rows(&gateway, vec![receipt], RESUME_PATIENCE).await;
    Ok(gateway.accepted(id))
}

/// Start an ended execution again, as a new one
#[utoipa::path(
    post, path = "/v1/executions/{id}/restart",
    params(
        ("id" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat starts nothing new"),
    ),
    responses((status = 202, description = "The new execution, on the rule's newest version", body = Accepted)),
)]
pub async fn restart(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let restarts = Restarts::new(&headers)?;
    let old = find_latest(&gateway, &tenant, parse_id(&id)?).await?;
    Ok(gateway.accepted(restarts.start(&gateway, old).await?))
}

async fn find_latest(gateway: &Gateway, tenant: &Tenant, id: ExecutionId) -> Result<Execution, Refusal> {
    let found = find(gateway, tenant, id).await?;
    refresh(gateway, found.ok_or_else(|| has_not_ended(id, stepmill_core::State::Queued))?).await
}

/// Send an execution a signal
#[utoipa::path(
    post, path = "/v1/executions/{id}/signals/{name}",
    params(
        ("id" = String, Path), ("name" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat is dropped"),
    ),
    request_body(content = Object, description = "The signal's data: any JSON, or nothing for null"),
    responses((status = 202, description = "The signal is durable", body = Accepted)),
)]
pub async fn signal(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath((id, name)): InPath<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let (id, name) = (parse_id(&id)?, check_name("signal", &name)?.into());
    let key = id_in(&headers, IDEMPOTENCY_KEY)?.map(str::to_owned);
    let mut body = gateway.bodies.read(body, "the signal's data", SIGNAL_BYTES).await?;
    // Before the body takes its turn, which it should not hold while this waits.
    let found = match find(&gateway, &tenant, id).await? {
        // It may be about to end, or its `finally` may wait for this very signal.
        Some(execution) if execution.is_being_killed() => Some(refresh(&gateway, execution).await?.state),
        found => found.map(|execution| execution.state),
    };
    body.unpack(&headers).await?;
    let data = body.examine(|bytes| Event::from_run(&headers, bytes))?;
    body.end_turn();
    data.check_fits_signal()?;
    let order = Order::Signal(Signal { name, data: data.value, key });
    match found {
        Some(state) => {
            check_running(id, state)?;
            send_order(&gateway, tenant.name(), id, order).await?
        }
        None => send_ahead(&gateway, tenant.name(), id, order).await?,
    };
    Ok(gateway.accepted(id))
}
