//! Fans events out, by type, to the rules that listen for them.

use crate::outbox::Outbox;
use crate::{Occurrence, READS_AT_ONCE, RouteError, Router};
use futures_util::future::try_join_all;
use std::collections::{BTreeMap, BTreeSet};
use stepmill_core::candidate::TYPE_HEADER;
use stepmill_core::{Field, RuleKey};
use stepmill_rule::{Name, TriggerSource};

impl Router {
    /// Each event comes with its type. The rule `except` hears none of them. Gives the triggers appended.
    pub async fn route_events(
        &self,
        tenant: &str,
        events: Vec<(Name, Occurrence)>,
        except: Option<&RuleKey>,
    ) -> Result<usize, RouteError> {
        let types = Vec::from_iter(BTreeSet::from_iter(events.iter().map(|(event_type, _)| event_type.clone())));
        let mut listeners = BTreeMap::new();
        for types in types.chunks(READS_AT_ONCE) {
            let reads = types.iter().map(|event_type| self.definitions.listeners(tenant, event_type));
            listeners.extend(types.iter().zip(self.within_deadline(try_join_all(reads)).await?));
        }
        let mut outbox = Outbox::new(self);
        for (event_type, mut occurrence) in events {
            let headers = &mut occurrence.origin.headers;
            headers.retain(|header| header.name != TYPE_HEADER);
            headers.push(Field { name: TYPE_HEADER.into(), value: event_type.clone() });
            let accepts = |source: &TriggerSource| is_for_type(source, &event_type);
            for rule in &listeners[&event_type] {
                if Some(&rule.key) != except {
                    outbox.offer(rule, &accepts, &occurrence).await?;
                }
            }
        }
        outbox.finish().await
    }
}

pub fn is_for_type(source: &TriggerSource, event_type: &str) -> bool {
    matches!(source, TriggerSource::Event(wanted) if wanted == event_type)
}
