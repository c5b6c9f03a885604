//! The schema registry as another program uses it, and a door in front of it that a test can close.

use super::http::CLIENT;
use super::outsider::convert;
use super::{Exchange, RUNTIME};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use data_encoding::BASE64;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub fn url() -> String {
    std::env::var("STEPMILL_TEST_REGISTRY").unwrap_or_else(|_| "http://127.0.0.1:19081/apis/ccompat/v6".into())
}

/// Gives what a record of that schema starts with. A reference is a type's name, and the subject that defines it.
pub fn register(subject: &str, schema: &Value, references: &[(&str, &str)]) -> Vec<u8> {
    let references = references.iter().map(|(name, subject)| json!({ "name": name, "subject": subject, "version": 1 }));
    let body = json!({ "schema": schema.to_string(), "references": Vec::from_iter(references) });
    let reply = CLIENT.post(format!("{}/subjects/{subject}/versions", url())).json(&body).try_reply();
    prefix(&reply.expect("`make servers-start` starts the registry").succeeded().json())
}

/// What a record of the subject's newest schema starts with, and that schema.
pub fn latest(subject: &str) -> (Vec<u8>, Value) {
    let found = CLIENT.get(format!("{}/subjects/{subject}/versions/latest", url())).reply().succeeded().json();
    (prefix(&found), serde_json::from_str(found["schema"].as_str().unwrap()).unwrap())
}

fn prefix(answer: &Value) -> Vec<u8> {
    [&[0][..], &(answer["id"].as_u64().unwrap() as u32).to_be_bytes()].concat()
}

/// Bare Avro values, each after `prefix`.
pub fn encode(prefix: &[u8], schema: &Value, records: &[Value]) -> Vec<Vec<u8>> {
    let lines = with_schema("encodeBare", schema, records.iter().map(Value::to_string));
    lines.lines().map(|line| [prefix, &BASE64.decode(line.as_bytes()).unwrap()].concat()).collect()
}

/// The records must be framed with the subject's newest schema.
pub fn decode(subject: &str, records: &[Vec<u8>]) -> Vec<Value> {
    let (prefix, schema) = latest(subject);
    let bare = records.iter().map(|record| record.strip_prefix(&prefix[..]).expect("it bears the schema's id"));
    let lines = with_schema("decodeBare", &schema, bare.map(|datum| BASE64.encode(datum)));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn with_schema(direction: &str, schema: &Value, lines: impl Iterator<Item = String>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, schema.to_string()).unwrap();
    convert(direction, file.path(), lines)
}

type Closure = Arc<Mutex<Option<StatusCode>>>;

/// Passes on to the registry the requests that bear [`Door::PASSWORD`].
pub struct Door {
    /// With the user and password.
    pub url: String,
    closure: Closure,
    task: JoinHandle<std::io::Result<()>>,
}

impl Door {
    pub const PASSWORD: &str = "open/sesame";

    pub fn start() -> Self {
        let (closure, listener) = (Closure::default(), RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        let url = format!("http://user:open%2Fsesame@{}/door/", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(pass_on).with_state(closure.clone());
        Self { url, closure, task: RUNTIME.spawn(axum::serve(listener, router).into_future()) }
    }

    /// With a status, every request gets that answer.
    pub fn close(&self, status: Option<u16>) {
        *self.closure.lock() = status.map(|status| StatusCode::from_u16(status).unwrap());
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn pass_on(State(closure): State<Closure>, request: Request) -> Result<(StatusCode, String), StatusCode> {
    closure.lock().map_or(Ok(()), Err)?;
    let (request, body) = request.into_parts();
    let login = format!("Basic {}", BASE64.encode(format!("user:{}", Door::PASSWORD).as_bytes()));
    request.headers.get("authorization").filter(|given| **given == login).ok_or(StatusCode::UNAUTHORIZED)?;
    let path = request.uri.path().strip_prefix("/door").unwrap();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let passed = CLIENT.request(request.method, format!("{}{path}", url())).headers(request.headers).body(body);
    let response = passed.send().await.unwrap();
    Ok((response.status(), response.text().await.unwrap()))
}
