//! Outcomes, dead letters and forwarded strays, from when their records count until the log has acknowledged them.

use super::{Request, Send, ShardState};

/// One batch is in flight at a time, so under load they are few and large.
#[derive(Default)]
pub struct Outbox {
    waiting: Vec<Send>,
    /// The sequence numbers of the oldest records behind each.
    first_waiting: Option<i64>,
    first_in_flight: Option<i64>,
}

impl Outbox {
    pub fn push(&mut self, sequence: i64, send: Send) {
        self.first_waiting.get_or_insert(sequence);
        self.waiting.push(send);
    }

    pub fn acknowledge(&mut self) {
        self.first_in_flight = None;
    }

    pub fn has_sent_through(&self, sequence: i64) -> bool {
        self.first_in_flight.or(self.first_waiting).is_none_or(|first| first > sequence)
    }
}

impl ShardState {
    pub(super) fn flush_outbox(&mut self) {
        let outbox = &mut self.outbox;
        if outbox.first_in_flight.is_none() && !outbox.waiting.is_empty() {
            outbox.first_in_flight = outbox.first_waiting.take();
            self.requests.push(Request::Send(std::mem::take(&mut outbox.waiting)));
        }
    }
}
