//! Calls to scripted servers on loopback.

mod egress;
mod failures;
mod redirects;
mod replies;
mod requests;
mod secrets;
mod server;

use crate::Actions;
use server::{Server, reply};
use std::time::Duration;
use stepmill_core::{Call, CallFailure, CallResult, Caller, ErrorKind, Verdict};
use stepmill_rule::Value;
use tokio::net::TcpSocket;

const JSON: &str = "content-type: application/json";

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

fn actions() -> Actions {
    Actions::new(vec!["127.0.0.1/32".parse().unwrap()]).unwrap()
}

/// `inputs` are the JSON members beside `url`.
fn call_to(url: &str, inputs: &str) -> Call {
    let comma = if inputs.is_empty() { "" } else { "," };
    Call {
        action: "http.request".into(),
        input: json(&format!(r#"{{"url": {}{comma} {inputs}}}"#, Value::from(url).to_json())),
        idempotency_key: "key-1".into(),
        timeout: Duration::from_secs(30),
        confidential: Vec::new(),
    }
}

async fn request(url: &str, inputs: &str) -> CallResult {
    actions().call(call_to(url, inputs)).await
}

#[track_caller]
fn expect_failure(result: CallResult, kind: ErrorKind, verdict: Verdict, words: &str) -> CallFailure {
    let failure = result.unwrap_err();
    assert_eq!((failure.kind, failure.verdict), (kind, verdict), "{}", failure.message);
    assert!(failure.message.contains(words), "{}", failure.message);
    failure
}

/// A port that refuses connections, and that nobody else can take while the socket is held.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}
