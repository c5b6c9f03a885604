//! What this process may read, and with what.

use std::sync::Arc;

use async_trait::async_trait;
use stepmill_definitions::{RuleVersion, Topics};
use stepmill_kafka::Cluster;
use stepmill_ports::{LogError, Offset, Topic};
use stepmill_registry::Registry;
use stepmill_rule::{Format, TriggerSource};
use stepmill_triggers::DEFAULT_TENANT;

pub struct Access {
    pub cluster: Arc<Cluster>,
    pub registry: Option<Arc<Registry>>,
}

impl Access {
    /// Checked when a rule is saved, and again whenever it is to get records.
    pub(crate) fn permit(&self, tenant: &str, topic: &str) -> Result<(), String> {
        if Topic::ALL.iter().any(|&own| self.cluster.topic(own) == topic) {
            Err("it is one of Stepmill's own, which hold every tenant's data".into())
        } else if tenant != DEFAULT_TENANT {
            Err(format!("only the tenant `{DEFAULT_TENANT}` may read Kafka topics"))
        } else {
            Ok(())
        }
    }

    /// A topic's offsets are shared by its rules, so a process that cannot serve one of them must leave it to others.
    pub(crate) fn check_formats(&self, topic: &str, rules: &[Arc<RuleVersion>]) -> Result<(), String> {
        let mut triggers = rules.iter().flat_map(|rule| &rule.rule.triggers);
        if triggers.any(|trigger| reads(&trigger.source, topic, Format::Avro)) {
            self.registry().map(drop)
        } else {
            Ok(())
        }
    }

    pub(crate) fn registry(&self) -> Result<&Registry, String> {
        let missing = || "`format: avro` needs a server that was started with --schema-registry".into();
        self.registry.as_deref().ok_or_else(missing)
    }
}

pub(crate) fn reads(source: &TriggerSource, topic: &str, format: Format) -> bool {
    matches!(source, TriggerSource::Kafka { topic: named, format: stated } if named == topic && *stated == format)
}

#[async_trait]
impl Topics for Access {
    fn admit(&self, tenant: &str, topic: &str, format: Format) -> Result<(), String> {
        self.permit(tenant, topic)?;
        if format == Format::Avro { self.registry().map(drop) } else { Ok(()) }
    }

    async fn ends(&self, topic: &str) -> Result<Vec<Offset>, LogError> {
        stepmill_kafka::topic_ends(self.cluster.clone(), topic.to_owned()).await
    }
}
