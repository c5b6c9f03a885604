//! `POST /v1/events`: CloudEvents 1.0 over HTTP, in its binary, structured and batch modes.

use super::event::Event;
use super::{counted, within_deadline};
use crate::Gateway;
use crate::auth::Tenant;
use crate::metrics::Fate;
use crate::refusal::Refusal;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use data_encoding::BASE64;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde::Serialize;
use std::sync::Arc;
use stepmill_core::candidate::EVENT;
use stepmill_core::{Field, Origin};
use stepmill_rule::limits::{EVENT_BYTES, EVENT_ID_BYTES};
use stepmill_rule::{Name, Value, is_valid_event_type};
use stepmill_triggers::Occurrence;
use utoipa::ToSchema;

const PREFIX: &str = "ce-";
const REQUIRED: [&str; 4] = ["specversion", "id", "source", "type"];
const BATCH_EVENTS: usize = 10_000;

/// Of one event's attributes together.
const ATTRIBUTE_BYTES: usize = 64 << 10;

/// An event's type, and the event.
type Typed = (Name, Occurrence);

#[derive(Serialize, ToSchema)]
pub struct Routed {
    events: usize,
    /// How many times an event matched a rule. A repeat counts too, though it starts nothing.
    triggers: usize,
}

/// Send events to the rules that listen for their types
#[utoipa::path(
    post, path = "/v1/events",
    params(
        ("ce-specversion" = Option<String>, Header, description = "Binary mode: `1.0`"),
        ("ce-id" = Option<String>, Header, description = "Binary mode: with the source, it tells a repeat"),
        ("ce-source" = Option<String>, Header, description = "Binary mode: who sends the event"),
        ("ce-type" = Option<String>, Header, description = "Binary mode: what rules listen for"),
    ),
    request_body(content(
        (Object = "application/cloudevents+json"),
        (Vec<Object> = "application/cloudevents-batch+json"),
        (Object = "application/json"),
    )),
    responses((status = 202, description = "Every trigger is durable", body = Routed)),
)]
pub async fn send_events(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Routed>), Refusal> {
    let sending = async {
        let mut body = gateway.bodies.read(body, "the body", EVENT_BYTES).await?;
        within_deadline(body.unpack(&headers)).await?;
        let found = body.examine(|bytes| read(&headers, bytes, gateway.clock.now_us()))?;
        body.end_turn();
        let events = found.len();
        let triggers = gateway.event_router.route_events(tenant.name(), found, None).await?;
        Ok((if triggers == 0 { Fate::Unmatched } else { Fate::Accepted }, Routed { events, triggers }))
    };
    Ok((StatusCode::ACCEPTED, Json(counted(EVENT, sending.await)?)))
}

fn read(headers: &HeaderMap, body: &[u8], now_us: i64) -> Result<Vec<Typed>, Refusal> {
    match media_type(headers).as_str() {
        "application/cloudevents+json" => Ok(vec![structured(&Event::from_run(headers, body)?.value, now_us)?]),
        "application/cloudevents-batch+json" => batch(&Event::from_run(headers, body)?.value, now_us),
        other if other.starts_with("application/cloudevents") => Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format_args!("`{other:.100}` is not supported: send application/cloudevents+json"),
        )),
        _ => Ok(vec![binary(headers, body, now_us)?]),
    }
}

fn binary(headers: &HeaderMap, body: &[u8], now_us: i64) -> Result<Typed, Refusal> {
    let mut attributes = Vec::new();
    for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with(PREFIX)) {
        let value = value.as_bytes();
        let unquoted = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(value);
        let text = percent_encoding::percent_decode(unquoted).decode_utf8();
        let text = text.map_err(|_| Refusal::bad_request(format_args!("the header {name} is not UTF-8 text")))?;
        attributes.push(Field { name: name.as_str().into(), value: text.into() });
    }
    if attributes.is_empty() {
        return Err(Refusal::bad_request(
            "this is not a CloudEvent: send the headers ce-specversion, ce-id, ce-source and ce-type, \
             or the whole event as application/cloudevents+json",
        ));
    }
    if let Some(content_type) = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()) {
        attributes.push(Field { name: "ce-datacontenttype".into(), value: content_type.into() });
    }
    assemble(attributes, data_from_bytes(headers, body)?, now_us)
}

fn batch(list: &Value, now_us: i64) -> Result<Vec<Typed>, Refusal> {
    let list = list.as_list().ok_or_else(|| Refusal::bad_request("a batch must be a JSON array of events"))?;
    if list.len() > BATCH_EVENTS {
        let detail = format_args!("the batch has more than the limit of {BATCH_EVENTS} events");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    let one = |(index, event)| {
        let place = |fault: Refusal| Refusal::new(fault.status, format_args!("at index {index}: {}", fault.detail));
        structured(event, now_us).map_err(place)
    };
    list.iter().enumerate().map(one).collect()
}

fn structured(event: &Value, now_us: i64) -> Result<Typed, Refusal> {
    let members = event.as_map().ok_or_else(|| Refusal::bad_request("an event must be a JSON object"))?;
    let given = |name| members.get(name).filter(|value| !value.is_null());
    let mut attributes = Vec::new();
    for (name, value) in members.iter().filter(|(_, value)| !value.is_null()) {
        if REQUIRED.contains(&name.as_str()) && value.as_str().is_none() {
            return Err(Refusal::bad_request(format_args!("the attribute `{name}` must be a string")));
        }
        if name != "data" && name != "data_base64" {
            attributes.push(Field { name: [PREFIX, name].into_iter().collect(), value: value.to_text().into() });
        }
    }
    let data = match (given("data"), given("data_base64")) {
        (data, None) => Event::from_value(data.cloned().unwrap_or_default())?,
        (Some(_), Some(_)) => return Err(Refusal::bad_request("an event has `data` or `data_base64`, not both")),
        (None, Some(encoded)) => {
            let bytes = encoded.as_str().and_then(|text| BASE64.decode(text.as_bytes()).ok());
            let bytes = bytes.ok_or_else(|| Refusal::bad_request("`data_base64` is not base64 text"))?;
            let content_type = given("datacontenttype").and_then(|value| value.as_str()?.parse().ok());
            data_from_bytes(&HeaderMap::from_iter(content_type.map(|value| (CONTENT_TYPE, value))), &bytes)?
        }
    };
    assemble(attributes, data, now_us)
}

/// JSON and text are read as in a webhook. An event is JSON, so other data becomes base64 text.
fn data_from_bytes(headers: &HeaderMap, bytes: &[u8]) -> Result<Event, Refusal> {
    let as_base64 = || Event::from_value(BASE64.encode(bytes).into());
    let media_type = media_type(headers);
    // Some of CloudEvents' own libraries send JSON with no type.
    if media_type.is_empty() || bytes.is_empty() {
        return Event::from_run(headers, bytes)
            .or_else(|_| Event::from_webhook(headers, bytes))
            .or_else(|_| as_base64());
    }
    let ending = media_type.rsplit(['/', '+']).next().unwrap_or_default();
    let is_text = media_type.starts_with("text/") || ["json", "xml", "yaml", "x-www-form-urlencoded"].contains(&ending);
    if is_text { Event::from_webhook(headers, bytes) } else { as_base64() }
}

/// In lower case and without parameters. Empty if there is none.
fn media_type(headers: &HeaderMap) -> String {
    let header = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// `attributes` are named as in binary mode, and become `trigger.headers`.
fn assemble(attributes: Vec<Field>, data: Event, now_us: i64) -> Result<Typed, Refusal> {
    let [version, id, source, event_type] = REQUIRED.map(|name| {
        let found = attributes.iter().find(|field| field.name[PREFIX.len()..] == *name && !field.value.is_empty());
        let missing = || Refusal::bad_request(format_args!("the required attribute `{name}` is missing or empty"));
        found.map(|field| field.value.clone()).ok_or_else(missing)
    });
    let (version, id, source, event_type) = (version?, id?, source?, event_type?);
    if version != "1.0" {
        return Err(Refusal::bad_request(format_args!("the attribute `specversion` must be 1.0, not {version:.20}")));
    }
    if !is_valid_event_type(&event_type) {
        return Err(Refusal::bad_request("the attribute `type` must be at most 256 bytes, with no control character"));
    }
    let id = stepmill_core::candidate::cloud_event_id(&source, &id);
    if id.len() > EVENT_ID_BYTES {
        let detail = format_args!("`source` and `id` together are longer than the limit of {EVENT_ID_BYTES} bytes");
        return Err(Refusal::bad_request(detail));
    }
    if attributes.iter().map(|field| field.name.len() + field.value.len()).sum::<usize>() > ATTRIBUTE_BYTES {
        return Err(Refusal::too_large("the event, without its data,", ATTRIBUTE_BYTES));
    }
    let origin = Origin { kind: EVENT.into(), id, time_us: now_us, headers: attributes, query: Vec::new() };
    Ok((event_type, Occurrence { origin, payload: data.json, event: data.value, depth: 0 }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read_batch(changes: serde_json::Value) -> Result<Vec<Typed>, Refusal> {
        let good = json!({ "specversion": "1.0", "id": "1", "source": "/shop", "type": "paid" });
        let mut changed = good.clone();
        changed.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        batch(&Value::from_json(&json!([good, changed]).to_string()).unwrap(), 0)
    }

    #[test]
    fn the_type_of_the_data_decides_what_the_event_is() {
        let cases: [(Option<&str>, &[u8], &str); 8] = [
            (Some("application/json"), b"[1]", "[1]"),
            (Some("text/plain"), b"[1]", r#""[1]""#),
            (Some("text/plain; charset=latin1"), b"caf\xe9", r#""café""#),
            (Some("image/png"), b"[1]", r#""WzFd""#),
            (Some("image/png"), b"", "null"),
            (None, b"[1]", "[1]"),
            (None, b"plain", r#""plain""#),
            (None, b"\x80", r#""gA==""#),
        ];
        for (content_type, bytes, payload) in cases {
            let events = read_batch(json!({ "datacontenttype": content_type, "data_base64": BASE64.encode(bytes) }));
            assert_eq!(events.unwrap()[1].1.payload, payload);
        }
    }

    #[test]
    fn a_bad_event_is_refused_with_its_place_and_its_fault() {
        let cases = [
            (json!({ "source": null }), "`source` is missing"),
            (json!({ "type": "" }), "`type` is missing"),
            (json!({ "type": "a\nb" }), "control character"),
            (json!({ "id": 7 }), "`id` must be a string"),
            (json!({ "id": "x".repeat(1020) }), "1024 bytes"),
            (json!({ "specversion": "0.3" }), "not 0.3"),
            (json!({ "data": 1, "data_base64": "" }), "not both"),
            (json!({ "data_base64": "?" }), "not base64"),
            (json!({ "data_base64": "ew==", "datacontenttype": "application/json" }), "not valid JSON"),
            (json!({ "subject": "x".repeat(70_000) }), "64 KiB"),
        ];
        for (changes, fault) in cases {
            let Refusal { detail, .. } = read_batch(changes).unwrap_err();
            assert!(detail.starts_with("at index 1: ") && detail.contains(fault), "{detail}");
        }
    }

    #[test]
    fn source_and_id_cannot_run_into_each_other() {
        let id = |source, id| read_batch(json!({ "source": source, "id": id })).unwrap().remove(1).1.origin.id;
        assert_ne!(id("a b", "c"), id("a", "b c"));
    }
}
