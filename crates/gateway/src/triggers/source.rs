//! `POST /sources/{tenant}/{source}`.

use super::delivery::{Arrival, admit};
use super::draft::origin_of;
use super::{counted, within_deadline};
use crate::Gateway;
use crate::body::Body;
use crate::extract::{InPath, check_length, id_in};
use crate::metrics::Fate;
use crate::refusal::Refusal;
use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use serde::Serialize;
use std::sync::Arc;
use stepmill_core::Origin;
use stepmill_core::candidate::{EVENT, delivery_id};
use stepmill_rule::limits::{EVENT_BYTES, EVENT_ID_BYTES};
use stepmill_rule::{Name, Source, is_valid_name};
use stepmill_triggers::{Delivered, Occurrence};
use utoipa::ToSchema;

/// The label in metrics. Rules see a delivery as an event like any other.
pub const SOURCE: &str = "source";

#[derive(Default, Serialize, ToSchema)]
pub struct SourceReceipt {
    /// Null if the delivery became a dead letter.
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// How many rules it matched. A repeat counts too, though it starts nothing.
    triggers: usize,
    /// Why it became a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Deliver a webhook to the rules that listen for its type
#[utoipa::path(
    post, path = "/sources/{tenant}/{source}",
    params(
        ("tenant" = String, Path), ("source" = String, Path),
        ("token" = Option<String>, Query, description = "For `verify: token`, in place of a bearer token"),
        ("Idempotency-Key" = Option<String>, Header, description = "Tells a repeat, if the sender has no id of its own"),
    ),
    request_body(content((Object = "application/json"), (Object = "application/x-www-form-urlencoded"), (String = "*/*"))),
    responses(
        (status = 202, description = "Every trigger is durable", body = SourceReceipt),
        (status = 200, description = "Slack's handshakes, and the empty receipt for its commands and interactions"),
        (status = 204, description = "The endpoint verification of Standard Webhooks"),
    ),
)]
pub async fn deliver_to_source(
    State(gateway): State<Arc<Gateway>>,
    InPath((tenant, name)): InPath<(Name, Name)>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut request, body) = request.into_parts();
    let delivery = async {
        if !is_valid_name(&tenant) || !is_valid_name(&name) {
            return Err(no_source());
        }
        let current = within_deadline(async { Ok(gateway.definitions.source(&tenant, &name).await?) }).await?;
        let current = current.ok_or_else(no_source)?;
        let address = format!("sources/{tenant}/{name}");
        let body = gateway.unproven_bodies.read_at(Some(&address), body, "the event", EVENT_BYTES).await?;
        receive(&gateway, &tenant, &current.source, &mut request, body).await
    };
    counted(SOURCE, delivery.await).map_err(Refusal::for_outsiders)
}

fn no_source() -> Refusal {
    Refusal::not_found("there is no source at this address")
}

async fn receive(
    gateway: &Gateway,
    tenant: &str,
    source: &Source,
    request: &mut Parts,
    mut body: Body<'_>,
) -> Result<(Fate, Response), Refusal> {
    let (name, sender) = (&source.name, &source.verify);
    let (event, proven) = match within_deadline(admit(gateway, tenant, &[sender], request, &mut body)).await? {
        Arrival::Handshake(answer) => return Ok((Fate::Unmatched, answer)),
        Arrival::Delivery(event, proven) => (event, proven),
    };
    body.end_turn();
    let id = delivery_id(Some(sender), &event.value, |name| id_in(&request.headers, name))?;
    // Two sources that feed one rule may number their deliveries alike.
    let id = format!("{name} {}", id.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>())));
    check_length("the delivery's id, with the source's name,", &id, EVENT_ID_BYTES)?;
    let origin = Origin { id, ..origin_of(EVENT, request, gateway.clock.now_us()) };
    let occurrence = Occurrence { origin, payload: event.json, event: event.value, depth: 0 };
    let (fate, receipt) = match gateway.event_router.route_delivery(tenant, source, occurrence).await? {
        Delivered::Routed { event_type, triggers } => {
            let fate = if triggers == 0 { Fate::Unmatched } else { Fate::Accepted };
            (fate, SourceReceipt { event_type: Some(event_type.into()), triggers, error: None })
        }
        Delivered::SetAside(why) => (Fate::DeadLetter, SourceReceipt { error: Some(why), ..SourceReceipt::default() }),
    };
    Ok((fate, proven.receipt((StatusCode::ACCEPTED, Json(receipt)).into_response())))
}
