//! Turns what has happened into triggers on the log, and keeps account of what started nothing.
//!
//! The gateway, the readers of users' topics and the engine all go through one [`Router`]. It uses no threads, no
//! randomness and only Tokio's time, so that it also runs in the simulator.

mod dead_letters;
mod events;
mod matching;
mod misses;
mod outbox;
mod replay;
mod schedules;
mod sources;
#[cfg(test)]
mod tests;

pub use dead_letters::{Letter, LetterCursor, LetterId, LetterSummary};
pub use misses::{MISSES_PER_REASON, Miss, MissReason};
pub use replay::Replayed;
pub use schedules::SaveError;
pub use sources::Delivered;

use misses::Misses;
use outbox::Outbox;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::Origin;
use stepmill_definitions::{DefinitionError, Definitions, RuleVersion};
use stepmill_ports::{Clock, Log, LogError, Store, StoreError};
use stepmill_rule::{TriggerSource, Value};
use stepmill_tables::TableError;

/// Requests that name no tenant act on this one. It also gets the dead letters whose tenant is not known.
pub const DEFAULT_TENANT: &str = "default";

const READS_AT_ONCE: usize = 64;

/// Something that rules may be waiting for.
#[derive(Debug, Clone)]
pub struct Occurrence {
    /// Its `id` is not empty, and is the same in a repeat.
    pub origin: Origin,
    /// `event` as JSON text.
    pub payload: String,
    pub event: Value,
    /// How many rules have led to it.
    pub depth: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    /// Worth a retry. Some triggers may have landed, and their repeats are dropped by id.
    #[error("{0}")]
    Unavailable(Outage),
    /// Stored data that this process cannot read.
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Outage {
    #[error(transparent)]
    Log(LogError),
    #[error(transparent)]
    Store(StoreError),
    #[error("the log or the store did not answer in {0:?}")]
    Late(Duration),
}

/// Each `route_` method matches in order, appends in that order, and returns when every trigger and dead letter is
/// durable.
#[derive(Clone)]
pub struct Router {
    log: Arc<dyn Log>,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    definitions: Arc<Definitions>,
    retention: Duration,
    misses: Arc<Misses>,
    deadline: Option<Duration>,
}

impl Router {
    pub fn new(
        log: Arc<dyn Log>,
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        definitions: Arc<Definitions>,
        retention: Duration,
    ) -> Arc<Self> {
        let misses = Misses::new(store.clone(), clock.clone(), retention);
        Arc::new(Self { log, store, clock, definitions, retention, misses, deadline: None })
    }

    /// A router that gives up when one lookup or one flush takes longer. A large fan-out has many of them.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self.clone() }
    }

    async fn within_deadline<T, E: Into<RouteError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, RouteError> {
        let Some(deadline) = self.deadline else { return work.await.map_err(Into::into) };
        let late = |_| RouteError::Unavailable(Outage::Late(deadline));
        tokio::time::timeout(deadline, work).await.map_err(late)?.map_err(Into::into)
    }

    /// Offers the occurrences to those of the rule's triggers that `accepts` picks. Gives the triggers appended.
    pub async fn route_to_rule(
        &self,
        rule: &RuleVersion,
        accepts: &(dyn Fn(&TriggerSource) -> bool + Sync),
        occurrences: Vec<Occurrence>,
    ) -> Result<usize, RouteError> {
        let mut outbox = Outbox::new(self);
        for occurrence in &occurrences {
            outbox.offer(rule, accepts, occurrence).await?;
        }
        outbox.finish().await
    }
}

impl From<LogError> for RouteError {
    fn from(error: LogError) -> Self {
        Self::Unavailable(Outage::Log(error))
    }
}

impl From<StoreError> for RouteError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(Outage::Store(error))
    }
}

impl From<DefinitionError> for RouteError {
    fn from(error: DefinitionError) -> Self {
        match error {
            DefinitionError::Store(error) => error.into(),
            DefinitionError::Unreadable(message) => Self::Unreadable(message),
        }
    }
}

impl From<TableError> for RouteError {
    fn from(error: TableError) -> Self {
        match error {
            TableError::Store(error) => error.into(),
            TableError::Unreadable(message) => Self::Unreadable(message),
        }
    }
}

fn shorten(text: &mut String, most_bytes: usize) {
    if let Some(end) = (0..=most_bytes).rev().find(|end| text.is_char_boundary(*end)) {
        text.truncate(end);
    }
}
