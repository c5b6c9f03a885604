//! Runs the shards that the log assigns to this process.
//!
//! `shard` is one shard as a synchronous state machine: inputs go in, and requests for I/O come out. `owner` claims a
//! shard, recovers it, and then feeds it and carries out its requests. `supervisor` keeps one owner for each shard.

mod metrics;
mod owner;
mod readiness;
mod shard;
mod supervisor;

pub use readiness::Readiness;
pub use supervisor::Engine;

use std::sync::Arc;
use std::time::Duration;
use stepmill_core::{Caller, Signer};
use stepmill_definitions::Definitions;
use stepmill_ports::{Clock, Log, Store};
use stepmill_triggers::Router;

#[derive(Clone)]
pub struct Parts {
    pub log: Arc<dyn Log>,
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub definitions: Arc<Definitions>,
    pub router: Arc<Router>,
    pub caller: Arc<dyn Caller>,
    pub signer: Arc<dyn Signer>,
}

/// What an operator chooses.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// How many of an execution's records may be on their way through the log when its next step runs.
    pub steps_ahead: u32,
    /// How long an ended execution is kept.
    pub retention: Duration,
}

/// What bounds an engine's memory. The simulator makes these tiny, so that small stories reach them.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// Executions in memory and records not yet checkpointed, over all shards.
    pub room_bytes: usize,
    pub calls_per_rule: usize,
    /// Timers in memory, and commands kept for executions that have not started, on each shard.
    pub timers: usize,
    pub kept_commands: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { room_bytes: 96 << 20, calls_per_rule: 1024, timers: 2048, kept_commands: 1024 }
    }
}
