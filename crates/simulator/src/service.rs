//! Stands in for every remote service. It answers from a script for each URL, and otherwise with what it was sent.

use crate::log::Broker;
use crate::network::{Link, START_US};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::{Call, CallFailure, CallResult, Caller, ErrorKind, Report, SignedLink, Signer, Verdict};
use stepmill_ports::Clock;
use stepmill_rule::Value;
use stepmill_wire::Order;
use tokio::time::sleep;

#[derive(Debug, Clone, Copy)]
pub enum Answer {
    EchoAfter(Duration),
    Refuse(Verdict),
    RetryAfter(Duration),
    /// The request arrives, and the connection breaks.
    Lose,
    /// A 202 after this long.
    AcceptAfter(Duration),
    /// A 202 at once, and the echo by callback.
    CallBackAfter(Duration),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Received {
    pub url: String,
    pub idempotency_key: String,
    pub input: Value,
    /// Since the world began.
    pub at: Duration,
}

#[derive(Default)]
pub struct Service {
    /// The last answer of a script is given from then on.
    pub scripts: Mutex<BTreeMap<String, VecDeque<Answer>>>,
    pub received: Mutex<Vec<Received>>,
    links: Mutex<BTreeMap<String, SignedLink>>,
}

impl Signer for Service {
    fn url(&self, link: &SignedLink) -> String {
        let url = format!("https://stepmill/{link:?}");
        self.links.lock().insert(url.clone(), link.clone());
        url
    }
}

impl Service {
    /// A rule sends its link in the header `link`.
    pub fn link_in(&self, input: &Value) -> Option<SignedLink> {
        self.links.lock().get(input.get("headers")?.get("link")?.as_str()?).cloned()
    }
}

pub struct SimulatedCaller {
    pub service: Arc<Service>,
    pub broker: Arc<Broker>,
    pub link: Link,
}

impl Caller for SimulatedCaller {
    fn call(&self, call: Call) -> Pin<Box<dyn Future<Output = CallResult> + Send>> {
        let (service, broker, link) = (self.service.clone(), self.broker.clone(), self.link.clone());
        Box::pin(async move {
            link.travel().await;
            let Call { input, idempotency_key, timeout, .. } = call;
            let url = input.get("url").map(Value::to_text).unwrap_or_default();
            let answer = service.scripts.lock().get_mut(&url).and_then(|script| match script.len() {
                1 => script.front().copied(),
                _ => script.pop_front(),
            });
            let at = Duration::from_micros((link.network.now_us() - START_US) as u64);
            service.received.lock().push(Received { url, idempotency_key, input: input.clone(), at });
            if let Some(Answer::CallBackAfter(delay)) = answer
                && let Some(SignedLink::Callback { execution, ticket, .. }) = service.link_in(&input)
            {
                let report = Report::Output { output: echo(&input) };
                tokio::spawn(async move {
                    sleep(delay).await;
                    broker.command(execution, Order::Callback { ticket, report });
                });
            }
            let result = answer_with(answer.unwrap_or(Answer::EchoAfter(Duration::ZERO)), &input, timeout).await;
            link.travel().await;
            result
        })
    }
}

fn echo(input: &Value) -> Value {
    input.get("json").cloned().unwrap_or_default()
}

async fn answer_with(answer: Answer, input: &Value, timeout: Duration) -> CallResult {
    let failure =
        |kind, verdict, retry_after| CallFailure { verdict, retry_after, ..CallFailure::definite(kind, "no".into()) };
    let accepted = Value::map([("status", Value::Int(202))]);
    match answer {
        Answer::EchoAfter(delay) if delay > timeout => {
            sleep(timeout).await;
            Err(failure(ErrorKind::Timeout, Verdict::MayHaveHappened, None))
        }
        Answer::EchoAfter(delay) => {
            sleep(delay).await;
            Ok(Value::map([("status", Value::Int(200)), ("body", echo(input))]))
        }
        Answer::AcceptAfter(delay) => {
            sleep(delay).await;
            Ok(accepted)
        }
        Answer::CallBackAfter(_) => Ok(accepted),
        Answer::Lose => Err(failure(ErrorKind::Connect, Verdict::MayHaveHappened, None)),
        Answer::Refuse(verdict) => Err(failure(ErrorKind::Http, verdict, None)),
        Answer::RetryAfter(pause) => Err(failure(ErrorKind::Http, Verdict::NothingHappened, Some(pause))),
    }
}
