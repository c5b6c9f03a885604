//! A histogram of latencies.

use hdrhistogram::Histogram;
use std::fmt;
use std::time::Duration;

/// In microseconds.
pub struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three significant figures are within range"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.record(latency.as_micros() as u64).expect("the histogram grows to fit");
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn median(&self) -> Duration {
        Duration::from_micros(self.0.value_at_quantile(0.5))
    }

    pub fn max(&self) -> Duration {
        Duration::from_micros(self.0.max())
    }
}

impl Extend<Duration> for Latencies {
    fn extend<I: IntoIterator<Item = Duration>>(&mut self, latencies: I) {
        latencies.into_iter().for_each(|latency| self.record(latency));
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("none ended");
        }
        for (name, quantile) in [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)] {
            write!(f, "{name} {:.1}  ", self.0.value_at_quantile(quantile) as f64 / 1000.0)?;
        }
        f.write_str("ms")
    }
}
