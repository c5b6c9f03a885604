//! Sets the server up for a run.

use crate::options::Options;
use crate::workload::{self, TOKEN_SECRET};
use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use std::time::Duration;

/// The one that the operator's key acts on.
pub const TENANT: &str = "default";

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Api<'a> {
    pub client: Client,
    options: &'a Options,
}

impl<'a> Api<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        // With neither proxies nor redirects, load goes only to the host that was checked.
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { client, options })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.options.server.as_str().trim_end_matches('/'))
    }

    pub async fn put_token(&self, token: &str) -> Result<()> {
        let request = self.request(Method::PUT, &format!("/v1/secrets/{TOKEN_SECRET}"));
        answer(request.json(&json!({ "value": token }))).await.context("cannot save the webhook token").map(drop)
    }

    pub async fn put_rule(&self, name: &str, source: String) -> Result<()> {
        let request =
            self.request(Method::PUT, &format!("/v1/rules/{name}")).header("content-type", "application/yaml");
        answer(request.body(source)).await.with_context(|| format!("cannot save the rule {name}")).map(drop)
    }

    /// Shows a fault in the set-up, such as a missing --allow-egress, before it passes for a lost run.
    pub async fn try_rule(&self, name: &str) -> Result<()> {
        let request = self.request(Method::POST, &format!("/v1/rules/{name}/runs?wait=30s"));
        let request = request.header("content-type", "application/json").body(workload::event("trial", 0));
        let text = answer(request).await.context("cannot start a trial execution")?;
        let execution: Value = serde_json::from_str(&text)?;
        ensure!(execution["state"] == "COMPLETED", "a trial execution did not complete: {text}");
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, self.url(path)).bearer_auth(&self.options.key).timeout(TIMEOUT)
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
