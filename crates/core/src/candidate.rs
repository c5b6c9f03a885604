//! An event that has come by HTTP, and what a rule's triggers make of it.

use crate::{ExecutionId, Field, Origin, RuleKey};
use stepmill_rule::limits::{EVENT_ID_BYTES, OBJECT_BYTES};
use stepmill_rule::{EvalError, Name, Rule, Scheme, Scope, Template, Trigger, Value, Verify};

/// The values of `trigger.kind`.
pub const WEBHOOK: &str = "webhook";
pub const API: &str = "api";
pub const EVENT: &str = "event";
pub const KAFKA: &str = "kafka";
pub const SCHEDULE: &str = "schedule";

/// Shows an event's type to rules, and keeps it for a replay.
pub const TYPE_HEADER: &str = "ce-type";

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
/// The query parameter that may hold a webhook's token.
pub const TOKEN_PARAMETER: &str = "token";

/// A header or a query parameter whose name holds one of these is not given to rules, or stored.
const CREDENTIAL_WORDS: [&str; 15] = [
    "authoriz",
    "authentic",
    "-auth",
    "auth-",
    "cookie",
    "signature",
    "hmac",
    "token",
    "secret",
    "passw",
    "credential",
    "jwt",
    "session",
    "apikey",
    "oidc",
];

/// Of the headers that end in `key`, these hold no credential. Bitbucket names its events in the second.
const HARMLESS_KEYS: [&str; 2] = ["idempotency-key", "x-event-key"];

/// The event id of a CloudEvent, however it came. With no space left in the source, no two pairs give one id.
pub fn cloud_event_id(source: &str, id: &str) -> String {
    format!("{} {id}", source.replace(' ', "%20"))
}

pub struct Candidate<'a> {
    key: &'a RuleKey,
    rule: &'a Rule,
    minted: ExecutionId,
    pub event: Value,
    pub origin: Origin,
    pub execution: ExecutionId,
    pub object: Option<String>,
}

impl<'a> Candidate<'a> {
    /// The execution's id, which is also the event's, is minted from `random` until the event is given an id.
    pub fn new(key: &'a RuleKey, rule: &'a Rule, event: Value, mut origin: Origin, random: u128) -> Self {
        let execution = ExecutionId::mint(key, origin.time_us, random);
        origin.id = execution.to_string();
        Self { key, rule, minted: execution, event, origin, execution, object: None }
    }

    pub fn set_event_id(&mut self, id: String) {
        self.execution = ExecutionId::for_event(self.key, &id);
        self.origin.id = id;
    }

    /// Takes the [`delivery_id`] as the event id, or else has none.
    pub fn identify<'h, E>(
        &mut self,
        sender: Option<&Verify>,
        header: impl Fn(&str) -> Result<Option<&'h str>, E>,
    ) -> Result<(), E> {
        if let Some(id) = delivery_id(sender, &self.event, header)? {
            self.set_event_id(id);
            return Ok(());
        }
        // An earlier trigger, which did not match, may have had a delivery id.
        if self.execution != self.minted {
            (self.execution, self.origin.id) = (self.minted, self.minted.to_string());
        }
        Ok(())
    }

    /// On a match, the candidate gets the trigger's event id and object.
    pub fn try_match(&mut self, trigger: &Trigger) -> Result<bool, EvalError> {
        if let Some(guard) = &trigger.guard
            && !guard.test(self)?
        {
            return Ok(false);
        }
        if let Some(template) = &trigger.event_id {
            self.set_event_id(template.render_label(self, EVENT_ID_BYTES)?);
        }
        self.name_object(trigger.object.as_ref())?;
        Ok(true)
    }

    /// Evaluates `preferred`, or else the rule's own `object`.
    pub fn name_object(&mut self, preferred: Option<&Template>) -> Result<(), EvalError> {
        let template = preferred.or(self.rule.object.as_ref());
        self.object = template.map(|template| template.render_label(self, OBJECT_BYTES)).transpose()?;
        Ok(())
    }
}

impl Scope for Candidate<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        match name {
            "event" => Some(self.event.clone()),
            "trigger" => Some(self.origin.to_value()),
            "now" => Some(Value::time(self.origin.time_us)),
            _ => None,
        }
    }
}

/// What stays the same when a request is repeated: the id that its kind of sender gives, or else `Idempotency-Key`.
pub fn delivery_id<'h, E>(
    sender: Option<&Verify>,
    event: &Value,
    header: impl Fn(&str) -> Result<Option<&'h str>, E>,
) -> Result<Option<String>, E> {
    let in_header = |name| Ok(header(name)?.map(str::to_owned));
    let in_body = |key| event.get(key)?.as_str().map(str::to_owned);
    let own = match sender.map(|sender| &sender.scheme) {
        Some(Scheme::Github) => in_header("X-GitHub-Delivery")?,
        Some(Scheme::Standard | Scheme::Gitlab) => in_header("webhook-id")?,
        Some(Scheme::Stripe) => in_body("id"),
        Some(Scheme::Slack) => in_body("event_id"),
        Some(Scheme::None | Scheme::Token | Scheme::Basic { .. } | Scheme::Hmac { .. }) => jenkins_id(event),
        None => None,
    };
    own.filter(|id| (1..=EVENT_ID_BYTES).contains(&id.len()))
        .map_or_else(|| in_header(IDEMPOTENCY_KEY), |id| Ok(Some(id)))
}

/// Jenkins' notifications bear no id, but a build passes each phase once.
fn jenkins_id(event: &Value) -> Option<String> {
    let build = event.get("build")?;
    Some(format!("{}#{}", build.get("full_url")?.as_str()?, build.get("phase")?.as_str()?))
}

/// The id comes from the tick alone, so that a tick starts one execution whichever engine or version sends it.
pub fn tick_origin(tick_us: i64) -> Origin {
    let id = format!("tick-{}", Value::time(tick_us).to_text());
    Origin { kind: SCHEDULE.into(), id, time_us: tick_us, ..Origin::default() }
}

fn is_credential(header: &str) -> bool {
    // The headers of nearly every request, which need no search.
    if matches!(header, "host" | "accept" | "user-agent" | "content-type" | "content-length") {
        return false;
    }
    CREDENTIAL_WORDS.iter().any(|word| header.contains(word))
        || header.ends_with("key") && !HARMLESS_KEYS.contains(&header)
}

fn is_credential_parameter(name: &str) -> bool {
    match name.to_ascii_lowercase().as_str() {
        "auth" | "sig" => true,
        // In a query, `key` and `issue_key` are usually data.
        other => match other.strip_suffix("key").map(|kind| kind.trim_end_matches(['_', '-'])) {
            Some(kind) => {
                ["api", "access", "auth", "private", "subscription"].iter().any(|word| kind.ends_with(word))
                    || is_credential(kind)
            }
            None => is_credential(other),
        },
    }
}

/// Proxies repeat the request's URL in headers such as `X-Original-URI`.
fn holds_credential_parameter(value: &str) -> bool {
    let mut pairs = value.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    value.contains("token=")
        || pairs.any(|pair| pair.split_once('=').is_some_and(|(name, _)| is_credential_parameter(name)))
}

/// Leaves out credentials. The names are in lower case, and the lines of one name come together.
pub fn public_headers<'h>(headers: impl Iterator<Item = (&'h str, &'h [u8])>) -> Vec<Field> {
    let mut fields = Vec::<Field>::with_capacity(headers.size_hint().0);
    for (name, value) in headers.filter(|(name, _)| !is_credential(name)) {
        let value = String::from_utf8_lossy(value);
        if holds_credential_parameter(&value) {
            continue;
        }
        match fields.last_mut().filter(|field| field.name == name) {
            Some(repeated) => repeated.value.extend([", ", &value]),
            None => fields.push(Field { name: name.into(), value: value.into() }),
        }
    }
    fields
}

/// Leaves out credentials.
pub fn public_query<T: AsRef<str>>(pairs: impl Iterator<Item = (T, T)>) -> Vec<Field> {
    let pairs = pairs.filter(|(name, _)| !is_credential_parameter(name.as_ref()));
    pairs.map(|(name, value)| Field { name: Name::new(name), value: Name::new(value) }).collect()
}
