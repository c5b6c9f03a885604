//! The messages of every topic, in Avro's single-object encoding. `schemas/*.avsc` are the source of truth.

mod avro;
mod command;
mod dead_letter;
mod outcome;
mod record;
#[cfg(test)]
mod tests;
mod trigger;

pub use avro::{Avro, Codec, DecodeError, limit_allocations};
pub use command::{Command, Order};
pub use dead_letter::DeadLetter;
pub use outcome::Outcome;
pub use record::{Body, Destination, Record, Used};
pub use stepmill_core::Field;
pub use trigger::Trigger;
