//! The routes that every role serves.

use crate::refusal::Refusal;
use axum::extract::State;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use std::sync::Arc;
use std::time::Duration;
use stepmill_ports::{Key, Log, Store, Table};

const STORE_TIMEOUT: Duration = Duration::from_millis(2500);

pub struct Health {
    pub log: Arc<dyn Log>,
    pub store: Arc<dyn Store>,
    /// Says why this process's engine, or its reader of a user's topic, is not ready.
    pub check_consumers: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It is")))]
pub async fn alive() -> &'static str {
    "ok\n"
}

/// Whether a trigger sent now will run
#[utoipa::path(get, path = "/readyz", responses((status = 200, description = "It will; else 503 says why not")))]
pub async fn ready(State(health): State<Arc<Health>>) -> Result<&'static str, Refusal> {
    let probe = [Key { table: Table::Settings, partition: "probe".into(), row: "probe".into() }];
    let (log, store) =
        tokio::join!(health.log.check(), tokio::time::timeout(STORE_TIMEOUT, health.store.contains(&probe)));
    let store_fault = match store {
        Ok(answer) => answer.err().map(|error| error.to_string()),
        Err(_) => Some(format!("the store did not answer in {STORE_TIMEOUT:?}")),
    };
    let faults = [log.err().map(|error| error.to_string()), store_fault, (health.check_consumers)().err()];
    let faults = Vec::from_iter(faults.into_iter().flatten());
    if faults.is_empty() { Ok("ready\n") } else { Err(Refusal::unavailable(faults.join("; "))) }
}

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics")))]
pub async fn metrics() -> impl IntoResponse {
    let text = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather());
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text.expect("gathered families are well formed"))
}
