//! When each trigger is due. Nothing that the server does moves these times.

use std::time::Duration;

/// A rate that rises evenly from nothing, and then holds.
pub struct Schedule {
    rate: f64,
    ramp_seconds: f64,
    seconds: f64,
}

impl Schedule {
    pub fn steady(rate: u32, seconds: u32) -> Self {
        Self { rate: rate.into(), ramp_seconds: 0.0, seconds: seconds.into() }
    }

    /// Spends its last third at the full rate.
    pub fn rising(rate: u32, seconds: u32) -> Self {
        Self { ramp_seconds: f64::from(seconds) * 2.0 / 3.0, ..Self::steady(rate, seconds) }
    }

    pub fn count(&self) -> usize {
        (self.rate * (self.seconds - self.ramp_seconds / 2.0)).round() as usize
    }

    /// From the start.
    pub fn times(&self) -> impl Iterator<Item = Duration> {
        (0..self.count()).map(|index| {
            let at_full_rate = index as f64 / self.rate;
            Duration::from_secs_f64(if at_full_rate < self.ramp_seconds / 2.0 {
                (2.0 * self.ramp_seconds * at_full_rate).sqrt()
            } else {
                at_full_rate + self.ramp_seconds / 2.0
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn each_second(schedule: &Schedule) -> Vec<usize> {
        let seconds: Vec<u64> = schedule.times().map(|time| time.as_secs()).collect();
        seconds.chunk_by(|a, b| a == b).map(<[u64]>::len).collect()
    }

    #[test]
    fn the_rate_rises_evenly_and_then_holds() {
        assert_eq!(each_second(&Schedule::steady(800, 3)), [800, 800, 800]);
        assert_eq!(each_second(&Schedule::rising(800, 6)), [100, 300, 500, 700, 800, 800]);
        assert_eq!(Schedule::rising(800, 0).count(), 0);
    }
}
