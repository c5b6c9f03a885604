//! `POST /hooks/{tenant}/{rule}`.

use super::draft::Draft;
use super::event::Event;
use super::{Accepted, WEBHOOK, counted, verify, within_deadline};
use crate::Gateway;
use crate::body::Body;
use crate::extract::InPath;
use crate::metrics::Fate;
use crate::refusal::Refusal;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_definitions::RuleVersion;
use stepmill_ports::Topic;
use stepmill_rule::limits::EVENT_BYTES;
use stepmill_rule::{EvalError, Name, Trigger, TriggerSource, Verify, is_valid_name};
use stepmill_wire::{Avro, DeadLetter};

/// Deliver a webhook
#[utoipa::path(
    post, path = "/hooks/{tenant}/{rule}",
    params(
        ("tenant" = String, Path), ("rule" = String, Path),
        ("token" = Option<String>, Query, description = "For `verify: token`, in place of a bearer token"),
        ("Idempotency-Key" = Option<String>, Header, description = "The event id, if nothing else gives one"),
    ),
    request_body(content((Object = "application/json"), (Object = "application/x-www-form-urlencoded"), (String = "*/*"))),
    responses((status = 202, description = "The trigger is durable, or none matched", body = Accepted)),
)]
pub async fn deliver(
    State(gateway): State<Arc<Gateway>>,
    InPath((tenant, rule)): InPath<(Name, Name)>,
    request: Request,
) -> Result<Response, Refusal> {
    let (request, body) = request.into_parts();
    let delivery = async {
        if !is_valid_name(&tenant) || !is_valid_name(&rule) {
            return Err(no_webhook());
        }
        let body = gateway.bodies.read(body, "the event", EVENT_BYTES).await?;
        within_deadline(receive(&gateway, &RuleKey::new(&tenant, &rule), &request, body)).await
    };
    counted(WEBHOOK, delivery.await)
}

/// The same for every cause, since the sender has proved nothing.
fn no_webhook() -> Refusal {
    Refusal::not_found("there is no enabled rule with a webhook trigger at this address")
}

async fn receive(
    gateway: &Gateway,
    key: &RuleKey,
    request: &Parts,
    mut body: Body<'_>,
) -> Result<(Fate, Response), Refusal> {
    let version = gateway.definitions.current_rule(key).await?.filter(|version| version.rule.enabled);
    let version = version.ok_or_else(no_webhook)?;
    let proven = proven_webhooks(gateway, &version, request, &body).await?;
    body.unpack(&request.headers).await?;
    let now_us = gateway.clock.now_us();
    let event = body.examine(|bytes| Event::from_webhook(&request.headers, bytes))?;
    let mut draft = Draft::new(&version, WEBHOOK, request, event, now_us);
    for (trigger, verify) in proven {
        draft.identify(&request.headers, Some(verify))?;
        match body.examine(|_| draft.candidate.try_match(trigger)) {
            Ok(false) => {}
            Ok(true) => {
                let answer = match &trigger.signal {
                    Some(name) => draft.make_signal(name).map(|()| Accepted::default().into_response())?,
                    None => gateway.accepted(draft.candidate.execution),
                };
                gateway.append(Topic::Triggers, key, draft.encode()).await?;
                return Ok((Fate::Accepted, answer));
            }
            Err(error) => {
                gateway.append(Topic::DeadLetters, key, dead_letter(key, draft, &error, now_us).encode()).await?;
                return Ok((
                    Fate::DeadLetter,
                    Accepted { execution: None, error: Some(error.message) }.into_response(),
                ));
            }
        }
    }
    Ok((Fate::Unmatched, Accepted::default().into_response()))
}

/// The rule's webhook triggers whose proof the request bears: at least one.
async fn proven_webhooks<'a>(
    gateway: &Gateway,
    version: &'a RuleVersion,
    request: &Parts,
    body: &Body<'_>,
) -> Result<Vec<(&'a Trigger, &'a Verify)>, Refusal> {
    let mut proven = Vec::new();
    let mut last_check: Option<(&Verify, bool)> = None;
    for trigger in &version.rule.triggers {
        let TriggerSource::Webhook(verify) = &trigger.source;
        // Triggers that differ only in their `if` share one pass over the body.
        let holds = match last_check {
            Some((checked, holds)) if checked == verify => holds,
            _ => {
                let secret = match verify::secret_name(verify) {
                    Some(name) => gateway.definitions.secret(version.key.tenant(), name).await?,
                    None => None,
                };
                body.examine(|bytes| verify::proof_holds(verify, secret.as_deref(), request, bytes))
            }
        };
        last_check = Some((verify, holds));
        proven.extend(holds.then_some((trigger, verify)));
    }
    match last_check {
        None => Err(no_webhook()),
        Some(_) if proven.is_empty() => {
            Err(Refusal::unauthorized("the signature or token is missing or wrong, or the rule's secret is not set"))
        }
        Some(_) => Ok(proven),
    }
}

fn dead_letter(key: &RuleKey, draft: Draft, error: &EvalError, time_us: i64) -> DeadLetter {
    DeadLetter {
        tenant: Some(key.tenant().to_owned()),
        rule: Some(key.rule().to_owned()),
        reason: "expression".to_owned(),
        message: error.message.clone(),
        topic: None,
        partition: None,
        offset: None,
        time_us,
        record: draft.encode(),
    }
}
