//! `POST /v1/rules/{rule}/runs`.

use super::draft::Draft;
use super::event::Event;
use super::{API, Accepted, counted, within_deadline};
use crate::Gateway;
use crate::auth::Tenant;
use crate::body::Body;
use crate::executions::{Execution, Waiter, parse_wait, pause_after_trigger, poll_for_end};
use crate::extract::{InPath, InQuery, check_length, given, id_in};
use crate::metrics::Fate;
use crate::refusal::Refusal;
use crate::rules::{check_enabled, check_input, no_such_rule};
use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use serde::Deserialize;
use std::sync::Arc;
use stepmill_core::candidate::IDEMPOTENCY_KEY;
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_ports::Topic;
use stepmill_rule::limits::{EVENT_BYTES, OBJECT_BYTES};
use stepmill_triggers::MissReason;
use utoipa::IntoParams;

/// Other parameters are allowed: the rule sees them in `trigger.query`.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunOptions {
    /// What the execution is about, in place of the rule's `object`.
    object: Option<String>,
    /// How long to wait for the end, such as `30s`. At most `5m` is waited.
    wait: Option<String>,
}

/// Start an execution
#[utoipa::path(
    post, path = "/v1/rules/{rule}/runs",
    params(
        ("rule" = String, Path), RunOptions,
        ("Idempotency-Key" = Option<String>, Header, description = "The event id: a repeat starts nothing new"),
    ),
    request_body(content = Object, description = "The event: any JSON, or nothing for null"),
    responses(
        (status = 200, description = "It ended within `wait`", body = Execution),
        (status = 202, description = "The trigger is durable", body = Accepted),
    ),
)]
pub async fn run(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(rule): InPath<String>,
    InQuery(options): InQuery<RunOptions>,
    request: Request,
) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    let starting = async {
        let (key, wait) = (tenant.rule(&rule)?, parse_wait(&options.wait)?);
        let object = given(&options.object).map(|object| check_length("`object`", object, OBJECT_BYTES)).transpose()?;
        let body = gateway.bodies.read(body, "the event", EVENT_BYTES).await?;
        let (id, waiter) = within_deadline(start(&gateway, &key, &request, body, object, wait.is_some())).await?;
        Ok((Fate::Accepted, (id, waiter.zip(wait))))
    };
    let (id, waiting) = counted(API, starting.await)?;
    let Some((waiter, wait)) = waiting else { return Ok(gateway.accepted(id)) };
    let from_store = async { Ok(poll_for_end(&gateway, id, pause_after_trigger(id)).await) };
    Ok(match waiter.wait(&gateway, wait, from_store).await? {
        Some(ended) => Json(Execution::of(&gateway, ended).await?).into_response(),
        None => gateway.accepted(id),
    })
}

async fn start(
    gateway: &Gateway,
    key: &RuleKey,
    request: &Parts,
    mut body: Body<'_>,
    object: Option<&str>,
    will_wait: bool,
) -> Result<(ExecutionId, Option<Waiter>), Refusal> {
    let version = gateway.definitions.current_rule(key).await?.ok_or_else(|| no_such_rule(key))?;
    let missed = |reason, refusal| {
        gateway.note_refusal(&version, id_in(&request.headers, IDEMPOTENCY_KEY).ok().flatten(), reason, &refusal);
        refusal
    };
    check_enabled(&version).map_err(|refusal| missed(MissReason::Disabled, refusal))?;
    let unpacked = body.unpack(&request.headers).await;
    let event = unpacked.and_then(|()| body.examine(|bytes| Event::from_run(&request.headers, bytes)));
    let event = event.map_err(|refusal| missed(MissReason::BadBody, refusal))?;
    let fits = body.examine(|_| check_input(&version, &event.value));
    fits.map_err(|refusal| missed(MissReason::InputMismatch, refusal))?;
    let mut draft = Draft::new(&version, API, request, event, gateway.clock.now_us());
    draft.identify(&request.headers, None)?;
    match object {
        Some(object) => draft.candidate.object = Some(object.to_owned()),
        None => body.examine(|_| draft.candidate.name_object(None)).map_err(|error| {
            let refusal = Refusal::unprocessable(format_args!("the rule's `object` fails on this event: {error}"));
            missed(MissReason::InputMismatch, refusal)
        })?,
    }
    let (id, encoded) = (draft.candidate.execution, draft.encode());
    body.end_turn();
    // Before the append, or the outcome could pass unseen.
    let waiter = if will_wait { Some(gateway.endings.watch(id).await) } else { None };
    gateway.append(Topic::Triggers, key, encoded).await?;
    Ok((id, waiter))
}
