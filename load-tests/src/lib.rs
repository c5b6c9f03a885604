//! What the load test and the scale test share. See `load-tests/README.md`.

pub mod api;
pub mod latencies;
pub mod server;
pub mod sink;
pub mod verdict;
