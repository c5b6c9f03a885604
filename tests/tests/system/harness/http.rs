//! Blocking HTTP, and assertions on what comes back.

use super::{PATIENCE, RUNTIME};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use std::sync::LazyLock;

pub(super) static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    // reqwest wants a provider even for plain HTTP. An error means that there is one already.
    #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().timeout(PATIENCE).build().unwrap()
});

/// A request, with no key, for a URL that a server gave out.
pub fn link(method: Method, url: &str) -> RequestBuilder {
    CLIENT.request(method, url)
}

pub trait Exchange: Sized {
    fn try_reply(self) -> reqwest::Result<Reply>;

    #[track_caller]
    fn reply(self) -> Reply {
        self.try_reply().expect("the server gave no reply")
    }
}

impl Exchange for RequestBuilder {
    fn try_reply(self) -> reqwest::Result<Reply> {
        RUNTIME.block_on(async {
            let response = self.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Reply { status, headers, text: response.text().await? })
        })
    }
}

pub struct Reply {
    pub status: u16,
    pub text: String,
    headers: HeaderMap,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{:.2000}", self.text);
        self
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!((200..300).contains(&self.status), "{}: {:.2000}", self.status, self.text);
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let Some(value) = self.headers.get(name) else { panic!("the reply has no {name}: {:?}", self.headers) };
        value.to_str().unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_str(&self.text) else { panic!("the reply is not JSON: {:.2000}", self.text) };
        json
    }

    /// The id of the execution that a trigger started.
    #[track_caller]
    pub fn started(self) -> String {
        self.expect(202).json()["execution"].as_str().expect("no execution was started").into()
    }

    /// Expects a problem document whose `detail` holds `cause`.
    #[track_caller]
    pub fn refused(self, status: u16, cause: &str) -> Value {
        let reply = self.expect(status);
        assert_eq!(reply.header("content-type"), "application/problem+json");
        let problem = reply.json();
        assert_eq!(problem["status"], status);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{cause:?} is not named in {problem}");
        problem
    }
}
