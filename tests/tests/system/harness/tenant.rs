//! The API, as the operator uses it on behalf of one tenant.

use super::deployment::ADMIN_KEY;
use super::server::Endpoint;
use super::{Exchange, Reply, eventually, stepmill};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use std::process::Command;
use std::sync::Arc;

pub struct Tenant {
    pub name: String,
    pub(super) endpoint: Arc<Endpoint>,
}

impl Tenant {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.endpoint.request(method, path).bearer_auth(ADMIN_KEY).header("stepmill-tenant", &self.name)
    }

    /// A delivery to a rule's webhook, which bears no key.
    pub fn hook(&self, rule: &str) -> RequestBuilder {
        self.endpoint.request(Method::POST, &format!("/hooks/{}/{rule}", self.name))
    }

    /// Likewise to a source.
    pub fn source(&self, name: &str) -> RequestBuilder {
        self.endpoint.request(Method::POST, &format!("/sources/{}/{name}", self.name))
    }

    /// A client command, such as `stepmill run`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = stepmill();
        command.args(arguments).args(["--server", &self.endpoint.url.lock(), "--tenant", &self.name]);
        command.env("STEPMILL_KEY", ADMIN_KEY);
        command
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path).reply()
    }

    #[track_caller]
    pub fn try_put_rule(&self, rule: &str, source: &str) -> Reply {
        let request = self.request(Method::PUT, &format!("/v1/rules/{rule}"));
        request.header("content-type", "application/yaml").body(source.to_owned()).reply()
    }

    /// Gives the version.
    #[track_caller]
    pub fn put_rule(&self, rule: &str, source: &str) -> u64 {
        let saved = self.try_put_rule(rule, source).succeeded().json();
        assert_eq!(saved["id"], rule);
        saved["version"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn put_secret(&self, name: &str, value: &str) {
        self.request(Method::PUT, &format!("/v1/secrets/{name}")).json(&json!({ "value": value })).reply().succeeded();
    }

    pub fn run_request(&self, rule: &str, event: Value) -> RequestBuilder {
        self.request(Method::POST, &format!("/v1/rules/{rule}/runs")).json(&event)
    }

    /// Gives the execution's id.
    #[track_caller]
    pub fn start(&self, rule: &str, event: Value) -> String {
        self.run_request(rule, event).reply().started()
    }

    /// Gives the ended execution.
    #[track_caller]
    pub fn run(&self, rule: &str, event: Value) -> Value {
        self.run_request(rule, event).query(&[("wait", "50s")]).reply().expect(200).json()
    }

    /// A CloudEvent in binary mode.
    pub fn event(&self, event_type: &str, id: &str, data: Value) -> RequestBuilder {
        let request = self.request(Method::POST, "/v1/events").header("ce-specversion", "1.0");
        request.header("ce-source", "/shop").header("ce-id", id).header("ce-type", event_type).json(&data)
    }

    /// Waits until at least `count` of the rule's executions have completed, and gives their outputs, oldest first.
    #[track_caller]
    pub fn outputs(&self, rule: &str, count: usize) -> Vec<Value> {
        let completed = || self.list(&format!("rule={rule}&state=COMPLETED"));
        let ids = eventually("enough have completed", || Some(completed()).filter(|ids| ids.len() >= count));
        ids.iter().rev().map(|id| self.output(id)).collect()
    }

    /// Waits until a list has at least `count` items, and gives them.
    #[track_caller]
    pub fn items(&self, path: &str, count: usize) -> Vec<Value> {
        eventually("the list is long enough", || Some(self.pages(path).concat()).filter(|items| items.len() >= count))
    }

    #[track_caller]
    pub fn kill(&self, id: &str) -> Reply {
        self.order(id, "kill").reply()
    }

    /// Such as `resume` or `signals/approved`.
    pub fn order(&self, id: &str, order: &str) -> RequestBuilder {
        self.request(Method::POST, &format!("/v1/executions/{id}/{order}"))
    }

    #[track_caller]
    pub fn execution(&self, id: &str) -> Value {
        self.get(&format!("/v1/executions/{id}")).expect(200).json()
    }

    /// Waits until the execution waits for something, and gives it.
    #[track_caller]
    pub fn waiting(&self, id: &str) -> Value {
        eventually("the execution waits", || Some(self.execution(id)).filter(|found| found["waiting"][0].is_object()))
    }

    /// Waits for the execution's end, which must be in `state`.
    #[track_caller]
    pub fn ends(&self, id: &str, state: &str) -> Value {
        let execution = self.get(&format!("/v1/executions/{id}?wait=50s")).expect(200).json();
        assert_eq!(execution["state"], state, "{:.2000}", execution.to_string());
        execution
    }

    #[track_caller]
    pub fn output(&self, id: &str) -> Value {
        self.ends(id, "COMPLETED")["output"].take()
    }

    #[track_caller]
    pub fn history(&self, id: &str) -> Vec<Value> {
        self.pages(&format!("/v1/executions/{id}/history")).concat()
    }

    /// The ids that a listing gives, such as the one for `rule=triage&state=FAILED`.
    #[track_caller]
    pub fn list(&self, query: &str) -> Vec<String> {
        let executions = self.pages(&format!("/v1/executions?{query}")).concat();
        executions.iter().map(|execution| execution["id"].as_str().unwrap().into()).collect()
    }

    /// Follows `next` to the end.
    #[track_caller]
    pub fn pages(&self, path: &str) -> Vec<Vec<Value>> {
        let mut pages = Vec::new();
        let mut request = self.request(Method::GET, path);
        loop {
            let page = request.reply().expect(200).json();
            pages.push(page["items"].as_array().unwrap().clone());
            let Some(cursor) = page["next"].as_str() else { return pages };
            request = self.request(Method::GET, path).query(&[("cursor", cursor)]);
        }
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.endpoint.explain_failure();
    }
}
