//! The parts of a record that another program wrote.
//!
//! Confluent's serializers name a schema in front of the bytes that it describes, or with the same bytes in a header.
//! Here the id always comes in front.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};

/// `None` for a tombstone.
pub fn value_of(record: &BorrowedMessage<'_>) -> Option<Bytes> {
    Some(with_schema_id(record, "__value_schema_id", record.payload()?))
}

pub fn key_of(record: &BorrowedMessage<'_>) -> Option<Bytes> {
    Some(with_schema_id(record, "__key_schema_id", record.key()?))
}

/// Leaves out a header whose name is not UTF-8, on which rdkafka panics. A null value reads as an empty one.
pub fn headers_of<'a>(record: &'a BorrowedMessage<'_>) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    let headers = record.headers().into_iter().flat_map(|headers| {
        (0..headers.count()).filter_map(|index| catch_unwind(AssertUnwindSafe(|| headers.get(index))).ok())
    });
    headers.map(|header| (header.key, header.value.unwrap_or_default()))
}

fn with_schema_id(record: &BorrowedMessage<'_>, header: &str, bytes: &[u8]) -> Bytes {
    let id = headers_of(record).filter(|(name, _)| *name == header).last().map_or(&[][..], |(_, id)| id);
    [id, bytes].concat().into()
}
