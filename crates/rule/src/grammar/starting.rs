//! The keys that say when a rule starts: triggers, sources and flow control.

use super::Shape::*;
use super::{Key, Keys, keys, optional, required};

/// A trigger has exactly one of these.
pub const TRIGGER_KINDS: &[Key] = &[
    optional("webhook", Keyed(&WEBHOOK), "a request to the rule's own URL, and how its sender proves itself"),
    optional("event", Text, "an event of this type"),
    optional("kafka", Keyed(&KAFKA), "a record on a topic of your own"),
    optional("schedule", Keyed(&SCHEDULE), "each tick of a cron pattern"),
];

pub const TRIGGER: Keys = keys(
    "a trigger",
    &[
        TRIGGER_KINDS,
        &[
            optional("if", Test, "the trigger matches only if this is true"),
            optional("object", Scalar, "replaces the rule's `object`"),
            optional("id", Scalar, "the event id; one event id starts one execution"),
            optional("signal", Name, "sends the event to the object's executions as this signal, and starts nothing"),
        ],
    ],
);

pub const SCHEMES: [&str; 9] = ["github", "gitlab", "slack", "stripe", "standard", "hmac", "token", "basic", "none"];
pub const ABOUT_VERIFY: &str = "github, gitlab, slack, stripe, standard, hmac, token, basic, or none to let anybody in";

const PROOF: &[Key] = &[
    required("verify", Word(&SCHEMES), ABOUT_VERIFY),
    optional("secret", Either(&[Name, ListOf(&Name)]), "the name of a stored secret, or two during a rotation"),
    optional("header", Text, "with `hmac`, the header that holds the signature"),
    optional("prefix", Text, "with `hmac`, what stands before the signature, such as sha256="),
    optional("user", Text, "with `basic`, the user's name; default any"),
];

pub const WEBHOOK: Keys = keys("a webhook", &[PROOF]);

pub const SOURCE: Keys = keys(
    "a source",
    &[
        &[optional("source", Name, "the name of a webhook that feeds all rules, as events of the type NAME.TYPE")],
        PROOF,
        &[optional("type", Text, "an expression that gives a delivery's TYPE")],
    ],
);

pub const FORMATS: [&str; 3] = ["avro", "json", "cloudevents"];

pub const KAFKA: Keys = keys(
    "`kafka`",
    &[&[required("topic", Text, "the topic's name"), required("format", Word(&FORMATS), "avro, json or cloudevents")]],
);

pub const CATCH_UP: [&str; 3] = ["none", "last", "all"];

pub const SCHEDULE: Keys = keys(
    "a schedule",
    &[&[
        required("cron", Text, "minute, hour, day, month and weekday; a sixth field goes first, for seconds"),
        optional("timezone", Text, "an IANA name, such as Europe/Paris; default UTC"),
        optional("catch_up", Word(&CATCH_UP), "which of the ticks missed in an outage still run; default last"),
    ]],
);

const FLOW_KEY: Key =
    optional("key", Text, "an expression; each value counts apart; default the object, or else the whole rule");

pub const DEBOUNCE: Keys = keys(
    "`debounce`",
    &[&[
        required("period", Text, "how long no further event must come, such as 30s"),
        optional("max_wait", Text, "the longest that a burst can put off a run"),
        FLOW_KEY,
    ]],
);

pub const THROTTLE: Keys = keys(
    "`throttle`",
    &[&[
        required("limit", Count, "how many executions may start in any period of `per`"),
        required("per", Text, "a duration, such as 1m"),
        FLOW_KEY,
    ]],
);

pub const ON_LIMIT: [&str; 3] = ["queue", "skip", "replace"];

pub const CONCURRENCY: Keys = keys(
    "`concurrency`",
    &[&[
        required("limit", Count, "how many executions run at a time"),
        optional("on_limit", Word(&ON_LIMIT), "what a further one does: queue (default), skip, or replace the oldest"),
        FLOW_KEY,
    ]],
);
