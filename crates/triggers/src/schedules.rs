//! Schedules. A rule's shard keeps its clock: here it is told of a save, and its ticks become triggers.

use crate::outbox::Outbox;
use crate::{Occurrence, READS_AT_ONCE, RouteError, Router};
use futures_util::future::try_join_all;
use stepmill_core::RuleKey;
use stepmill_core::candidate::{SCHEDULE, tick_origin};
use stepmill_definitions::{PutError, Saved};
use stepmill_rule::{Name, Problems, TriggerSource, Value};
use stepmill_wire::Trigger;
use tokio::task::JoinError;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error(transparent)]
    Invalid(Problems),
    /// The rule may have been saved, with its clock not started. Saving it again mends that.
    #[error(transparent)]
    Route(#[from] RouteError),
}

impl Router {
    /// Saves the rule, and starts its clock if it has a schedule. The save goes on if the caller stops waiting, which
    /// could otherwise leave a live rule with no clock.
    pub async fn save_rule(&self, key: &RuleKey, source: &str) -> Result<Saved, SaveError> {
        let (router, key, source) = (self.clone(), key.clone(), source.to_owned());
        let saving = tokio::spawn(async move { router.save_and_start_clock(&key, &source).await });
        match saving.await.map_err(JoinError::try_into_panic) {
            Ok(saved) => saved,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is stopping, and will drop the caller too.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    async fn save_and_start_clock(&self, key: &RuleKey, source: &str) -> Result<Saved, SaveError> {
        let before_us = self.clock.now_us();
        let saved = self.definitions.put_rule(key, source).await.map_err(|error| match error {
            PutError::Invalid(problems) => SaveError::Invalid(problems),
            PutError::Definition(error) => SaveError::Route(error.into()),
            PutError::Log(error) => SaveError::Route(error.into()),
        })?;
        let version = self.definitions.rule_version(key, saved.version).await.map_err(RouteError::from)?;
        if version.is_some_and(|version| version.rule.has_schedule()) {
            let request = Trigger {
                tenant: key.tenant().to_owned(),
                rule: key.rule().to_owned(),
                id: "clock".to_owned(),
                payload: "null".to_owned(),
                kind: SCHEDULE.to_owned(),
                time_us: self.clock.now_us(),
                ticks_from_us: Some(before_us),
                ..Trigger::default()
            };
            let mut outbox = Outbox::new(self);
            outbox.push(key, &request);
            outbox.finish().await?;
        }
        Ok(saved)
    }

    /// Each tick comes after its rule and the rule's version.
    pub async fn route_ticks(&self, ticks: Vec<(RuleKey, u32, i64)>) -> Result<(), RouteError> {
        let mut outbox = Outbox::new(self);
        for ticks in ticks.chunks(READS_AT_ONCE) {
            let reads = ticks.iter().map(|(key, version, _)| self.definitions.rule_version(key, *version));
            for (rule, &(_, _, tick_us)) in try_join_all(reads).await?.into_iter().zip(ticks) {
                let Some(rule) = rule else { continue };
                outbox.offer(&rule, &|source| fires_at(source, tick_us), &occurrence(tick_us)).await?;
            }
        }
        outbox.finish().await.map(drop)
    }
}

pub fn fires_at(source: &TriggerSource, tick_us: i64) -> bool {
    matches!(source, TriggerSource::Schedule(schedule) if schedule.fires_at(tick_us))
}

fn occurrence(tick_us: i64) -> Occurrence {
    Occurrence { origin: tick_origin(tick_us), payload: "{}".to_owned(), event: Value::map::<Name>([]), depth: 0 }
}
