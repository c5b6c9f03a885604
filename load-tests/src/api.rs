//! The server's API, as one tenant.

use crate::server::Server;
use anyhow::{Context, Result, anyhow, ensure};
use reqwest::{Client, Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::time::Duration;

/// Longer than a run is waited for.
const TIMEOUT: Duration = Duration::from_secs(70);

pub struct Api<'a> {
    pub client: Client,
    server: &'a Server,
    tenant: String,
}

impl<'a> Api<'a> {
    /// Also readies the process for many connections, so it is called once.
    pub fn set_up(server: &'a Server, tenant: &str) -> Result<Self> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        let provider = rustls::crypto::ring::default_provider();
        provider.install_default().map_err(|_| anyhow!("cannot set up TLS"))?;
        // With neither proxies nor redirects, load goes only to the host that was checked.
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { client, server, tenant: tenant.into() })
    }

    /// Another tenant, named after this one.
    pub fn suffixed(&self, suffix: &str) -> Self {
        Self { client: self.client.clone(), server: self.server, tenant: format!("{}-{suffix}", self.tenant) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.server.url.as_str().trim_end_matches('/'))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, self.url(path)).timeout(TIMEOUT);
        request.bearer_auth(&self.server.key).header("stepmill-tenant", &self.tenant)
    }

    pub async fn put_secret(&self, name: &str, value: &str) -> Result<()> {
        let request = self.request(Method::PUT, &format!("/v1/secrets/{name}")).json(&json!({ "value": value }));
        answer(request).await.with_context(|| format!("cannot save the secret {name}")).map(drop)
    }

    pub async fn put_rule(&self, name: &str, source: String) -> Result<()> {
        let request =
            self.request(Method::PUT, &format!("/v1/rules/{name}")).header("content-type", "application/yaml");
        answer(request.body(source)).await.with_context(|| format!("cannot save the rule {name}")).map(drop)
    }

    /// Gives the output of an execution, which has to complete within a minute.
    pub async fn run(&self, rule: &str, event: String) -> Result<Value> {
        let request = self.request(Method::POST, &format!("/v1/rules/{rule}/runs?wait=60s")).body(event);
        let mut execution: Value = json_answer(request).await.with_context(|| format!("cannot run {rule}"))?;
        ensure!(execution["state"] == "COMPLETED", "a run of {rule} did not complete: {execution}");
        Ok(execution["output"].take())
    }
}

/// The body of a 2xx.
pub async fn answer(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    let status = response.status();
    let text = response.text().await?;
    ensure!(status.is_success(), "the server answered {status}: {text}");
    Ok(text)
}

pub async fn json_answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    Ok(serde_json::from_str(&answer(request).await?)?)
}
