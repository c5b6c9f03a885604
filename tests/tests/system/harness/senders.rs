//! Webhooks as their senders' own libraries sign them: see `tests/sign.js`.

use super::{npm_package, project_file};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::UNIX_EPOCH;

/// Has the shape that every scheme takes.
pub const SECRET: &str = "whsec_c2hhcmVkIHdpdGggdGhlIHNlbmRlcg==";

#[derive(Clone)]
pub struct Signed {
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

/// Each delivery is a scheme, a body, and how many seconds ago it is signed with [`SECRET`].
pub fn sign<const N: usize>(deliveries: [(&str, &str, i64); N]) -> [Signed; N] {
    npm_package("standardwebhooks");
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let order = |(scheme, body, age)| json!({ "scheme": scheme, "secret": SECRET, "body": body, "time": now - age });
    let mut node = Command::new("node");
    node.arg(project_file("tests/sign.js")).arg(Value::from_iter(deliveries.map(order)).to_string());
    let output = node.output().expect("Node.js is needed: install version 20 or later");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut headers = serde_json::from_slice::<Vec<_>>(&output.stdout).unwrap().into_iter();
    deliveries.map(|(_, body, _)| Signed { headers: headers.next().unwrap(), body: body.to_owned() })
}

impl Signed {
    /// The body goes as JSON if it looks like it, and otherwise as a form.
    pub fn on(&self, request: RequestBuilder) -> RequestBuilder {
        let subtype = if self.body.starts_with('{') { "json" } else { "x-www-form-urlencoded" };
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        request.header("content-type", format!("application/{subtype}")).body(self.body.clone())
    }
}
