//! Turns a delivery to a source into an event of the type `NAME.TYPE`.

use crate::{Occurrence, Replayed, RouteError, Router};
use stepmill_core::{Field, Origin};
use stepmill_rule::limits::EVENT_TYPE_BYTES;
use stepmill_rule::{Name, Scheme, Source, Value, is_valid_event_type};
use stepmill_wire::{Avro, DeadLetter, Trigger};

/// Shows the source's name to rules, and keeps it for a replay.
const SOURCE_HEADER: &str = "ce-source";

pub enum Delivered {
    Routed {
        event_type: Name,
        triggers: usize,
    },
    /// It is a dead letter. Says why it has no type.
    SetAside(String),
}

impl Router {
    pub async fn route_delivery(
        &self,
        tenant: &str,
        source: &Source,
        mut occurrence: Occurrence,
    ) -> Result<Delivered, RouteError> {
        let headers = &mut occurrence.origin.headers;
        headers.retain(|header| header.name != SOURCE_HEADER);
        headers.push(Field { name: SOURCE_HEADER.into(), value: source.name.clone() });
        match type_of(source, &occurrence) {
            Ok(event_type) => {
                let triggers = self.route_events(tenant, vec![(event_type.clone(), occurrence)], None).await?;
                Ok(Delivered::Routed { event_type, triggers })
            }
            Err(fault) => {
                let message = format!("the source `{}` cannot tell the type: {fault}", source.name);
                self.within_deadline(self.set_aside(vec![dead_letter(tenant, occurrence, message.clone())])).await?;
                Ok(Delivered::SetAside(message))
            }
        }
    }

    /// For a letter that [`Router::route_delivery`] has set aside. Uses the source's newest version.
    pub(crate) async fn replay_delivery(&self, tenant: &str, trigger: Trigger) -> Result<Replayed, RouteError> {
        let Trigger { id, payload, kind, time_us, headers, query, .. } = trigger;
        let origin = Origin { kind: kind.into(), id, time_us, headers, query };
        let (Some(name), Ok(event)) = (header(&origin, SOURCE_HEADER), Value::from_json(&payload)) else {
            return Ok(Replayed::Refused("the record is for no rule and from no source".to_owned()));
        };
        let Some(current) = self.definitions.source(tenant, name).await? else {
            return Ok(Replayed::Refused(format!("there is no source `{name}`")));
        };
        let occurrence = Occurrence { origin, payload, event, depth: 0 };
        let event_type = match type_of(&current.source, &occurrence) {
            Ok(event_type) => event_type,
            Err(fault) => {
                return Ok(Replayed::Refused(format!("the source's newest version also fails on it: {fault}")));
            }
        };
        Ok(match self.route_events(tenant, vec![(event_type.clone(), occurrence)], None).await? {
            0 => Replayed::Unmatched(format!("no rule takes this event of the type `{event_type}`")),
            _ => Replayed::Routed,
        })
    }
}

fn type_of(source: &Source, Occurrence { origin, event, .. }: &Occurrence) -> Result<Name, String> {
    let text_in =
        |map: Option<&Value>, key: &str| map?.get(key)?.as_str().filter(|it| !it.is_empty()).map(String::from);
    let field = |key: &str| text_in(Some(event), key).ok_or_else(|| format!("the event has no `{key}`"));
    let own_type = match (&source.event_type, &source.verify.scheme) {
        (Some(template), _) => {
            let scope = [("event", event.clone()), ("trigger", origin.to_value())];
            template.render_label(&scope, EVENT_TYPE_BYTES).map_err(|error| error.message)?
        }
        (None, Scheme::Github) => {
            let kind = header(origin, "x-github-event").ok_or("the header X-GitHub-Event is missing")?;
            text_in(Some(event), "action").map_or_else(|| kind.to_owned(), |action| format!("{kind}.{action}"))
        }
        (None, Scheme::Gitlab) => field("object_kind")?,
        (None, Scheme::Stripe | Scheme::Standard) => field("type")?,
        (None, Scheme::Slack) if field("command").is_ok() => "slash_command".to_owned(),
        (None, Scheme::Slack) => text_in(event.get("event"), "type").map_or_else(|| field("type"), Ok)?,
        (None, Scheme::None | Scheme::Token | Scheme::Basic { .. } | Scheme::Hmac { .. }) => {
            return Ok(source.name.clone());
        }
    };
    let event_type = format!("{}.{own_type}", source.name);
    if !is_valid_event_type(&event_type) {
        return Err(format!("a type is at most {EVENT_TYPE_BYTES} bytes, with no control characters"));
    }
    Ok(event_type.into())
}

fn header<'a>(origin: &'a Origin, name: &str) -> Option<&'a str> {
    origin.headers.iter().find(|header| header.name == name).map(|header| header.value.as_str())
}

/// Its record is a trigger that names no rule.
fn dead_letter(tenant: &str, Occurrence { origin, payload, .. }: Occurrence, message: String) -> DeadLetter {
    let (Origin { kind, id, time_us, headers, query }, tenant) = (origin, tenant.to_owned());
    let record = Trigger { tenant, id, payload, kind: kind.into(), time_us, headers, query, ..Trigger::default() };
    DeadLetter {
        record: record.encode(),
        tenant: Some(record.tenant),
        rule: None,
        reason: "expression".to_owned(),
        message,
        topic: None,
        partition: None,
        offset: None,
        time_us,
    }
}
