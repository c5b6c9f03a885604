//! The actions that steps call. Each makes one attempt and says what a failure may have done; the core decides
//! whether to try again.
//!
//! An action is a folder, and an arm in [`Actions::attempt`]. It connects through `egress`, and passes whatever it
//! takes from a reply through the call's `Redactor`.

mod egress;
mod http_request;
mod metrics;
mod redaction;

pub use http_request::mocked as mocked_http;
pub use redaction::Redactor;

use egress::{Connector, Guard};
use http_request::HttpRequest;
use ipnet::IpNet;
use metrics::ActionMetrics;
use std::pin::Pin;
use std::sync::Arc;
use stepmill_core::{Call, CallFailure, CallResult, Caller, ErrorKind, Verdict};

#[derive(Clone)]
pub struct Actions(Arc<Catalog>);

struct Catalog {
    http_request: HttpRequest,
    http_request_metrics: ActionMetrics,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot set up TLS for actions: {0}")]
pub struct SetupError(#[from] rustls::Error);

impl Actions {
    /// Calls reach public addresses, and those in `allow_egress`.
    pub fn new(allow_egress: Vec<IpNet>) -> Result<Self, SetupError> {
        Ok(Self::through(Connector::new(Guard::new(allow_egress))?))
    }

    fn through(connector: Connector) -> Self {
        Self(Arc::new(Catalog {
            http_request: HttpRequest::new(connector),
            http_request_metrics: ActionMetrics::new(http_request::NAME),
        }))
    }

    async fn attempt(self, call: Call) -> CallResult {
        let redactor = Redactor::new(&call.confidential);
        let result = match call.action.as_str() {
            http_request::NAME => self.0.http_request_metrics.measure(self.0.http_request.call(&call, &redactor)).await,
            unknown => Err(final_failure(ErrorKind::Expression, format!("there is no action `{unknown}`"))),
        };
        result.map_err(|failure| CallFailure { message: redactor.redact(&failure.message).into_owned(), ..failure })
    }
}

impl Caller for Actions {
    fn call(&self, call: Call) -> Pin<Box<dyn Future<Output = CallResult> + Send>> {
        Box::pin(self.clone().attempt(call))
    }
}

fn final_failure(kind: ErrorKind, message: String) -> CallFailure {
    CallFailure { kind, message, response: None, verdict: Verdict::Final, retry_after: None }
}
