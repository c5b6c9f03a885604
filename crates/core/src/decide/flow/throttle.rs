//! Each execution books the first moment at which the window has room for it, and sleeps until then.

use super::{Arrival, Decided, gated};
use crate::decide::later;
use crate::{CellWrite, Gate};
use serde::{Deserialize, Serialize};
use stepmill_rule::Throttle;

/// Bookings this close together are kept as one, at the latest of their times. That keeps the cell small whatever the
/// limit, and errs on the side of waiting.
const SLICES_A_WINDOW: u32 = 64;

#[derive(Serialize, Deserialize)]
struct Slice {
    first_us: i64,
    last_us: i64,
    count: u32,
}

impl Arrival<'_> {
    pub(super) fn throttle(&self, throttle: &Throttle) -> Decided {
        if self.passage.until_us.is_some() {
            return Ok(gated(self.keys.first_from(Gate::Concurrency), Vec::new(), Vec::new()));
        }
        let key = format!("throttle/{}", self.keys.throttle.as_deref().unwrap_or_default());
        let mut slices: Vec<Slice> = self.read(&key)?.unwrap_or_default();
        // The booking `limit` places back has to have left the window.
        let mut newer = 0;
        let limiting = slices.iter().rfind(|slice| {
            newer += slice.count;
            newer >= throttle.limit
        });
        let free_us = limiting.map_or(0, |slice| later(slice.last_us, throttle.per));
        let time_us = free_us.max(self.around.now_us).max(slices.last().map_or(0, |slice| slice.last_us + 1));
        slices.retain(|slice| later(slice.last_us, throttle.per) > time_us);
        match slices.last_mut().filter(|slice| time_us < later(slice.first_us, throttle.per / SLICES_A_WINDOW)) {
            Some(slice) => (slice.last_us, slice.count) = (time_us, slice.count + 1),
            None => slices.push(Slice { first_us: time_us, last_us: time_us, count: 1 }),
        }
        let write = CellWrite { expires_us: Some(later(time_us, throttle.per)), ..self.write(key, &slices) };
        Ok(gated(self.wait_or_pass(time_us, Gate::Concurrency), vec![write], Vec::new()))
    }
}
