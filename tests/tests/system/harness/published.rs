//! A cluster that has a schema registry, and what it publishes.

use super::deployment::Shared;
use super::outsider::Reader;
use super::{Backend, Deployment, eventually, registry};
use serde_json::Value;
use std::sync::LazyLock;

/// Its tenant `default` is shared too, so each test names its own rules and topics.
pub fn shared_with_registry() -> &'static Shared {
    static SHARED: LazyLock<Shared> = LazyLock::new(|| {
        let deployment = Deployment::new(Backend::Cluster);
        Shared { server: deployment.serve(&["--schema-registry", &registry::url()]), deployment }
    });
    &SHARED
}

/// Reads `outcomes` or `dead-letters` from now on, with the schema that the registry has for it.
pub struct Published {
    reader: Reader,
    subject: String,
    records: Vec<Value>,
}

impl Published {
    pub fn on(deployment: &Deployment, topic: &str) -> Self {
        let subject = format!("{}.{topic}-value", deployment.namespace);
        Self { reader: Reader::new(deployment, topic), subject, records: Vec::new() }
    }

    /// Waits for `count` records that `wanted` accepts, and gives all that there are by then.
    #[track_caller]
    pub fn matching(&mut self, count: usize, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        eventually("the records are published", || {
            let values = self.reader.new_values();
            if !values.is_empty() {
                self.records.extend(registry::decode(&self.subject, &values));
            }
            let found = Vec::from_iter(self.records.iter().filter(|record| wanted(record)).cloned());
            (found.len() >= count).then_some(found)
        })
    }

    /// Of a rule's executions, in the order in which they started.
    #[track_caller]
    pub fn outputs(&mut self, rule: &str, count: usize) -> Vec<Value> {
        let mut outcomes = self.matching(count, |outcome| outcome["rule"] == rule);
        outcomes.sort_by_key(|outcome| outcome["started_us"].as_i64().unwrap());
        let output_of = |outcome: &Value| {
            assert_eq!(outcome["state"], "COMPLETED", "{outcome}");
            serde_json::from_str(outcome["output"].as_str().unwrap()).unwrap()
        };
        outcomes.iter().map(output_of).collect()
    }
}
