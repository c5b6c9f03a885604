//! `http.request`: one request, with its redirects.

mod attempt;
mod hop;
mod input;
pub mod mocked;
mod reply;
#[cfg(test)]
mod tests;

use crate::egress::Connector;
use crate::final_failure;
use crate::redaction::Redactor;
use attempt::Attempt;
use bytes::Bytes;
use http_body_util::Full;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use input::Input;
use std::time::Duration;
use stepmill_core::{Call, CallFailure, CallResult, ErrorKind};

pub const NAME: &str = "http.request";

/// Node and Apache close an idle connection after 5 s. A POST sent as they do so is lost, and cannot be repeated.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

type Client = hyper_util::client::legacy::Client<Connector, Full<Bytes>>;

pub struct HttpRequest {
    client: Client,
}

impl HttpRequest {
    pub fn new(connector: Connector) -> Self {
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Self { client }
    }

    pub async fn call(&self, call: &Call, redactor: &Redactor<'_>) -> CallResult {
        Attempt::new(read_input(call)?, redactor).run(&self.client, call.timeout).await
    }
}

fn read_input(call: &Call) -> Result<Input<'_>, CallFailure> {
    Input::read(&call.input, &call.idempotency_key)
        .map_err(|problem| final_failure(ErrorKind::Expression, format!("{NAME}: {problem}")))
}
