//! A row's value is a format byte, then MessagePack. Its keys are big-endian, so that bytes sort as numbers do.

use crate::TableError;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;
use stepmill_core::ExecutionId;
use stepmill_ports::{Change, Key, Table, Write};

const FORMAT: u8 = 1;

pub fn encode(value: &impl Serialize) -> Bytes {
    encode_sized(value, 64)
}

pub fn encode_sized(value: &impl Serialize, expected_bytes: usize) -> Bytes {
    let mut bytes = Vec::with_capacity(expected_bytes);
    bytes.push(FORMAT);
    rmp_serde::encode::write(&mut bytes, value).expect("a vector takes any value");
    bytes.into()
}

pub fn decode<T: DeserializeOwned>(table: Table, bytes: &[u8]) -> Result<T, TableError> {
    match bytes.split_first() {
        Some((&FORMAT, body)) => rmp_serde::from_slice(body).map_err(|error| damaged(table, error)),
        Some((format, _)) => Err(TableError::Unreadable(format!(
            "a row of `{}` has format {format}, and this release reads only {FORMAT}: upgrade it",
            table.name()
        ))),
        None => Err(damaged(table, "it is empty")),
    }
}

pub fn damaged(table: Table, cause: impl std::fmt::Display) -> TableError {
    TableError::Unreadable(format!("a row of `{}` is damaged: {cause}", table.name()))
}

pub fn join(parts: &[&[u8]]) -> Bytes {
    parts.concat().into()
}

pub fn put(key: Key, stamp: i64, value: Bytes, ttl: Option<Duration>) -> Write {
    Write { key, stamp, change: Change::Put { value, ttl } }
}

pub fn delete(key: Key, stamp: i64) -> Write {
    Write { key, stamp, change: Change::Delete }
}

/// The number that a row key starts with.
pub fn leading_number(table: Table, key: &[u8]) -> Result<i64, TableError> {
    key.first_chunk().map(|bytes| i64::from_be_bytes(*bytes)).ok_or_else(|| damaged(table, "its key is too short"))
}

/// Minted ids of one shard share a partition for a quarter of a second, so that a checkpoint is a few batches. An id
/// that is a hash holds no time to bound a partition with, so it has its own.
pub fn execution_partition(id: ExecutionId, shards: u32) -> Bytes {
    match id.minted_at_us() {
        Some(minted_us) => join(&[&id.shard(shards).to_be_bytes(), &(minted_us >> 18).to_be_bytes()]),
        None => Bytes::copy_from_slice(id.as_bytes()),
    }
}
