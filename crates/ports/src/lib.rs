//! What the engine and the gateway need from the outside: a [`Log`], a [`Store`] and a [`Clock`].
//!
//! Adapters move opaque bytes. Records, rows and indexes are encoded above them.

mod clock;
mod log;
mod store;

pub use clock::{Clock, SystemClock};
pub use log::{Appended, Assignment, Entry, Log, LogError, MAX_MESSAGE_BYTES, Message, Offset, Shard, Tail, Topic};
pub use store::{Change, Key, Order, Row, Scan, Store, StoreError, Table, Write};
