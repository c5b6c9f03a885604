//! The gateway on an embedded log and store, with no engine.

use crate::*;
use async_trait::async_trait;
use axum::Router;
use bytes::Bytes;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_definitions::{MasterKey, Sharing};
use stepmill_ports::{Key, Message, Row, Scan, StoreError, SystemClock, Topic, Write};
use stepmill_wire::{Avro, Command, DeadLetter, Outcome, Trigger};
use tower_service::Service;

const KEY: &str = "the-key";

/// A store whose reads can be made to hang.
struct Stalling {
    store: Arc<dyn Store>,
    stalled: AtomicBool,
}

#[async_trait]
impl Store for Stalling {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, StoreError> {
        if self.stalled.load(SeqCst) { std::future::pending().await } else { self.store.get(keys).await }
    }

    async fn contains(&self, keys: &[Key]) -> Result<Vec<bool>, StoreError> {
        Ok(self.get(keys).await?.iter().map(Option::is_some).collect())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Row>, StoreError> {
        self.store.scan(scan).await
    }

    async fn write(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.store.write(writes).await
    }

    async fn create(&self, key: Key, value: Bytes) -> Result<Bytes, StoreError> {
        self.store.create(key, value).await
    }
}

pub struct TestGateway {
    pub key: &'static str,
    router: Router,
    log: Arc<dyn Log>,
    store: Arc<Stalling>,
    stopping: CancellationToken,
    _folder: tempfile::TempDir,
}

impl TestGateway {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (log, store) = stepmill_embedded::open(folder.path(), Some(1), Duration::from_secs(60)).unwrap();
        let store = Arc::new(Stalling { store, stalled: AtomicBool::new(false) });
        let clock = Arc::new(SystemClock);
        let master_key: MasterKey = "ab".repeat(32).parse().unwrap();
        let signer = Arc::new(LinkSigner::new(master_key.clone(), "http://stepmill.test/"));
        let definitions = Definitions::new(store.clone(), clock.clone(), master_key, Sharing::Alone);
        let routing = stepmill_triggers::Router::new(
            log.clone(),
            store.clone(),
            clock.clone(),
            definitions.clone(),
            Duration::from_secs(60),
        );
        let parts = Parts { log: log.clone(), store: store.clone(), clock, definitions, router: routing, signer };
        let settings = Settings { admin_key: KEY.to_owned(), public_url: "http://stepmill.test/".to_owned() };
        let stopping = CancellationToken::new();
        let health = Health { log: log.clone(), store: store.clone(), check_consumers: Box::new(|| Ok(())) };
        let router = router(health, Some(Gateway::new(parts, settings, stopping.clone())));
        Self { key: KEY, router, log, store, stopping, _folder: folder }
    }

    /// Gives the status, and the body if it is JSON.
    pub async fn send(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let request = http::Request::builder().method(method).uri(path).header("content-type", "application/json");
        let request = request.header("authorization", format!("Bearer {}", self.key)).body(body.to_owned());
        let (head, body) = self.router.clone().call(request.unwrap()).await.unwrap().into_parts();
        if head.status.as_u16() >= 400 && !path.starts_with("/signals/") {
            assert_eq!(head.headers["content-type"], "application/problem+json");
        }
        (head.status.as_u16(), serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default())
    }

    async fn with_rule(triggers: &str) -> Self {
        let gateway = Self::new();
        let source = format!("{triggers}\nsteps:\n  - set: {{ n: 1 }}\n");
        let saved = gateway.send("PUT", "/v1/rules/job", &source).await;
        assert_eq!(saved, (200, json!({ "id": "job", "version": 1, "changed": true })));
        gateway
    }

    async fn first<Record: Avro>(&self, topic: Topic) -> Record {
        Record::decode(&self.log.tail(topic, 0, 0).next().await.unwrap()[0].value).unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_trigger_whose_proof_holds_can_match() {
    let triggers = "
triggers:
  - { webhook: { verify: token, secret: HOOK }, object: trusted }
  - { webhook: { verify: none }, object: anyone, if: event.open }";
    let gateway = TestGateway::with_rule(triggers).await;
    assert_eq!(gateway.send("PUT", "/v1/secrets/HOOK", r#"{"value": "hush"}"#).await.0, 200);

    let unmatched = gateway.send("POST", "/hooks/default/job?token=wrong", r#"{"open": false}"#).await;
    assert_eq!(unmatched, (202, json!({ "execution": null })));
    let (status, accepted) = gateway.send("POST", "/hooks/default/job?token=hush&a=1", r#"{"open": false}"#).await;

    let trigger: Trigger = gateway.first(Topic::Triggers).await;
    assert_eq!((status, &accepted["execution"]), (202, &json!(trigger.id)));
    assert_eq!((trigger.object.as_deref(), trigger.version, trigger.minted), (Some("trusted"), Some(1), true));
    assert_eq!((&*trigger.payload, trigger.headers.len(), trigger.query.len()), (r#"{"open": false}"#, 1, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expression_error_is_a_dead_letter_for_a_webhook_and_a_refusal_for_a_run() {
    let gateway =
        TestGateway::with_rule("object: ${{ event.number }}\ntriggers: [{ webhook: { verify: none } }]").await;

    let (status, answer) = gateway.send("POST", "/hooks/default/job", "{}").await;
    assert_eq!(gateway.send("POST", "/v1/rules/job/runs", "{}").await.0, 422);

    let letter: DeadLetter = gateway.first(Topic::DeadLetters).await;
    assert_eq!((status, answer), (202, json!({ "execution": null, "error": letter.message })));
    assert_eq!(Trigger::decode(&letter.record).unwrap().payload, "{}");
    assert_eq!(gateway.log.end_offset(Topic::Triggers, 0).await, Ok(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disabled_rule_starts_nothing() {
    let gateway = TestGateway::with_rule("enabled: false\ntriggers: [{ webhook: { verify: none } }]").await;
    assert_eq!(gateway.send("POST", "/hooks/default/job", "").await.0, 404);
    assert_eq!(gateway.send("POST", "/v1/rules/job/runs", "").await.0, 409);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_address_is_refused_without_waiting_for_the_body() {
    let mut gateway = TestGateway::new();
    for path in ["/hooks/default/nope", "/sources/default/nope"] {
        let stalled = axum::body::Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>());
        let answer = gateway.router.call(http::Request::post(path).body(stalled).unwrap()).await.unwrap();
        assert_eq!(answer.status(), 404);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_hangs_gives_503_within_the_senders_deadline() {
    let gateway = TestGateway::with_rule("triggers: [{ webhook: { verify: none } }]").await;
    gateway.store.stalled.store(true, SeqCst);

    let sent = Instant::now();
    let (hook, ready) =
        tokio::join!(gateway.send("POST", "/hooks/default/job", ""), gateway.send("GET", "/readyz", ""));

    assert_eq!((hook.0, ready.0), (503, 503));
    assert!(sent.elapsed() < Duration::from_secs(4));
    assert!(ready.1["detail"].as_str().unwrap().contains("store"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_id_with_no_row_is_queued_only_while_triggers_wait() {
    let gateway = TestGateway::with_rule("").await;
    let unknown = ExecutionId::for_event(&RuleKey::new("default", "job"), "never sent");
    assert_eq!(gateway.send("GET", &format!("/v1/executions/{unknown}?wait=1m"), "").await.0, 404);

    let (_, accepted) = gateway.send("POST", "/v1/rules/job/runs?wait=10ms", "").await;
    let path = format!("/v1/executions/{}", accepted["execution"].as_str().unwrap());

    assert_eq!(gateway.send("GET", &path, "").await.1["state"], "QUEUED");
    assert_eq!(gateway.send("POST", &format!("{path}/kill"), "").await.0, 202);
    let command: Command = gateway.first(Topic::Commands).await;
    assert_eq!((json!(command.execution), command.triggers_end), (accepted["execution"].clone(), 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_is_answered_from_the_outcome_and_the_execution_is_never_queued_again() {
    let gateway = TestGateway::with_rule("").await;
    let engine = async {
        let Trigger { tenant, rule, id, time_us, .. } = gateway.first(Topic::Triggers).await;
        let outcome = Outcome {
            execution: id.clone(),
            tenant,
            rule,
            version: 1,
            object: None,
            event_id: id,
            state: "COMPLETED".to_owned(),
            output: "[7]".to_owned(),
            error: None,
            reason: None,
            resumes: 0,
            parent: None,
            triggered_us: time_us,
            started_us: time_us,
            ended_us: 1_800_000_000_000_001,
        };
        gateway
            .log
            .append(Topic::Outcomes, 0, vec![Message { key: "key".into(), value: outcome.encode() }])
            .await
            .unwrap();
    };

    let ((status, ended), ()) = tokio::join!(gateway.send("POST", "/v1/rules/job/runs?wait=30s", ""), engine);

    assert_eq!(
        (status, &ended["output"], &ended["ended_at"]),
        (200, &json!([7]), &json!("2027-01-15T08:00:00.000001Z"))
    );
    assert_eq!(gateway.send("GET", &format!("/v1/executions/{}", ended["id"].as_str().unwrap()), "").await.0, 503);
}

#[tokio::test(flavor = "multi_thread")]
async fn stopping_answers_those_who_wait() {
    let gateway = TestGateway::with_rule("").await;
    let stop = async {
        gateway.first::<Trigger>(Topic::Triggers).await;
        gateway.stopping.cancel();
    };
    let run = tokio::time::timeout(Duration::from_secs(30), gateway.send("POST", "/v1/rules/job/runs?wait=5m", ""));
    assert_eq!(tokio::join!(run, stop).0.unwrap().0, 202);
}
