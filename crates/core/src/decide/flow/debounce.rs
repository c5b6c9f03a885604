//! Each execution waits out the period, and runs if it is still the latest of its key.

use super::{Arrival, Decided, gated, skipped};
use crate::decide::later;
use crate::{ExecutionId, Gate, Passage};
use serde::{Deserialize, Serialize};
use stepmill_rule::Debounce;

#[derive(Serialize, Deserialize)]
struct Burst {
    first_us: i64,
    latest: ExecutionId,
    latest_us: i64,
}

impl Arrival<'_> {
    fn burst_key(&self) -> String {
        format!("debounce/{}", self.keys.debounce.as_deref().unwrap_or_default())
    }

    pub(super) fn debounce(&self, debounce: &Debounce) -> Decided {
        let (key, id, started_us) = (self.burst_key(), self.execution.id, self.execution.started_us);
        let (first_us, until_us) = match (self.read::<Burst>(&key)?, self.passage.until_us) {
            (Some(burst), Some(until_us)) if burst.latest == id => (burst.first_us, until_us),
            (Some(burst), until_us) if until_us.is_some() || burst.latest_us > started_us => {
                return Ok(skipped(format!("debounce: the later execution {} took its place", burst.latest)));
            }
            (None, Some(_)) => return Ok(skipped("debounce: a later execution took its place".into())),
            (burst, _) => {
                let first_us = burst.map_or(started_us, |burst| burst.first_us);
                let latest_us = debounce.max_wait.map_or(i64::MAX, |max_wait| later(first_us, max_wait));
                (first_us, later(started_us, debounce.period).min(latest_us))
            }
        };
        let passage = match until_us > self.around.now_us {
            true => Passage { until_us: Some(until_us), ..self.passage },
            false => self.keys.first_from(Gate::Throttle),
        };
        let write = match passage.gate {
            Gate::Debounce => self.write(key, &Burst { first_us, latest: id, latest_us: started_us }),
            _ => self.clear(key),
        };
        Ok(gated(passage, vec![write], Vec::new()))
    }

    /// If the latest was killed, the next event begins a new burst.
    pub(super) fn leave_debounce(&self) -> Decided {
        let key = self.burst_key();
        let is_latest = self.read::<Burst>(&key)?.is_some_and(|burst| burst.latest == self.execution.id);
        Ok(gated(Passage::at(Gate::Through), is_latest.then(|| self.clear(key)).into_iter().collect(), Vec::new()))
    }
}
