//! A rule that reads one of the users' Kafka topics starts where the topic ended when the rule was saved.
//!
//! Those offsets are stored with the version. A record's time could not stand in for them, since its producer sets it.

use crate::versions::{VersionRow, version_key};
use crate::{Definitions, PutError, rows};
use async_trait::async_trait;
use std::collections::BTreeMap;
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_ports::{LogError, Offset};
use stepmill_rule::{Format, Name, Problem, Problems, Rule, TriggerSource};

/// For each topic, the first offset that a rule gets of each partition. Empty if the rule is disabled.
pub type TopicStarts = BTreeMap<Name, Vec<Offset>>;

/// The users' topics of a cluster.
#[async_trait]
pub trait Topics: Send + Sync {
    /// Says why a rule of this tenant cannot read the topic, if it cannot.
    fn admit(&self, tenant: &str, topic: &str, format: Format) -> Result<(), String>;

    /// Where each partition ends. A topic that does not exist has none.
    async fn ends(&self, topic: &str) -> Result<Vec<Offset>, LogError>;
}

fn topics_of(rule: &Rule) -> impl Iterator<Item = (&Name, Format)> {
    rule.triggers.iter().filter_map(|trigger| match &trigger.source {
        TriggerSource::Kafka { topic, format } => Some((topic, *format)),
        _ => None,
    })
}

impl Definitions {
    /// Until this is called, a rule with a `kafka` trigger is refused. Only the first call counts.
    pub fn offer_topics(&self, topics: Arc<dyn Topics>) {
        self.topics.get_or_init(|| topics);
    }

    /// A topic that the version `replaced` was reading keeps its start, so that an edit loses no record.
    pub(crate) async fn topic_starts(
        &self,
        key: &RuleKey,
        rule: &Rule,
        source: &str,
        replaced: Option<u32>,
    ) -> Result<TopicStarts, PutError> {
        let mut starts = TopicStarts::new();
        for (topic, format) in topics_of(rule) {
            let embedded = || "an embedded server has no Kafka: start a cluster, with --kafka and --scylla".to_owned();
            let topics = self.topics.get().ok_or_else(embedded);
            let topics = topics.and_then(|topics| topics.admit(key.tenant(), topic, format).map(|()| topics));
            let topics = topics.map_err(|cause| refusal(source, topic, &cause))?;
            if !rule.enabled {
                continue;
            }
            let earlier = match replaced {
                Some(version) => rows::read::<VersionRow>(&*self.store, version_key(key, version)).await?,
                None => None,
            };
            let start = match earlier.and_then(|mut earlier| earlier.topic_starts.remove(topic)) {
                Some(start) => start,
                None => topics.ends(topic).await?,
            };
            starts.insert(topic.clone(), start);
        }
        Ok(starts)
    }
}

/// A compiled rule keeps no positions, so this points at the first line that has the key and the topic's name.
fn refusal(source: &str, topic: &str, cause: &str) -> Problems {
    let place = (1..).zip(source.lines()).find_map(|(line, text)| {
        let after_key = text.find("topic")? + "topic".len();
        Some((line, text[..after_key + text[after_key..].find(topic)?].chars().count() + 1))
    });
    let (line, column) = place.unwrap_or((1, 1));
    Problems(vec![Problem {
        line,
        column,
        end_column: column + topic.len(),
        message: format!("this rule cannot read the topic `{topic}`: {cause}"),
        help: None,
        excerpt: topic.to_owned(),
        excerpt_column: column,
    }])
}
