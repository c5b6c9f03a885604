//! A phase's totals, and the verdict on them.

use std::fmt;
use std::time::Duration;
use stepmill_load_tests::latencies::Latencies;

const DEADLINE: Duration = Duration::from_secs(1);
const PERCENT_ON_TIME: usize = 99;

#[derive(Default)]
pub struct Tally {
    pub sent: usize,
    pub on_time: usize,
    pub refused: usize,
    pub lost: usize,
    pub duplicated: usize,
    pub wrong: usize,
    /// Calls made again under the same idempotency key, which the engine may do.
    pub repeated: usize,
    pub latencies: Latencies,
}

impl Tally {
    pub fn add_latency(&mut self, latency: Duration) {
        // Counted apart from the histogram, which rounds.
        self.on_time += usize::from(latency <= DEADLINE);
        self.latencies.record(latency);
    }
}

/// Why the run fails. None means that it passes.
pub fn faults(warm_up: &Tally, measurement: &Tally) -> Vec<String> {
    let counts = [
        (warm_up.refused + measurement.refused, "refused"),
        (warm_up.lost + measurement.lost, "lost"),
        (warm_up.duplicated + measurement.duplicated, "duplicated"),
        (warm_up.wrong + measurement.wrong, "wrong"),
    ];
    let mut faults: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if measurement.on_time * 100 < measurement.sent * PERCENT_ON_TIME {
        faults.push(format!("only {} of {} ended within {DEADLINE:?}", measurement.on_time, measurement.sent));
    }
    faults
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sent, on_time, refused, lost, duplicated, wrong, repeated, latencies } = self;
        writeln!(f, "  sent {sent}, ended {}, within {DEADLINE:?} {on_time}", latencies.count())?;
        writeln!(
            f,
            "  refused {refused}, lost {lost}, duplicated {duplicated}, wrong {wrong}, repeated calls {repeated}"
        )?;
        write!(f, "  {latencies}")
    }
}
