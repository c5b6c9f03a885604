//! The built-in actions: what each takes and gives.

use crate::InputSchema;
use crate::limits::{EVENT_TYPE_BYTES, NAME_BYTES};
use serde_json::{Value as Json, json};
use std::sync::{LazyLock, OnceLock};

pub(crate) const HTTP_REQUEST: &str = "http.request";
pub(crate) const SIGNAL: &str = "stepmill.signal";
pub(crate) const EMIT: &str = "stepmill.emit";

pub(crate) struct ActionSpec {
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON Schema of `with`. A property's description doubles as the fix for a value that does not fit.
    pub input: Json,
    /// Inputs of which at most one may be given.
    pub exclusive: &'static [&'static str],
    /// The JSON Schema of the step's result.
    pub output: Json,
    compiled_input: OnceLock<InputSchema>,
}

impl ActionSpec {
    pub fn input_schema(&self) -> &InputSchema {
        self.compiled_input.get_or_init(|| InputSchema::compile(self.input.clone()).ok().expect("it is a valid schema"))
    }
}

pub(crate) static ACTIONS: LazyLock<[ActionSpec; 3]> = LazyLock::new(|| [http_request(), signal(), emit()]);

/// What [`crate::is_valid_name`] accepts.
pub(crate) fn name_schema(description: &str) -> Json {
    let pattern = "^[A-Za-z0-9_][A-Za-z0-9_.-]*$";
    json!({ "description": description, "type": "string", "pattern": pattern, "maxLength": NAME_BYTES })
}

fn http_request() -> ActionSpec {
    let pairs = |what: &str| {
        let description = format!("A map of {what}. A list repeats its name, and null leaves it out.");
        json!({ "description": description, "type": ["object", "null"] })
    };
    let input = json!({
        "type": "object",
        "required": ["url"],
        "additionalProperties": false,
        "properties": {
            "method": {
                "description": "One word, such as GET or POST, but not CONNECT. Default: POST with a body, else GET.",
                "type": ["string", "null"],
                "pattern": "^[A-Za-z0-9!#$%&'*+.^_`|~-]+$",
                "not": { "type": "string", "pattern": "^[Cc][Oo][Nn][Nn][Ee][Cc][Tt]$" },
            },
            "url": {
                "description": "A whole URL, starting with http:// or https://.",
                "type": "string",
                "pattern": "^\\s*[Hh][Tt][Tt][Pp][Ss]?:",
            },
            "headers": pairs("request headers"),
            "query": pairs("parameters to add to the URL"),
            "json": { "description": "Any value, sent as JSON." },
            "form": pairs("fields, sent as a form"),
            "body": {
                "description": "Text, sent as it is. A map or a list goes in `json` or `form`.",
                "type": ["string", "number", "boolean", "null"],
            },
            "accept": {
                "description": "Statuses outside 2xx that count as success, such as [404, 409].",
                "type": ["array", "integer", "null"],
                "minimum": 100,
                "maximum": 999,
                "items": { "type": "integer", "minimum": 100, "maximum": 999 },
            },
        },
    });
    let output = json!({
        "type": "object",
        "properties": { "status": { "type": "integer" }, "headers": { "type": "object" }, "body": {} },
    });
    ActionSpec {
        name: HTTP_REQUEST,
        description: "Makes an HTTP request, and fails outside 2xx.",
        input,
        exclusive: &["json", "form", "body"],
        output,
        compiled_input: OnceLock::new(),
    }
}

fn signal() -> ActionSpec {
    let input = json!({
        "type": "object",
        "required": ["rule", "object", "name"],
        "additionalProperties": false,
        "properties": {
            "rule": name_schema("The id of the rule whose executions get the signal."),
            "object": {
                "description": "The object of those executions: text or a number.",
                "type": ["string", "number", "boolean"],
                "minLength": 1,
            },
            "name": name_schema("The signal's name, made of A-Z, a-z, 0-9, `_`, `.` and `-`."),
            "data": { "description": "Any value, which the waiting step gets as `data`." },
        },
    });
    ActionSpec {
        name: SIGNAL,
        description: "Sends a signal to every unended execution of a rule and object.",
        input,
        exclusive: &[],
        output: json!({ "type": "null" }),
        compiled_input: OnceLock::new(),
    }
}

fn emit() -> ActionSpec {
    let input = json!({
        "type": "object",
        "required": ["type"],
        "additionalProperties": false,
        "properties": {
            "type": {
                "description": "The event's type, such as order.shipped: one short line of text.",
                "type": "string",
                "pattern": "^[^\\x00-\\x1f\\x7f-\\x9f]+$",
                "maxLength": EVENT_TYPE_BYTES,
            },
            "data": { "description": "Any value, which the listening rules get as `event`." },
        },
    });
    ActionSpec {
        name: EMIT,
        description: "Sends an event to every rule that listens for its type.",
        input,
        exclusive: &[],
        output: json!({ "type": "null" }),
        compiled_input: OnceLock::new(),
    }
}
