//! Kill, resume, restart and signal: for one execution, and for all that match a filter.

pub mod many;
pub mod one;
mod orders;
mod restart;

pub use orders::send_order;
