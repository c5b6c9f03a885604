//! What starts a rule.

use crate::{Expression, Name, Schedule, Template};

#[derive(Debug)]
pub struct Trigger {
    pub source: TriggerSource,
    pub guard: Option<Expression>,
    pub object: Option<Template>,
    pub event_id: Option<Template>,
    /// With it nothing starts: the event goes to the object's executions as this signal.
    pub signal: Option<Name>,
}

#[derive(Debug)]
pub enum TriggerSource {
    Webhook(Verify),
    /// Holds the event's type.
    Event(Name),
    Kafka {
        topic: Name,
        format: Format,
    },
    Schedule(Schedule),
}

/// How the records of a user's topic are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Format {
    Avro,
    Json,
    CloudEvents,
}

/// How a webhook's sender proves itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verify {
    pub scheme: Scheme,
    /// Names of secrets, of which any will do: one, two during a rotation, or none with [`Scheme::None`].
    pub secrets: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scheme {
    None,
    Token,
    /// Without `user`, any user name will do.
    Basic {
        user: Option<Name>,
    },
    Github,
    Gitlab,
    Slack,
    Stripe,
    Standard,
    /// `header` is in lower case, and `prefix` may be empty.
    Hmac {
        header: Name,
        prefix: Name,
    },
}

/// One webhook for all of a tenant's rules. Each delivery becomes an event of the type `NAME.TYPE`.
#[derive(Debug)]
pub struct Source {
    pub name: Name,
    pub verify: Verify,
    /// Gives `TYPE`. Sees `event` and `trigger`.
    pub event_type: Option<Template>,
}
