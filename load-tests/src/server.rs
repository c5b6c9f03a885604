//! The options that name the server under test.

use anyhow::{Result, ensure};
use std::net::IpAddr;
use url::Url;

#[derive(clap::Args)]
pub struct Server {
    /// The gateway
    #[arg(long = "server", env = "STEPMILL_SERVER", default_value = "http://127.0.0.1:8080")]
    pub url: Url,
    /// The operator's API key
    #[arg(long, env = "STEPMILL_KEY", hide_env_values = true)]
    pub key: String,
}

impl Server {
    pub fn host(&self) -> Result<&str> {
        ensure!(matches!(self.url.scheme(), "http" | "https"), "--server must start with http:// or https://");
        Ok(self.url.host_str().unwrap_or_default())
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
