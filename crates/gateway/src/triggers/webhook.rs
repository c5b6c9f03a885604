//! `POST /hooks/{tenant}/{rule}`.

use super::delivery::{Arrival, Proven, admit};
use super::draft::Draft;
use super::{Accepted, WEBHOOK, counted, within_deadline};
use crate::Gateway;
use crate::body::Body;
use crate::extract::InPath;
use crate::metrics::Fate;
use crate::refusal::Refusal;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_definitions::RuleVersion;
use stepmill_ports::Topic;
use stepmill_rule::limits::EVENT_BYTES;
use stepmill_rule::{EvalError, Name, TriggerSource, Verify, is_valid_name};
use stepmill_triggers::MissReason;
use stepmill_wire::DeadLetter;

/// Deliver a webhook
#[utoipa::path(
    post, path = "/hooks/{tenant}/{rule}",
    params(
        ("tenant" = String, Path), ("rule" = String, Path),
        ("token" = Option<String>, Query, description = "For `verify: token`, in place of a bearer token"),
        ("Idempotency-Key" = Option<String>, Header, description = "The event id, if nothing else gives one"),
    ),
    request_body(content((Object = "application/json"), (Object = "application/x-www-form-urlencoded"), (String = "*/*"))),
    responses(
        (status = 202, description = "The trigger is durable, or none matched", body = Accepted),
        (status = 200, description = "Slack's handshakes, and the empty receipt for its commands and interactions"),
        (status = 204, description = "The endpoint verification of Standard Webhooks"),
    ),
)]
pub async fn deliver(
    State(gateway): State<Arc<Gateway>>,
    InPath((tenant, rule)): InPath<(Name, Name)>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut request, body) = request.into_parts();
    let delivery = async {
        if !is_valid_name(&tenant) || !is_valid_name(&rule) {
            return Err(no_webhook());
        }
        let key = RuleKey::new(&tenant, &rule);
        let version = within_deadline(find(&gateway, &key)).await?;
        let body = gateway.unproven_bodies.read_at(Some(key.as_str()), body, "the event", EVENT_BYTES).await?;
        within_deadline(receive(&gateway, &version, &mut request, body)).await
    };
    counted(WEBHOOK, delivery.await).map_err(Refusal::for_outsiders)
}

/// The same for every cause, since the sender has proved nothing.
fn no_webhook() -> Refusal {
    Refusal::not_found("there is no enabled rule with a webhook trigger at this address")
}

async fn find(gateway: &Gateway, key: &RuleKey) -> Result<Arc<RuleVersion>, Refusal> {
    let version = gateway.definitions.current_rule(key).await?.ok_or_else(no_webhook)?;
    if !version.rule.triggers.iter().any(|trigger| sender_of(&trigger.source).is_some()) {
        return Err(no_webhook());
    }
    if !version.rule.enabled {
        gateway.router.note_disabled(&version, None);
        return Err(no_webhook());
    }
    Ok(version)
}

async fn receive(
    gateway: &Gateway,
    version: &RuleVersion,
    request: &mut Parts,
    mut body: Body<'_>,
) -> Result<(Fate, Response), Refusal> {
    let mut senders = Vec::from_iter(version.rule.triggers.iter().filter_map(|trigger| sender_of(&trigger.source)));
    // Triggers that differ only in their `if` share one pass over the body.
    senders.dedup();
    let received = match admit(gateway, version.key.tenant(), &senders, request, &mut body).await {
        Ok(Arrival::Handshake(answer)) => Ok((Fate::Unmatched, answer)),
        Ok(Arrival::Delivery(event, proven)) => {
            let draft = Draft::new(version, WEBHOOK, request, event, gateway.clock.now_us());
            let offered = offer(gateway, version, &proven, request, &mut body, draft).await;
            offered.map(|(fate, answer)| (fate, proven.receipt(answer)))
        }
        Err(refusal) => Err(refusal),
    };
    received.inspect_err(|refusal| {
        let is_unproven = refusal.status == StatusCode::UNAUTHORIZED;
        let reason = if is_unproven { MissReason::BadSignature } else { MissReason::BadBody };
        gateway.note_refusal(version, None, reason, refusal);
    })
}

/// Of the triggers whose sender is proven, the first that matches wins.
async fn offer(
    gateway: &Gateway,
    version: &RuleVersion,
    proven: &Proven<'_>,
    request: &Parts,
    body: &mut Body<'_>,
    mut draft: Draft<'_>,
) -> Result<(Fate, Response), Refusal> {
    let accepts = |source: &TriggerSource| sender_of(source).is_some_and(|sender| proven.includes(sender));
    for trigger in &version.rule.triggers {
        if !accepts(&trigger.source) {
            continue;
        }
        draft.identify(&request.headers, sender_of(&trigger.source))?;
        match body.examine(|_| draft.candidate.try_match(trigger)) {
            Ok(false) => {}
            Ok(true) => {
                let answer = match &trigger.signal {
                    Some(name) => draft.make_signal(name).map(|()| Accepted::default().into_response())?,
                    None => gateway.accepted(draft.candidate.execution),
                };
                let encoded = draft.encode();
                body.end_turn();
                gateway.append(Topic::Triggers, &version.key, encoded).await?;
                return Ok((Fate::Accepted, answer));
            }
            Err(error) => {
                let letter = dead_letter(&version.key, draft, &error);
                body.end_turn();
                gateway.router.set_aside(vec![letter]).await?;
                let answer = Accepted { execution: None, error: Some(error.message) };
                return Ok((Fate::DeadLetter, answer.into_response()));
            }
        }
    }
    gateway.router.note_unmatched(version, Some(&draft.candidate.origin.id), &accepts);
    Ok((Fate::Unmatched, Accepted::default().into_response()))
}

fn sender_of(source: &TriggerSource) -> Option<&Verify> {
    if let TriggerSource::Webhook(sender) = source { Some(sender) } else { None }
}

fn dead_letter(key: &RuleKey, draft: Draft, error: &EvalError) -> DeadLetter {
    DeadLetter {
        tenant: Some(key.tenant().to_owned()),
        rule: Some(key.rule().to_owned()),
        reason: "expression".to_owned(),
        message: error.message.clone(),
        topic: None,
        partition: None,
        offset: None,
        time_us: draft.candidate.origin.time_us,
        record: draft.encode(),
    }
}
