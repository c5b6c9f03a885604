//! Inputs that started nothing. Each goes to the topic `dead-letters`, and to a table that the API reads.
//!
//! A letter has a partition of its own, with its summary and its record. It is listed twice, for its tenant and for its
//! rule. A listing has a partition for each minute, and a directory of those. Every row expires.

mod read;
mod write;

use bytes::Bytes;
use data_encoding::BASE32_DNSSEC;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use stepmill_ports::{Key, Table};
use stepmill_tables::codec;
use stepmill_tables::history::MalformedCursor;
use stepmill_wire::Trigger;

const ID_BYTES: usize = 15;

/// A hash of the letter without its time, so that a repeat has the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LetterId([u8; ID_BYTES]);

pub struct Letter {
    pub summary: LetterSummary,
    pub record: Bytes,
    /// The record, if it is a trigger of the letter's rule.
    pub trigger: Option<Trigger>,
}

/// A letter without its record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LetterSummary {
    pub id: LetterId,
    pub time_us: i64,
    pub rule: Option<String>,
    pub reason: String,
    pub message: String,
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    /// These two are known if the record is a trigger of this rule.
    pub kind: Option<String>,
    pub event_id: Option<String>,
}

/// A letter's place in a listing. The last one of a page is the cursor for the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LetterCursor {
    time_us: i64,
    id: LetterId,
}

impl LetterId {
    pub fn parse(text: &str) -> Option<Self> {
        BASE32_DNSSEC.decode(text.as_bytes()).ok()?.try_into().ok().map(Self)
    }

    fn summary_key(self, tenant: &str) -> Key {
        self.key(tenant, b"summary")
    }

    fn record_key(self, tenant: &str) -> Key {
        self.key(tenant, b"record")
    }

    fn key(self, tenant: &str, row: &'static [u8]) -> Key {
        Key { table: Table::DeadLetters, partition: codec::join(&[b"l", &self.0, tenant.as_bytes()]), row: row.into() }
    }
}

impl fmt::Display for LetterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        BASE32_DNSSEC.encode_write(&self.0, formatter)
    }
}

impl LetterSummary {
    fn place(&self) -> LetterCursor {
        LetterCursor { time_us: self.time_us, id: self.id }
    }
}

impl LetterCursor {
    fn bucket(&self) -> Bytes {
        codec::join(&[&(self.time_us >> 26).to_be_bytes()])
    }

    fn row(&self) -> Bytes {
        codec::join(&[&self.time_us.to_be_bytes(), &self.id.0])
    }
}

impl fmt::Display for LetterCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.time_us, self.id)
    }
}

impl FromStr for LetterCursor {
    type Err = MalformedCursor;

    fn from_str(text: &str) -> Result<Self, MalformedCursor> {
        let parse = |(time, id): (&str, &str)| Some(Self { time_us: time.parse().ok()?, id: LetterId::parse(id)? });
        text.split_once('-').and_then(parse).ok_or(MalformedCursor)
    }
}

#[derive(Clone, Copy)]
struct Listing<'a> {
    tenant: &'a str,
    rule: Option<&'a str>,
}

impl Listing<'_> {
    fn directory(&self) -> Bytes {
        self.partition(b"d", &[])
    }

    fn bucket(&self, bucket: &[u8]) -> Bytes {
        self.partition(b"b", bucket)
    }

    fn partition(&self, prefix: &[u8], bucket: &[u8]) -> Bytes {
        codec::join(&[prefix, bucket, self.tenant.as_bytes(), b"/", self.rule.unwrap_or_default().as_bytes()])
    }
}
