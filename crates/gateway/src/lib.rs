//! Stepmill over HTTP: webhooks, the API, signed links, and health.
//!
//! A gateway owns no state. It appends triggers and commands to the log, and reads what engines have written. It needs
//! Tokio's multi-threaded runtime.

mod auth;
mod body;
mod control;
mod dead_letters;
mod executions;
mod extract;
mod health;
mod links;
mod metrics;
mod misses;
mod openapi;
mod page;
mod refusal;
mod routes;
mod rules;
mod secrets;
mod server;
mod sources;
#[cfg(test)]
mod tests;
mod time;
mod triggers;

pub use health::Health;
pub use routes::router;
pub use server::{listen, serve};

use std::sync::Arc;
use stepmill_definitions::{Definitions, LinkSigner};
use stepmill_ports::{Clock, Log, Store};
use stepmill_triggers::Router;
use tokio_util::sync::CancellationToken;

pub struct Parts {
    pub log: Arc<dyn Log>,
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub definitions: Arc<Definitions>,
    pub router: Arc<Router>,
    pub signer: Arc<LinkSigner>,
}

pub struct Settings {
    pub admin_key: String,
    /// Where clients reach the gateway.
    pub public_url: String,
}

pub struct Gateway {
    log: Arc<dyn Log>,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    definitions: Arc<Definitions>,
    router: Arc<Router>,
    signer: Arc<LinkSigner>,
    admin_key: auth::Credential,
    /// An execution's URL, up to its id.
    executions_url: String,
    /// For senders who have shown a key or a signed link.
    bodies: body::Budget,
    /// For webhooks, whose proof can be checked only once the body is here.
    unproven_bodies: body::Budget,
    /// Routes events. However many rules they reach, only an outage makes it give up.
    event_router: Router,
    endings: executions::Endings,
    stopping: CancellationToken,
}

impl Gateway {
    /// Once `stopping` is cancelled, requests that wait for an execution are answered at once.
    pub fn new(parts: Parts, settings: Settings, stopping: CancellationToken) -> Self {
        let Parts { log, store, clock, definitions, router, signer } = parts;
        metrics::register();
        Self {
            endings: executions::Endings::new(log.clone()),
            event_router: router.with_deadline(triggers::DEADLINE),
            log,
            store,
            clock,
            definitions,
            router,
            signer,
            admin_key: auth::Credential::new(settings.admin_key.as_bytes()),
            executions_url: format!("{}/v1/executions/", settings.public_url.trim_end_matches('/')),
            bodies: body::Budget::new(),
            unproven_bodies: body::Budget::new(),
            stopping,
        }
    }
}
