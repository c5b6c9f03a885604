//! Reads an execution's history: its sealed pages, then the tail in its row, then the steps that still run.

use crate::chunks::{Chunk, Chunks};
use crate::{TableError, codec};
use bytes::Bytes;
use std::fmt;
use std::str::FromStr;
use stepmill_core::Execution;
use stepmill_core::history::{Entry, decode_page};
use stepmill_ports::{Store, Table};

/// An answer takes no further page once it has this much.
const ANSWER_BYTES: usize = 4 << 20;

/// Stays true while the history grows, since a tail becomes the page with its number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    page: u32,
    entry: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("not a cursor that this API gave")]
pub struct MalformedCursor;

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.page, self.entry)
    }
}

impl FromStr for Cursor {
    type Err = MalformedCursor;

    fn from_str(text: &str) -> Result<Self, MalformedCursor> {
        let parse = |(page, entry): (&str, &str)| Some(Self { page: page.parse().ok()?, entry: entry.parse().ok()? });
        text.split_once('-').and_then(parse).ok_or(MalformedCursor)
    }
}

pub struct Page {
    pub entries: Vec<Entry>,
    pub next: Option<Cursor>,
}

pub async fn read(store: &dyn Store, execution: &Execution, from: Cursor, limit: usize) -> Result<Page, TableError> {
    let history = &execution.history;
    let (mut entries, mut bytes, mut cursor) = (Vec::new(), 0, from);
    while cursor.page <= history.pages {
        if entries.len() >= limit || bytes > ANSWER_BYTES {
            return Ok(Page { entries, next: Some(cursor) });
        }
        let page: Bytes = if cursor.page < history.pages {
            let chunks = Chunks::of(execution.id, execution.started_us);
            codec::decode(Table::Chunks, &chunks.read(store, Chunk::HistoryPage(cursor.page)).await?)?
        } else {
            history.tail.clone().into()
        };
        bytes += page.len();
        let page = decode_page(&page).map_err(|error| codec::damaged(Table::Chunks, error))?;
        let (length, end) = (page.len(), cursor.entry.saturating_add(limit - entries.len()));
        entries.extend(page.into_iter().take(end).skip(cursor.entry));
        cursor =
            if end < length { Cursor { entry: end, ..cursor } } else { Cursor { page: cursor.page + 1, entry: 0 } };
    }
    entries.extend(execution.running_steps().take(limit));
    Ok(Page { entries, next: None })
}
