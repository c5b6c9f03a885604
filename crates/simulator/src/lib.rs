//! The real engine over a simulated log, store, clock and remote service, all driven by one seed.
//!
//! Everything runs on one thread, on Tokio's paused clock, which jumps to the next event. So days pass in
//! milliseconds, and a seed repeats exactly.

mod checker;
mod client;
mod log;
mod network;
mod service;
mod store;
mod story;
#[cfg(test)]
mod tests;
mod watched;
mod world;

pub use network::Weather;
pub use service::{Answer, Received};
pub use story::{Ending, Story};
pub use world::{Setup, World};
