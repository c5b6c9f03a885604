//! Each execution books the first moment at which the window has room for it, and sleeps until then.

use super::{Arrival, Decided, Unread, gated};
use crate::decide::later;
use crate::{CellWrite, Gate, Passage};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use stepmill_rule::Throttle;

/// Times this close together are kept as one, at the latest of them. That keeps the cell small whatever the limit, and
/// errs on the side of waiting.
const SLICES_A_WINDOW: u32 = 64;
/// A timer that is later than this has been held up.
const LATENESS_US: i64 = 20_000;

#[derive(Default, Serialize, Deserialize)]
struct Bookings {
    booked: Window,
    /// When executions really went through. The bookings start over from this whenever nobody waits.
    passed: Window,
    waiting: u32,
    /// How far every booking has been put off. After an outage, they would otherwise all be due at once.
    delay_us: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Window(Vec<Slice>);

#[derive(Clone, Serialize, Deserialize)]
struct Slice {
    first_us: i64,
    last_us: i64,
    count: u32,
}

impl Window {
    /// After the latest time, and once the one `limit` places back has left the window.
    fn free_us(&self, throttle: &Throttle) -> i64 {
        let mut newer = 0;
        let limiting = self.0.iter().rfind(|slice| {
            newer += slice.count;
            newer >= throttle.limit
        });
        limiting
            .map_or(0, |slice| later(slice.last_us, throttle.per))
            .max(self.0.last().map_or(0, |slice| slice.last_us + 1))
    }

    fn add(&mut self, time_us: i64, per: Duration) {
        self.0.retain(|slice| later(slice.last_us, per) > time_us);
        match self.0.last_mut().filter(|slice| time_us < later(slice.first_us, per / SLICES_A_WINDOW)) {
            Some(slice) => (slice.last_us, slice.count) = (time_us, slice.count + 1),
            None => self.0.push(Slice { first_us: time_us, last_us: time_us, count: 1 }),
        }
    }
}

impl Arrival<'_> {
    fn bookings_key(&self) -> String {
        format!("throttle/{}", self.keys.throttle.as_deref().unwrap_or_default())
    }

    fn bookings(&self) -> Result<Bookings, Unread> {
        Ok(self.read(&self.bookings_key())?.unwrap_or_default())
    }

    /// The passage's `queued_us` is the booking, without the delay.
    pub(super) fn throttle(&self, throttle: &Throttle) -> Decided {
        let (mut bookings, now_us) = (self.bookings()?, self.around.now_us);
        let mut booked_us = self.passage.queued_us;
        if self.passage.until_us.is_none() {
            booked_us = bookings.booked.free_us(throttle).max(now_us - bookings.delay_us);
            bookings.booked.add(booked_us, throttle.per);
            bookings.waiting += 1;
        }
        let due_us = booked_us + bookings.delay_us;
        if due_us > now_us {
            let passage = Passage { until_us: Some(due_us), queued_us: booked_us, ..self.passage };
            return Ok(gated(passage, vec![self.write(self.bookings_key(), &bookings)], Vec::new()));
        }
        if now_us - due_us > LATENESS_US {
            bookings.delay_us += now_us - due_us;
        }
        bookings.passed.add(now_us, throttle.per);
        self.leave(bookings, throttle, self.keys.first_from(Gate::Concurrency))
    }

    /// It was killed while it waited.
    pub(super) fn leave_throttle(&self, throttle: &Throttle) -> Decided {
        self.leave(self.bookings()?, throttle, Passage::at(Gate::Through))
    }

    fn leave(&self, mut bookings: Bookings, throttle: &Throttle, passage: Passage) -> Decided {
        bookings.waiting = bookings.waiting.saturating_sub(1);
        let expires_us = (bookings.waiting == 0).then(|| later(self.around.now_us, throttle.per));
        if bookings.waiting == 0 {
            (bookings.booked, bookings.delay_us) = (bookings.passed.clone(), 0);
        }
        Ok(gated(passage, vec![CellWrite { expires_us, ..self.write(self.bookings_key(), &bookings) }], Vec::new()))
    }
}
