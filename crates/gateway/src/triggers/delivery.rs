//! What a rule's webhook and a source do alike: answer handshakes, check the sender's proof, and read the event.

use super::event::Event;
use super::verify::{self, Claim, Fault, basic, slack, standard};
use crate::Gateway;
use crate::body::Body;
use crate::refusal::Refusal;
use axum::response::Response;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use std::sync::Arc;
use stepmill_rule::{Scheme, Verify};

pub enum Arrival<'a> {
    /// The sender was only trying the address, and this is its answer.
    Handshake(Response),
    Delivery(Event, Proven<'a>),
}

/// The senders whose proof the request bears: at least one.
pub struct Proven<'a> {
    senders: Vec<&'a Verify>,
    wants_empty_answer: bool,
}

/// `senders` are all those who may use this address.
pub async fn admit<'a>(
    gateway: &Gateway,
    tenant: &str,
    senders: &[&'a Verify],
    request: &mut Parts,
    body: &mut Body<'_>,
) -> Result<Arrival<'a>, Refusal> {
    let (mut proven, mut nearest) = (Vec::new(), Fault::NoSecret);
    for sender in senders {
        let secrets = secrets_of(gateway, tenant, sender).await?;
        let unsigned_handshake = match (&sender.scheme, secrets.first()) {
            (Scheme::Slack, _) => body.examine(|bytes| slack::answer_ssl_check(&request.headers, bytes)),
            (Scheme::Standard, Some(newest)) => standard::answer_challenge(newest, &request.headers),
            _ => None,
        };
        if let Some(answer) = unsigned_handshake {
            return Ok(Arrival::Handshake(answer));
        }
        let now_us = gateway.clock.now_us();
        match body.examine(|body| verify::check(&sender.scheme, &secrets, &Claim { request, body, now_us })) {
            Ok(()) => proven.push(*sender),
            Err(fault) => nearest = nearest.max(fault),
        }
    }
    if proven.is_empty() {
        let takes_basic = senders.iter().any(|sender| matches!(sender.scheme, Scheme::Basic { .. }));
        let refusal = Refusal::unauthorized(nearest);
        return Err(if takes_basic { refusal.challenging(basic::CHALLENGE) } else { refusal });
    }
    body.unpack(&request.headers).await?;
    let event = body.examine(|bytes| Event::from_webhook(&request.headers, bytes))?;
    let is_slack = proven.iter().any(|sender| sender.scheme == Scheme::Slack);
    if is_slack && let Some(answer) = slack::answer_url_verification(&event.value) {
        return Ok(Arrival::Handshake(answer));
    }
    // The other schemes' headers are known as credentials by their names.
    for sender in senders {
        if let Scheme::Hmac { header, .. } = &sender.scheme {
            request.headers.remove(header.as_str());
        }
    }
    let wants_empty_answer = is_slack && slack::wants_empty_answer(&request.headers);
    Ok(Arrival::Delivery(event, Proven { senders: proven, wants_empty_answer }))
}

/// Leaves out those that are unset or empty, which anybody could sign with.
async fn secrets_of(gateway: &Gateway, tenant: &str, sender: &Verify) -> Result<Vec<Arc<str>>, Refusal> {
    let mut secrets = Vec::new();
    for name in &sender.secrets {
        secrets.extend(gateway.definitions.secret(tenant, name).await?.filter(|secret| !secret.is_empty()));
    }
    Ok(secrets)
}

impl Proven<'_> {
    pub fn includes(&self, sender: &Verify) -> bool {
        self.senders.contains(&sender)
    }

    /// Turns the usual 202 into what this sender takes for a receipt.
    pub fn receipt(&self, mut accepted: Response) -> Response {
        if self.wants_empty_answer {
            (*accepted.status_mut(), *accepted.body_mut()) = (StatusCode::OK, axum::body::Body::empty());
            accepted.headers_mut().remove(CONTENT_TYPE);
        }
        accepted
    }
}
