//! Looks schemas up. An id never changes its schema, so a schema that was found is not asked for again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use reqwest::StatusCode;
use tokio::time::Instant;

use crate::api::{Api, ApiError, Reference, Stored};
use crate::framing::{self, SchemaId};
use crate::writer::WriterSchema;
use crate::{SetupError, Unreadable};

const CACHED_SCHEMAS: usize = 1000;
const MOST_REFERENCES: usize = 256;
/// Spares the registry a call for each record of a run that bears a bad id.
const BAD_ID_KEPT: Duration = Duration::from_secs(1);
/// Longer than a failed call and the pause after it. The outage no longer counts when nothing waits for its end.
const OUTAGE_KEPT: Duration = Duration::from_secs(8);
const REGISTRATION_PATIENCE: Duration = Duration::from_secs(10);

/// The schema, or why it is of no use.
type Lookup = Result<Arc<WriterSchema>, String>;

/// What a schema is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// A record of the namespace's `triggers`. While one waits, the process is not ready.
    Trigger,
    /// The value of any other record.
    Value,
    /// A key, which may only look as if it were framed.
    Key,
}

impl Need {
    /// A refusal is no fault of a value, and a refused password says nothing about a key either.
    fn waits_through(self, error: &ApiError) -> bool {
        match error {
            ApiError::NotFound => false,
            ApiError::Outage(_) => true,
            ApiError::Refused { status, .. } => self != Self::Key || *status == StatusCode::UNAUTHORIZED,
        }
    }
}

pub struct Registry {
    api: Api,
    /// By id, and by whether it was for a key: a refusal that a key settles for must not reach a value.
    lookups: Cache<(SchemaId, bool), (Lookup, Instant)>,
    outage: Mutex<Option<(String, Instant)>>,
}

fn backoff() -> ExponentialBuilder {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
    backoff.with_max_delay(Duration::from_secs(2)).without_max_times()
}

impl Registry {
    /// `url` may have a path, and `user:password@` for basic authentication.
    pub fn new(url: &str) -> Result<Arc<Self>, SetupError> {
        Ok(Arc::new(Self { api: Api::new(url)?, lookups: Cache::new(CACHED_SCHEMAS), outage: Mutex::default() }))
    }

    /// A record in Confluent's framing, as JSON text. Waits through an outage.
    pub async fn read_json(&self, record: &[u8]) -> Result<String, Unreadable> {
        self.read_json_for(Need::Value, record).await
    }

    /// The same for a record's key, but it does not wait for a schema that the registry refuses to give.
    pub async fn read_key_json(&self, key: &[u8]) -> Result<String, Unreadable> {
        self.read_json_for(Need::Key, key).await
    }

    async fn read_json_for(&self, need: Need, record: &[u8]) -> Result<String, Unreadable> {
        let (id, datum) = framing::split(record).ok_or(Unreadable::NotFramed)?;
        self.schema(id, need).await?.read_json(datum).map_err(|cause| Unreadable::Malformed { id, cause })
    }

    pub(crate) async fn register(&self, subject: String, schema: &str) -> Result<i32, SetupError> {
        let registering = (|| self.api.register(&subject, schema))
            .retry(backoff().with_total_delay(Some(REGISTRATION_PATIENCE)))
            .when(|error| matches!(error, ApiError::Outage(_)));
        let id = registering.await.map_err(|cause| SetupError::Register { subject, cause: cause.to_string() })?;
        let schema = WriterSchema::parse(schema, &[]).expect("the schemas are valid");
        self.lookups.insert((SchemaId::Number(id), false), (Ok(Arc::new(schema)), Instant::now()));
        Ok(id)
    }

    /// Says why triggers are waiting for the registry, if any are.
    pub(crate) fn check(&self) -> Result<(), String> {
        match &*self.outage.lock() {
            Some((cause, at)) if at.elapsed() < OUTAGE_KEPT => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    /// Callers do not share a call, because one that is no longer polled would hold up the others.
    pub(crate) async fn schema(&self, id: SchemaId, need: Need) -> Result<Arc<WriterSchema>, Unreadable> {
        let cached_as = (id, need == Need::Key);
        let lookup = match self.lookups.get(&cached_as) {
            Some((lookup, at)) if lookup.is_ok() || at.elapsed() < BAD_ID_KEPT => lookup,
            _ => {
                let lookup = Box::pin(self.look_up(id, need)).await;
                self.lookups.insert(cached_as, (lookup.clone(), Instant::now()));
                lookup
            }
        };
        lookup.map_err(|cause| Unreadable::Schema { id, cause })
    }

    async fn look_up(&self, id: SchemaId, need: Need) -> Lookup {
        let stored =
            self.persistently(need, || self.api.schema(id)).await.ok_or("the schema registry does not have")?;
        if let Some(other) = stored.schema_type.as_ref().filter(|&name| name != "AVRO") {
            return Err(format!("is {other}, not Avro"));
        }
        let mut references = Vec::new();
        self.gather_references(need, &stored, &mut HashSet::new(), &mut references).await?;
        WriterSchema::parse(&stored.schema, &references).map(Arc::new).map_err(|error| format!("is not valid: {error}"))
    }

    /// Adds each schema after those that it uses.
    async fn gather_references(
        &self,
        need: Need,
        user: &Stored,
        seen: &mut HashSet<Reference>,
        texts: &mut Vec<String>,
    ) -> Result<(), String> {
        for reference @ Reference { subject, version } in user.references.iter().flatten() {
            if !seen.insert(reference.clone()) {
                continue;
            }
            if seen.len() > MOST_REFERENCES {
                return Err(format!("has more than {MOST_REFERENCES} references"));
            }
            let missing =
                || format!("needs version {version} of {subject}, and the schema registry does not have that");
            let stored = self.persistently(need, || self.api.referenced(reference)).await.ok_or_else(missing)?;
            Box::pin(self.gather_references(need, &stored, seen, texts)).await?;
            // Two subjects may hold one schema.
            if !texts.contains(&stored.schema) {
                texts.push(stored.schema);
            }
        }
        Ok(())
    }

    /// `None` only after an answer that `need` does not wait through.
    async fn persistently<Call>(&self, need: Need, call: impl FnMut() -> Call) -> Option<Stored>
    where
        Call: Future<Output = Result<Stored, ApiError>>,
    {
        let mut is_logged = false;
        let note_outage = |error: &ApiError, _| {
            let cause = format!("records are waiting for the schema registry: {error}");
            if !std::mem::replace(&mut is_logged, true) {
                tracing::warn!("{cause}");
            }
            if need == Need::Trigger {
                *self.outage.lock() = Some((cause, Instant::now()));
            }
        };
        let answer = call.retry(backoff()).when(|error| need.waits_through(error)).notify(note_outage).await;
        if need == Need::Trigger {
            *self.outage.lock() = None;
        }
        answer.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;
    use std::future::ready;

    #[tokio::test]
    async fn a_refusal_ends_a_keys_wait_and_only_a_triggers_wait_is_unready() {
        let registry = Registry::new("http://127.0.0.1").unwrap();
        let refuse = || ready(Err(ApiError::Refused { status: StatusCode::FORBIDDEN, message: String::new() }));
        for (need, waits, is_ready) in
            [(Need::Key, false, true), (Need::Value, true, true), (Need::Trigger, true, false)]
        {
            assert_eq!(registry.persistently(need, refuse).now_or_never().is_none(), waits);
            assert_eq!(registry.check().is_ok(), is_ready);
        }
    }
}
