//! The only way out: connections to the addresses that actions may reach.

mod connector;
mod guard;

pub use connector::{ConnectError, Connector};
pub use guard::Guard;
