//! The ways to send a trigger.

mod kafka;
mod webhook;

pub use kafka::KafkaSender;
pub use webhook::WebhookSender;

use std::time::Duration;

/// A trigger that is not acknowledged by then counts as refused.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(20);

pub struct Trigger {
    pub number: usize,
    /// An index into the rules that the sender was made with.
    pub rule: usize,
    pub event_id: String,
    pub event: String,
}

pub trait Sender {
    /// Returns at once, so that a slow server cannot slow the load. A refusal goes to the ledger.
    fn send(&self, trigger: Trigger);
}
