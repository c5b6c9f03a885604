//! Outcomes, dead letters and forwarded strays, from when their records count until the log has acknowledged them.

use super::{Request, Send, ShardState};
use std::collections::VecDeque;

/// A batch that fails is sent again whole, so it has to be one that the log can take in time.
const BATCH_BYTES: usize = 4 << 20;

/// One batch is in flight at a time, so under load they are few and large, and they land in order.
#[derive(Default)]
pub struct Outbox {
    /// Each with the sequence number of its record.
    waiting: VecDeque<(i64, Send)>,
    first_in_flight: Option<i64>,
}

impl Outbox {
    pub fn push(&mut self, sequence: i64, send: Send) {
        self.waiting.push_back((sequence, send));
    }

    pub fn acknowledge(&mut self) {
        self.first_in_flight = None;
    }

    fn first_waiting(&self) -> Option<i64> {
        self.waiting.front().map(|(sequence, _)| *sequence)
    }

    pub fn has_sent_through(&self, sequence: i64) -> bool {
        self.first_in_flight.or(self.first_waiting()).is_none_or(|first| first > sequence)
    }
}

impl ShardState {
    pub(super) fn flush_outbox(&mut self) {
        let outbox = &mut self.outbox;
        if outbox.first_in_flight.is_some() || outbox.waiting.is_empty() {
            return;
        }
        outbox.first_in_flight = outbox.first_waiting();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((_, send)) = outbox.waiting.pop_front()
        {
            bytes += send.weight();
            batch.push(send);
        }
        self.requests.push(Request::Send(batch));
    }
}
