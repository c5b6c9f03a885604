//! Sources: webhooks that feed all of a tenant's rules. Only the current version of one is ever used.

use crate::rows::{self, Kind};
use crate::{DefinitionError, Definitions, Page, PutError, Saved, TopicStarts, VersionSummary, versions};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_rule::{Source, compile_source};

#[derive(Debug)]
pub struct SourceVersion {
    pub version: u32,
    /// The document.
    pub text: String,
    pub source: Source,
    pub created_us: i64,
}

/// Stays after a deletion, without its text, so that the numbering goes on.
#[derive(Serialize, Deserialize)]
struct SourceRow {
    version: u32,
    text: Option<String>,
    created_us: i64,
}

impl Definitions {
    /// `None` if the source is unknown or deleted.
    pub async fn source(&self, tenant: &str, name: &str) -> Result<Option<Arc<SourceVersion>>, DefinitionError> {
        let read = || {
            let (store, key, name) = (self.store.clone(), Kind::Sources.key(tenant, name), name.to_owned());
            async move {
                let row = rows::read(&*store, key).await?;
                let Some(SourceRow { version, text: Some(text), created_us }) = row else { return Ok(None) };
                let source = versions::compile_with(compile_source, &name, &text).await.map_err(|problems| {
                    DefinitionError::Unreadable(format!("the source {name} does not compile: {problems}"))
                })?;
                Ok(Some(Arc::new(SourceVersion { version, text, source, created_us })))
            }
        };
        self.sources.get(&(tenant.into(), name.into()), read).await
    }

    /// An unchanged document keeps its version.
    pub async fn put_source(&self, tenant: &str, name: &str, text: &str) -> Result<Saved, PutError> {
        let text = stepmill_rule::normalise(text);
        versions::compile_with(compile_source, name, &text).await?;
        let saved = match self.source_row(tenant, name).await? {
            Some(row) if row.text.as_ref() == Some(&text) => Saved { version: row.version, changed: false },
            previous => {
                // Numbered as a rule's versions are, under a name that no rule can have.
                let key = RuleKey::new(tenant, &format!("source:{name}"));
                let newest = previous.map_or(0, |row| row.version);
                let VersionSummary { version, created_us } =
                    self.add_version(&key, newest, text.clone(), TopicStarts::new()).await?;
                self.write_source(tenant, name, SourceRow { version, text: Some(text), created_us }).await?;
                Saved { version, changed: true }
            }
        };
        self.publish(&self.sources, &(tenant.into(), name.into())).await;
        Ok(saved)
    }

    /// Whether there was such a source.
    pub async fn delete_source(&self, tenant: &str, name: &str) -> Result<bool, DefinitionError> {
        let row = self.source_row(tenant, name).await?.filter(|row| row.text.is_some());
        let existed = row.is_some();
        if let Some(row) = row {
            self.write_source(tenant, name, SourceRow { text: None, ..row }).await?;
        }
        self.publish(&self.sources, &(tenant.into(), name.into())).await;
        Ok(existed)
    }

    /// Each name with its current version, in the order of the names.
    pub async fn list_sources(
        &self,
        tenant: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<(String, VersionSummary), String>, DefinitionError> {
        let summary = |name: &str, SourceRow { version, text, created_us }| {
            text.map(|_| (name.to_owned(), VersionSummary { version, created_us }))
        };
        Kind::Sources.list(&*self.store, tenant, after, limit, summary).await
    }

    async fn source_row(&self, tenant: &str, name: &str) -> Result<Option<SourceRow>, DefinitionError> {
        rows::read(&*self.store, Kind::Sources.key(tenant, name)).await
    }

    async fn write_source(&self, tenant: &str, name: &str, row: SourceRow) -> Result<(), DefinitionError> {
        // Whichever write arrives last, a deletion beats its version and loses to the next.
        let stamp = 2 * i64::from(row.version) + i64::from(row.text.is_none());
        Ok(rows::write(&*self.store, Kind::Sources.key(tenant, name), stamp, &row).await?)
    }
}
