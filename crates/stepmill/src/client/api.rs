//! Requests to a gateway, with its refusals turned into one-line errors.

use crate::keys::{DEFAULT_DATA_DIR, KeyFile};
use crate::serve::parse_http_url;
use anyhow::{Context, anyhow, bail};
use clap::Args;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Duration;
use url::{Host, Url};

/// How long one request asks the server to wait for an execution's end: less than proxies let a request idle.
pub const WAIT: &str = "25s";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// The most that the server gives in a page.
pub const PAGE_ITEMS: usize = 1000;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server's address
    #[arg(long, global = true, value_name = "URL", default_value = "http://127.0.0.1:8080", value_parser = parse_http_url)]
    server: Url,
    /// The API key [default: STEPMILL_ADMIN_KEY, or the key in the data folder]
    #[arg(long, global = true)]
    key: Option<String>,
    #[arg(long, global = true, hide = true)]
    admin_key: Option<String>,
    /// An embedded server's data folder, to take the key from
    #[arg(long, global = true, value_name = "DIR", default_value = DEFAULT_DATA_DIR)]
    data_dir: PathBuf,
    /// The tenant to act on [default: default]
    #[arg(long, global = true)]
    tenant: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Api {
    http: reqwest::Client,
    server: Url,
    key: String,
    tenant: Option<String>,
}

impl Api {
    pub fn new(connection: Connection) -> anyhow::Result<Self> {
        let Connection { server, key, admin_key, data_dir, tenant, .. } = connection;
        let key = match key.or(admin_key) {
            Some(key) => key.trim().to_owned(),
            None => KeyFile::Admin.read(&data_dir)?.with_context(|| {
                let folder = data_dir.display();
                format!("no API key: pass --key, or --data-dir with an embedded server's folder ({folder} has no key)")
            })?,
        };
        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        let provider = rustls::crypto::ring::default_provider();
        provider.install_default().expect("a process makes one client");
        let mut http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(ANSWER_TIMEOUT);
        if server.scheme() == "http" {
            // Loading the system's certificates takes time, and fails in a container that has none.
            http = http.tls_certs_only([]);
        }
        if is_loopback(&server) {
            http = http.no_proxy();
        }
        Ok(Self { http: http.build()?, server, key, tenant })
    }

    /// `path` follows `/v1`. Each of its parts stays one segment, whatever it holds.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push("v1").extend(path);
        let request = self.http.request(method, url).bearer_auth(&self.key);
        match &self.tenant {
            Some(tenant) => request.header("Stepmill-Tenant", tenant),
            None => request,
        }
    }

    pub async fn get(&self, path: &[&str]) -> anyhow::Result<Value> {
        self.send(self.request(Method::GET, path)).await
    }

    /// Follows a list's pages until it has `limit` items. The result has the shape of one page.
    pub async fn list(&self, path: &[&str], filters: &[(&str, Option<&str>)], limit: usize) -> anyhow::Result<Value> {
        let mut items = Vec::new();
        let mut next: Option<String> = None;
        loop {
            let request = self.request(Method::GET, path).query(filters).query(&[("cursor", &next)]);
            let mut page = self.send(request.query(&[("limit", PAGE_ITEMS.min(limit - items.len()))])).await?;
            items.append(page["items"].as_array_mut().context("the server's answer is not a list")?);
            next = page["next"].as_str().map(str::to_owned);
            if next.is_none() || items.len() >= limit {
                return Ok(json!({ "items": items, "next": next }));
            }
        }
    }

    /// Gives null for an answer without a body.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        let server = &self.server;
        let failed = |error: reqwest::Error| {
            let what = match &error {
                error if error.is_builder() => "cannot make a request for",
                error if error.is_connect() => "cannot reach the server at",
                _ => "no answer from the server at",
            };
            anyhow!("{what} {server}: {}", anyhow::Error::new(error).root_cause())
        };
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        let body = response.bytes().await.map_err(failed)?;
        match (status, serde_json::from_slice::<Value>(&body)) {
            (StatusCode::NO_CONTENT, _) => Ok(Value::Null),
            (StatusCode::UNAUTHORIZED, _) => bail!("the server at {server} refused the API key: check --key"),
            (_, Ok(answer)) if status.is_success() && answer.is_object() => Ok(answer),
            (_, Ok(problem)) if problem["detail"].is_string() => bail!("{}", super::output::text(&problem["detail"])),
            _ => bail!("{server} answered {status}, and not as a Stepmill server does: check --server"),
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
