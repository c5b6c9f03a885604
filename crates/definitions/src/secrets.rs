//! Secrets, which are stored encrypted.

use crate::master_key::Sealed;
use crate::rows::{self, Kind};
use crate::{DefinitionError, Definitions, Page};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Stays after a deletion, so that the next value is stamped later whatever its gateway's clock says.
#[derive(Serialize, Deserialize)]
struct SecretRow {
    stamp: i64,
    sealed: Option<Sealed>,
}

fn place(tenant: &str, name: &str) -> String {
    format!("{tenant}/{name}")
}

impl Definitions {
    pub async fn secret(&self, tenant: &str, name: &str) -> Result<Option<Arc<str>>, DefinitionError> {
        let read = || {
            let (store, master_key) = (self.store.clone(), self.master_key.clone());
            let (key, place) = (Kind::Secrets.key(tenant, name), place(tenant, name));
            async move {
                let sealed = rows::read::<SecretRow>(&*store, key).await?.and_then(|row| row.sealed);
                let value = sealed.map(|sealed| master_key.open(&place, &sealed).map(Arc::from)).transpose();
                value.map_err(|fault| DefinitionError::Unreadable(format!("cannot read the secret {place}: {fault}")))
            }
        };
        self.secrets.get(&(tenant.into(), name.into()), read).await
    }

    pub async fn put_secret(&self, tenant: &str, name: &str, value: &str) -> Result<(), DefinitionError> {
        self.replace_secret(tenant, name, Some(self.master_key.seal(&place(tenant, name), value))).await.map(drop)
    }

    /// Whether there was such a secret.
    pub async fn delete_secret(&self, tenant: &str, name: &str) -> Result<bool, DefinitionError> {
        self.replace_secret(tenant, name, None).await
    }

    /// The names, in order.
    pub async fn list_secrets(
        &self,
        tenant: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<String, String>, DefinitionError> {
        let name = |name: &str, row: SecretRow| row.sealed.map(|_| name.to_owned());
        Kind::Secrets.list(&*self.store, tenant, after, limit, name).await
    }

    /// Whether it had a value before.
    async fn replace_secret(&self, tenant: &str, name: &str, sealed: Option<Sealed>) -> Result<bool, DefinitionError> {
        let key = Kind::Secrets.key(tenant, name);
        let previous = rows::read::<SecretRow>(&*self.store, key.clone()).await?;
        let existed = previous.as_ref().is_some_and(|row| row.sealed.is_some());
        if existed || sealed.is_some() {
            let stamp = self.clock.now_us().max(previous.map_or(0, |row| row.stamp + 1));
            rows::write(&*self.store, key, stamp, &SecretRow { stamp, sealed }).await?;
        }
        self.publish(&self.secrets, &(tenant.into(), name.into())).await;
        Ok(existed)
    }
}
