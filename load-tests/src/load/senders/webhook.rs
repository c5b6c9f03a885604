use super::{ACKNOWLEDGE_WITHIN, Sender, Trigger};
use crate::ledger::SharedLedger;
use crate::workload::TENANT;
use anyhow::{Result, anyhow};
use reqwest::Client;
use std::sync::Arc;
use stepmill_load_tests::api::{self, Api};
use tokio::sync::Semaphore;
use url::Url;

/// Further triggers wait for a connection, and the wait counts towards their latency.
const MOST_CONNECTIONS: usize = 1000;

pub struct WebhookSender {
    client: Client,
    hooks: Vec<Url>,
    token: String,
    sends_event_ids: bool,
    connections: Arc<Semaphore>,
    ledger: SharedLedger,
}

impl WebhookSender {
    pub fn new(
        api: &Api,
        rules: &[String],
        token: String,
        sends_event_ids: bool,
        ledger: SharedLedger,
    ) -> Result<Self> {
        let hooks = rules.iter().map(|rule| api.url(&format!("/hooks/{TENANT}/{rule}")).parse());
        Ok(Self {
            client: api.client.clone(),
            hooks: hooks.collect::<Result<_, _>>()?,
            token,
            sends_event_ids,
            connections: Arc::new(Semaphore::new(MOST_CONNECTIONS)),
            ledger,
        })
    }
}

impl Sender for WebhookSender {
    fn send(&self, trigger: Trigger) {
        let request = self
            .client
            .post(self.hooks[trigger.rule].clone())
            .bearer_auth(&self.token)
            .header("content-type", "application/json")
            .body(trigger.event);
        let request = if self.sends_event_ids { request.header("idempotency-key", trigger.event_id) } else { request };
        let (connections, ledger) = (self.connections.clone(), self.ledger.clone());
        tokio::spawn(async move {
            let answer = tokio::time::timeout(ACKNOWLEDGE_WITHIN, async {
                let _connection = connections.acquire().await?;
                api::answer(request).await
            });
            if let Err(error) = answer.await.unwrap_or_else(|_| Err(anyhow!("no answer in {ACKNOWLEDGE_WITHIN:?}"))) {
                ledger.lock().refuse(trigger.number, format!("{error:#}"));
            }
        });
    }
}
