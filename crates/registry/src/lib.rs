//! Avro in Confluent's framing, where a record names its schema by an id in a schema registry.
//!
//! | Module | Job |
//! |---|---|
//! | `api` | The registry's HTTP calls |
//! | `framing` | Finds the id in a record |
//! | `schemas` | Turns an id into a schema, once, waiting through an outage |
//! | `log` | Lets the rest of the server see only single-object encoding on the namespace's topics |
//! | `plain` | Turns a record of any schema into JSON, for users' topics |

mod api;
mod framing;
mod log;
mod plain;
mod schemas;
mod writer;

pub use log::with_registry;
pub use schemas::Registry;

/// Never holds the registry's URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("bad --schema-registry: expected a URL that starts with http:// or https://")]
    Url,
    #[error("cannot make a client for the schema registry: {0}")]
    Client(String),
    #[error("cannot register {subject} with the schema registry: {cause}")]
    Register { subject: String, cause: String },
}

/// Why a record cannot be read, in words that follow "the record is".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("not in Confluent's framing, which starts with 00 and a schema id")]
    NotFramed,
    #[error("written with schema {id}, which {cause}")]
    Schema { id: framing::SchemaId, cause: String },
    #[error("not a value of its schema {id}: {cause}")]
    Malformed { id: framing::SchemaId, cause: String },
}
