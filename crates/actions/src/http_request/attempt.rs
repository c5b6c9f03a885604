//! Sends the hops of one attempt, and judges what a failure may have done.

use super::Client;
use super::hop::Hop;
use super::input::Input;
use super::reply::{self, BodyError};
use crate::egress::ConnectError;
use crate::redaction::{MASK, Redactor};
use http::{Method, StatusCode, response};
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::{CaptureConnection, capture_connection};
use std::error::Error;
use std::time::{Duration, SystemTime};
use stepmill_core::{CallFailure, CallResult, ErrorKind, Verdict};
use stepmill_rule::Value;

const MOST_REDIRECTS: usize = 10;

pub struct Attempt<'a> {
    hop: Hop,
    accept: Vec<StatusCode>,
    first_method: Method,
    first_url: &'a str,
    first_origin: Option<String>,
    /// Tells whether the hop under way has been given a connection.
    connection: Option<CaptureConnection>,
    redactor: &'a Redactor<'a>,
}

impl<'a> Attempt<'a> {
    pub fn new(input: Input<'a>, redactor: &'a Redactor<'a>) -> Self {
        Self {
            first_method: input.first_hop.method.clone(),
            first_url: input.url,
            first_origin: None,
            hop: input.first_hop,
            accept: input.accept,
            connection: None,
            redactor,
        }
    }

    pub async fn run(mut self, client: &Client, timeout: Duration) -> CallResult {
        if let Ok(result) = tokio::time::timeout(timeout, self.send_hops(client)).await {
            return result;
        }
        Err(if self.connection.as_ref().is_some_and(|connection| connection.connection_metadata().is_some()) {
            self.timed_out(timeout)
        } else {
            self.failure(
                ErrorKind::Timeout,
                self.hop_did_nothing(),
                &format!("timed out connecting, after {timeout:?}"),
            )
        })
    }

    async fn send_hops(&mut self, client: &Client) -> CallResult {
        let mut redirects = 0;
        loop {
            let mut request = self.hop.request();
            self.connection = Some(capture_connection(&mut request));
            let (head, body) = client.request(request).await.map_err(|error| self.unanswered(&error))?.into_parts();
            if self.accepts(head.status) {
                return self.read(&head, body).await;
            }
            let bad_redirect = match self.hop.redirect(&head) {
                None => None,
                Some(Err(problem)) => Some((ErrorKind::Http, format!("redirected to a URL that {problem}"))),
                Some(Ok(_)) if redirects == MOST_REDIRECTS => {
                    Some((ErrorKind::Limit, format!("passed the limit of {MOST_REDIRECTS} redirects")))
                }
                Some(Ok(target)) => {
                    redirects += 1;
                    self.first_origin.get_or_insert_with(|| self.hop.target.origin().to_owned());
                    self.hop.follow(head.status, target);
                    continue;
                }
            };
            return Err(self.rejected(&head, self.read(&head, body).await?, bad_redirect, SystemTime::now()));
        }
    }

    pub fn accepts(&self, status: StatusCode) -> bool {
        status.is_success() || self.accept.contains(&status)
    }

    pub fn rejected(
        &self,
        head: &response::Parts,
        response: Value,
        bad_redirect: Option<(ErrorKind, String)>,
        now: SystemTime,
    ) -> CallFailure {
        let (kind, problem) =
            bad_redirect.unwrap_or_else(|| (ErrorKind::Http, format!("answered {}", status_text(head.status))));
        CallFailure {
            response: Some(response),
            retry_after: reply::retry_after(&head.headers, now),
            ..self.failure(kind, self.verdict_on(head.status), &problem)
        }
    }

    pub fn timed_out(&self, timeout: Duration) -> CallFailure {
        self.failure(ErrorKind::Timeout, self.in_doubt(), &format!("timed out after {timeout:?}"))
    }

    async fn read(&self, head: &response::Parts, body: Incoming) -> CallResult {
        let (kind, problem) = match reply::read_body(head, body).await {
            Ok(body) => return Ok(reply::to_value(head, &body, self.redactor)),
            Err(BodyError::Lost(error)) => return Err(self.lost(&*error)),
            Err(BodyError::TooLarge) => {
                (ErrorKind::Limit, format!("is past the limit of {} MiB", reply::MOST_BYTES >> 20))
            }
            Err(BodyError::Corrupt(error)) => (ErrorKind::Http, format!("cannot be decompressed: {error}")),
        };
        let problem = format!("answered {}, with a body that {problem}", status_text(head.status));
        Err(self.failure(kind, Verdict::Final, &problem))
    }

    fn unanswered(&self, error: &hyper_util::client::legacy::Error) -> CallFailure {
        let Some(cause) = error.source().and_then(|cause| cause.downcast_ref::<ConnectError>()) else {
            return self.lost(error);
        };
        let problem = match cause.detail().filter(|_| !self.url_is_secret()) {
            Some(detail) => format!("{cause} ({detail})"),
            None => cause.to_string(),
        };
        match cause {
            ConnectError::Forbidden(_) => self.failure(ErrorKind::Egress, Verdict::Final, &problem),
            _ => self.failure(ErrorKind::Connect, self.hop_did_nothing(), &problem),
        }
    }

    fn lost(&self, error: &(dyn Error + 'static)) -> CallFailure {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        self.failure(ErrorKind::Connect, self.in_doubt(), &format!("the answer was lost ({cause})"))
    }

    fn verdict_on(&self, status: StatusCode) -> Verdict {
        match status.as_u16() {
            408 | 429 | 503 => self.hop_did_nothing(),
            500..=599 => self.in_doubt(),
            _ => Verdict::Final,
        }
    }

    /// A server that turns a request into a GET has dealt with it; one that has it sent again elsewhere has not.
    pub fn hop_did_nothing(&self) -> Verdict {
        if self.hop.method == self.first_method { Verdict::NothingHappened } else { self.in_doubt() }
    }

    /// A retry starts again from the first hop, so that hop's method decides.
    fn in_doubt(&self) -> Verdict {
        if self.first_method.is_idempotent() { Verdict::HarmlessToRepeat } else { Verdict::MayHaveHappened }
    }

    /// Then even its origin stays out of messages, and so do the origins that it redirects to.
    fn url_is_secret(&self) -> bool {
        self.redactor.touches(self.first_url)
    }

    /// Names origins only: paths and queries often carry tokens.
    pub fn failure(&self, kind: ErrorKind, verdict: Verdict, problem: &str) -> CallFailure {
        let origin = self.hop.target.origin();
        let place = match &self.first_origin {
            _ if self.url_is_secret() => MASK.to_owned(),
            Some(first) if first != origin => format!("{first}, redirected to {origin}"),
            _ => origin.to_owned(),
        };
        let message = format!("{} {place}: {problem}", self.first_method);
        CallFailure { kind, message, response: None, verdict, retry_after: None }
    }
}

fn status_text(status: StatusCode) -> String {
    status.canonical_reason().map_or_else(|| status.as_str().to_owned(), |_| status.to_string())
}
