//! Stands in for the remote service that rules call. It records each call and answers as scripted.

use super::{RUNTIME, eventually};
use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Json, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct Service {
    pub url: String,
    ledger: Arc<Mutex<Ledger>>,
    task: JoinHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Ledger {
    calls: Vec<Call>,
    scripts: HashMap<String, VecDeque<Answer>>,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
    pub at: Instant,
}

pub enum Answer {
    /// With a body that repeats the call's URI, `Authorization` and body, as error pages tend to.
    Status(u16),
    /// A 204.
    Empty,
    /// A 200, late.
    After(Duration),
    Never,
}

impl Service {
    pub fn start() -> Self {
        let ledger = Arc::<Mutex<Ledger>>::default();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(ledger.clone());
        Self { url, ledger, task: RUNTIME.spawn(axum::serve(listener, router).into_future()) }
    }

    /// Puts this service's address in place of `http://service`.
    pub fn named_in(&self, rule: &str) -> String {
        rule.replace("http://service", &self.url)
    }

    /// The answers to the next calls to `path`. Any others get a 200.
    pub fn script(&self, path: &str, answers: impl IntoIterator<Item = Answer>) {
        self.ledger.lock().scripts.insert(path.into(), answers.into_iter().collect());
    }

    pub fn calls(&self, path: &str) -> Vec<Call> {
        self.ledger.lock().calls.iter().filter(|call| call.uri.path() == path).cloned().collect()
    }

    #[track_caller]
    pub fn first_call(&self, path: &str) -> Call {
        eventually(&format!("{path} is called"), || self.calls(path).into_iter().next())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Call {
    pub fn idempotency_key(&self) -> &str {
        self.headers["idempotency-key"].to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

async fn answer(State(ledger): State<Arc<Mutex<Ledger>>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let authorization = headers.get("authorization").map(|value| value.to_str().unwrap());
    let echo = Json(json!({ "uri": uri.to_string(), "authorization": authorization, "body": body }));
    let scripted = {
        let mut ledger = ledger.lock();
        let scripted = ledger.scripts.get_mut(uri.path()).and_then(VecDeque::pop_front);
        ledger.calls.push(Call { uri, headers, body, at: Instant::now() });
        scripted
    };
    match scripted.unwrap_or(Answer::Status(200)) {
        Answer::Status(status) => (StatusCode::from_u16(status).unwrap(), echo).into_response(),
        Answer::Empty => StatusCode::NO_CONTENT.into_response(),
        Answer::After(delay) => {
            tokio::time::sleep(delay).await;
            echo.into_response()
        }
        Answer::Never => std::future::pending().await,
    }
}
