//! The promises, checked once every fault has stopped.

use crate::World;
use crate::world::TENANT;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use stepmill_core::{ExecutionId, State, StepStatus};
use stepmill_ports::{Clock, Table, Topic};
use stepmill_tables::listings::{self, Filter};
use stepmill_wire::Outcome;

impl World {
    /// Waits for every acknowledged trigger to end, and panics if a promise was broken on the way.
    pub async fn check_promises(&self) {
        let acknowledged = self.acknowledged.lock().clone();
        let mut endings = BTreeMap::new();
        for id in &acknowledged {
            endings.insert(id.to_string(), Outcome::from(self.ending(*id).await));
            self.check_steps_are_recorded_once(*id).await;
        }
        tokio::time::sleep(Duration::from_secs(60)).await;
        let outcomes = self.messages::<Outcome>(Topic::Outcomes);
        for outcome in &outcomes {
            assert_eq!(Some(outcome), endings.get(&outcome.execution), "an outcome differs from the execution's row");
        }
        let announced: BTreeSet<_> = outcomes.iter().map(|outcome| &outcome.execution).collect();
        assert_eq!(announced, endings.keys().collect(), "an outcome is missing");
        self.check_calls();
        let joins = self.database.rows(Table::Joins, self.network.now_us());
        assert!(joins.iter().all(|(_, expires)| *expires), "a join is still open");
        assert_eq!(self.list(None).await.into_iter().collect::<BTreeSet<_>>(), acknowledged, "the listing differs");
        assert_eq!(self.list(Some(State::Processing)).await, [], "an ended execution is listed as live");
    }

    async fn check_steps_are_recorded_once(&self, id: ExecutionId) {
        let mut seen = BTreeSet::new();
        for (name, entry) in self.history(id).await {
            let is_new =
                seen.insert((entry.step, entry.pass.clone(), entry.attempt, entry.status == StepStatus::Interrupted));
            assert!(
                is_new || entry.status == StepStatus::Interrupted,
                "{name} {:?} of {id} is recorded twice",
                entry.pass
            );
        }
    }

    /// A URL with `once` in it stands for a step that has `once: true`.
    fn check_calls(&self) {
        let mut requests = BTreeMap::new();
        for call in self.calls() {
            if let Some(earlier) = requests.insert(call.idempotency_key.clone(), call.input.clone()) {
                assert_eq!(earlier, call.input, "one idempotency key came with two requests");
                assert!(!call.url.contains("once"), "a `once` call was repeated: {call:?}");
            }
        }
    }

    /// Newest first, read in small pages.
    pub async fn list(&self, state: Option<State>) -> Vec<ExecutionId> {
        let filter = Filter { tenant: TENANT, rule: None, object: None, state };
        let (mut summaries, mut cursor) = (Vec::new(), None);
        loop {
            let (limit, now_us) = (3 + summaries.len(), self.network.now_us());
            let page = listings::list(&*self.store, self.setup.shards, filter, cursor, limit, now_us).await;
            let page = page.expect("the listing is readable");
            summaries.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                assert!(
                    summaries.is_sorted_by(|a, b| (a.started_us, a.id) > (b.started_us, b.id)),
                    "it is out of order"
                );
                return summaries.into_iter().map(|summary| summary.id).collect();
            }
        }
    }
}
