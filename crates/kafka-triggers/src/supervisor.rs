//! Follows the rules: starts a reader when a topic gets its first listener, and stops it after the last has gone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepmill_definitions::DefinitionError;
use stepmill_rule::Name;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::standing::Standing;
use crate::{Parts, reader};

const LOOK_PAUSE: Duration = Duration::from_millis(400);
const LEAVING_TIMEOUT: Duration = Duration::from_secs(3);

pub struct KafkaTriggers {
    readers: Readiness,
    tasks: TaskTracker,
}

/// The readers that are running, by topic.
#[derive(Clone, Default)]
pub struct Readiness(Arc<Mutex<BTreeMap<Name, Running>>>);

struct Running {
    standing: Arc<Standing>,
    _stop: DropGuard,
}

impl KafkaTriggers {
    /// Runs until `stopping` is cancelled.
    pub fn start(parts: Parts, stopping: CancellationToken) -> Self {
        let (readers, tasks) = (Readiness::default(), TaskTracker::new());
        let following = follow_rules(Arc::new(parts), readers.clone(), tasks.clone(), stopping.clone());
        tasks.spawn(stopping.run_until_cancelled_owned(following));
        tasks.close();
        Self { readers, tasks }
    }

    pub fn readiness(&self) -> Readiness {
        self.readers.clone()
    }

    /// Waits for the readers to commit and leave, so that the other gateways get their partitions at once.
    pub async fn stopped(self) {
        if timeout(LEAVING_TIMEOUT, self.tasks.wait()).await.is_err() {
            tracing::warn!(
                "Kafka did not confirm that the topics' readers left: their partitions move in a few seconds"
            );
        }
    }
}

impl Readiness {
    /// Anyone may ask, so the answer names no topic. The log does.
    pub fn check(&self) -> Result<(), String> {
        match self.0.lock().values().filter(|reader| reader.standing.is_out()).count() {
            0 => Ok(()),
            count => {
                Err(format!("cannot join the consumer groups of {count} of the Kafka topics that rules listen to"))
            }
        }
    }
}

async fn follow_rules(parts: Arc<Parts>, readers: Readiness, tasks: TaskTracker, stopping: CancellationToken) {
    let (mut is_failing, mut unserved) = (false, BTreeSet::new());
    loop {
        match wanted_topics(&parts, &mut unserved).await {
            Ok(topics) => {
                is_failing = false;
                let mut readers = readers.0.lock();
                readers.retain(|topic, _| topics.contains(topic));
                for topic in topics {
                    readers.entry(topic).or_insert_with_key(|topic| {
                        let (standing, stop) = (Arc::new(Standing::new()), stopping.child_token());
                        tasks.spawn(reader::run(parts.clone(), topic.clone(), standing.clone(), stop.clone()));
                        Running { standing, _stop: stop.drop_guard() }
                    });
                }
            }
            Err(error) if !std::mem::replace(&mut is_failing, true) => {
                tracing::warn!("cannot tell which Kafka topics to read: {error}");
            }
            Err(_) => {}
        }
        sleep(LOOK_PAUSE).await;
    }
}

/// `unserved` has the topics that were left out the last time, so that each is logged once.
async fn wanted_topics(parts: &Parts, unserved: &mut BTreeSet<Name>) -> Result<BTreeSet<Name>, DefinitionError> {
    let listeners = parts.definitions.kafka_listeners().await?;
    let wanted = listeners
        .iter()
        .filter(|(topic, rules)| rules.iter().any(|rule| parts.access.permit(rule.key.tenant(), topic).is_ok()));
    let (mut topics, logged) = (BTreeSet::new(), std::mem::take(unserved));
    for (topic, rules) in wanted {
        let Err(cause) = parts.access.check_formats(topic, rules) else {
            topics.insert(topic.clone());
            continue;
        };
        if !logged.contains(topic) {
            tracing::error!(%topic, "this process does not read the topic: {cause}");
        }
        unserved.insert(topic.clone());
    }
    Ok(topics)
}
