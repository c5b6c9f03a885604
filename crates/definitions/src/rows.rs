//! How definitions lie in the store: a format number, then MessagePack.

use crate::{DefinitionError, Page};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ops::Bound;
use stepmill_ports::{Change, Key, Scan, Store, StoreError, Table, Write};

/// In a rule's version this is also the format of the rule language that its source is written in.
const FORMAT: u8 = 1;

pub fn encode(row: &impl Serialize) -> Bytes {
    let mut bytes = vec![FORMAT];
    rmp_serde::encode::write_named(&mut bytes, row).expect("rows are plain data");
    bytes.into()
}

pub fn decode<Row: DeserializeOwned>(bytes: &[u8]) -> Result<Row, DefinitionError> {
    match bytes {
        [FORMAT, rest @ ..] => rmp_serde::from_slice(rest).map_err(|error| format!("is damaged: {error}")),
        [format, ..] => Err(format!("has format {format}, and this release reads format {FORMAT}: upgrade Stepmill")),
        [] => Err("is empty".to_owned()),
    }
    .map_err(|fault| DefinitionError::Unreadable(format!("a stored definition {fault}")))
}

pub async fn read<Row: DeserializeOwned>(store: &dyn Store, key: Key) -> Result<Option<Row>, DefinitionError> {
    store.get(&[key]).await?.pop().flatten().map(|bytes| decode(&bytes)).transpose()
}

pub async fn write(store: &dyn Store, key: Key, stamp: i64, row: &impl Serialize) -> Result<(), StoreError> {
    store.write(&[Write { key, stamp, change: Change::Put { value: encode(row), ttl: None } }]).await
}

/// One kind of definition. A tenant's definitions of one kind share a partition, in the order of their names.
#[derive(Clone, Copy)]
pub enum Kind {
    Rules,
    Secrets,
    Sources,
}

impl Kind {
    fn partition(self, tenant: &str) -> Bytes {
        let kind = match self {
            Self::Rules => "rules",
            Self::Secrets => "secrets",
            Self::Sources => "sources",
        };
        format!("{tenant}/{kind}").into()
    }

    pub fn key(self, tenant: &str, name: &str) -> Key {
        Key { table: Table::Definitions, partition: self.partition(tenant), row: name.to_owned().into() }
    }

    /// Up to `limit` of the items that `item` makes from names and rows. It gives none for a deleted definition.
    pub async fn list<Row: DeserializeOwned, Item>(
        self,
        store: &dyn Store,
        tenant: &str,
        after: Option<&str>,
        limit: usize,
        item: impl Fn(&str, Row) -> Option<Item>,
    ) -> Result<Page<Item, String>, DefinitionError> {
        let mut scan = Scan::of(Table::Definitions, self.partition(tenant), limit.max(100) + 1);
        scan.lower = after.map_or(Bound::Unbounded, |name| Bound::Excluded(name.to_owned().into()));
        let mut items = Vec::new();
        let mut last_listed = String::new();
        loop {
            let rows = store.scan(scan.clone()).await?;
            for row in &rows {
                let name = String::from_utf8_lossy(&row.key);
                let Some(item) = item(&name, decode(&row.value)?) else { continue };
                if items.len() == limit {
                    return Ok(Page { items, next: Some(last_listed) });
                }
                items.push(item);
                last_listed = name.into_owned();
            }
            match rows.last() {
                Some(last) if rows.len() == scan.limit => scan.lower = Bound::Excluded(last.key.clone()),
                _ => return Ok(Page { items, next: None }),
            }
        }
    }
}
