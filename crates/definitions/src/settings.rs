//! What the first process to start fixes for a whole namespace.

use crate::{DefinitionError, Definitions, rows};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use stepmill_ports::{Key, Store, Table};

/// The namespace's number of shards, which is `proposed` if the namespace is new.
pub async fn settle_shards(store: &dyn Store, proposed: u32) -> Result<u32, DefinitionError> {
    settle(store, "shard-count", proposed).await
}

impl Definitions {
    /// Fails unless the master key is the one that the namespace was created with.
    pub async fn check_master_key(&self) -> Result<(), DefinitionError> {
        let id = self.master_key.id();
        if settle(&*self.store, "master-key-id", id).await? != id {
            let message = "the master key is not the one that this data was created with: check STEPMILL_MASTER_KEY";
            return Err(DefinitionError::Unreadable(message.to_owned()));
        }
        Ok(())
    }
}

async fn settle<T: Serialize + DeserializeOwned>(
    store: &dyn Store,
    name: &'static str,
    proposed: T,
) -> Result<T, DefinitionError> {
    let key = Key { table: Table::Settings, partition: Bytes::from_static(b"namespace"), row: name.into() };
    rows::decode(&store.create(key, rows::encode(&proposed)).await?)
}
