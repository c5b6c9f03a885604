//! A [`Log`] and a [`Store`] in one local database.
//!
//! One thread does all the writing. It commits whatever is waiting as one group with one fsync, and only then
//! acknowledges it and shows it to tails.

mod cell;
mod chunk;
mod database;
mod folder;
mod log;
mod queue;
mod slice;
mod store;
mod stream;
mod tail;
mod trim;
mod writer;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stepmill_ports::{Log, Store};

pub use folder::OpenError;

pub type Handles = (Arc<dyn Log>, Arc<dyn Store>);

/// Opens the database in `folder`, or creates it. It closes when both handles have been dropped.
///
/// `shards` is fixed at creation. Dead letters are kept for `retention`.
pub fn open(folder: &Path, shards: Option<u32>, retention: Duration) -> Result<Handles, OpenError> {
    let database = Arc::new(database::Database::open(folder, shards, retention)?);
    Ok((Arc::new(log::EmbeddedLog::new(database.clone())), Arc::new(store::EmbeddedStore(database))))
}

/// Why the database could not be read or written.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}")]
    Disk(#[from] fjall::Error),
    #[error("{0} on disk is damaged")]
    Damaged(&'static str),
}
