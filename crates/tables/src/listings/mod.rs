//! Finds executions by rule, object and state, newest first. The rows are hints, checked against the executions.
//!
//! A listing is one subject in one state. It has a partition for each minute of start times, and a directory of those.
//! Ended executions are listed in pages, a row for all that a checkpoint has in an eighth of a second, which expire.
//! One that runs for long has a row to itself, which is deleted when it ends.

mod read;
mod write;

pub use read::{Filter, Page, list, live_of_object};

use crate::codec;
use crate::history::MalformedCursor;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use stepmill_core::{ExecutionId, State};
use stepmill_ports::{Key, Table};

/// Leaves room to spread one rule over several shards.
const LANE: u8 = 0;

/// An execution's place in every listing. The last one of a page is the cursor for the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor {
    started_us: i64,
    id: ExecutionId,
}

impl Cursor {
    fn bucket(&self) -> i64 {
        self.started_us >> 26
    }

    fn slot(&self) -> i64 {
        self.started_us >> 17
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.started_us, self.id)
    }
}

impl FromStr for Cursor {
    type Err = MalformedCursor;

    fn from_str(text: &str) -> Result<Self, MalformedCursor> {
        let parse = |(time, id): (&str, &str)| Some(Self { started_us: time.parse().ok()?, id: id.parse().ok()? });
        text.split_once('-').and_then(parse).ok_or(MalformedCursor)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject<'a> {
    All,
    Rule(&'a str),
    Object(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listing<'a> {
    tenant: &'a str,
    subject: Subject<'a>,
    state: State,
}

impl Listing<'_> {
    /// A tenant's name holds no slash, so no object can spell another listing's partition.
    fn partition(&self, prefix: &[u8]) -> Bytes {
        let (kind, name) = match self.subject {
            Subject::All => (b'a', ""),
            Subject::Rule(rule) => (b'r', rule),
            Subject::Object(object) => (b'o', object),
        };
        codec::join(&[prefix, &[LANE, self.state as u8, kind], self.tenant.as_bytes(), b"/", name.as_bytes()])
    }

    fn directory_key(&self, bucket: i64) -> Key {
        Key { table: Table::Listings, partition: self.partition(b"d"), row: codec::join(&[&bucket.to_be_bytes()]) }
    }

    fn bucket_partition(&self, bucket: i64) -> Bytes {
        self.partition(&[b"b", &bucket.to_be_bytes()[..]].concat())
    }

    fn row_key(&self, first: Cursor, suffix: &[u8]) -> Key {
        let row = codec::join(&[&first.slot().to_be_bytes(), first.id.as_bytes(), suffix]);
        Key { table: Table::Listings, partition: self.bucket_partition(first.bucket()), row }
    }
}
