//! How executions, joins, timers, `state` values, listings and checkpoints lie in the [`Store`](stepmill_ports::Store).
//!
//! A shard's owner writes its own rows, through a [`Batch`]. Anyone may read them.

mod batch;
pub mod cells;
pub mod checkpoints;
mod chunks;
pub mod codec;
pub mod executions;
pub mod history;
mod joins;
pub mod listings;
pub mod timers;

pub use batch::Batch;

/// An ended execution's joins and chunks outlive its row by this much, so that whoever has read the row finds them.
pub const GRACE: std::time::Duration = std::time::Duration::from_secs(3600);

#[derive(Debug, Clone, thiserror::Error)]
pub enum TableError {
    /// Worth another try.
    #[error(transparent)]
    Store(#[from] stepmill_ports::StoreError),
    /// A row is missing, damaged, or from a newer release.
    #[error("{0}")]
    Unreadable(String),
}
