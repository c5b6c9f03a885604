//! Counts and times attempts, in prometheus' default registry.

use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec};
use std::sync::LazyLock;
use std::time::Instant;
use stepmill_core::{CallResult, ErrorKind};

static CALLS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    prometheus::register_int_counter_vec!(
        "stepmill_action_calls_total",
        "Attempts at actions, by result: ok, or the kind of error.",
        &["action", "result"]
    )
    .expect("the name is valid and registered once")
});

static DURATIONS: LazyLock<HistogramVec> = LazyLock::new(|| {
    prometheus::register_histogram_vec!(
        "stepmill_action_duration_seconds",
        "How long attempts at actions took.",
        &["action"],
        vec![0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0]
    )
    .expect("the name is valid and registered once")
});

/// Holds its series, so that a good call looks up no label.
pub struct ActionMetrics {
    action: &'static str,
    successes: IntCounter,
    durations: Histogram,
}

impl ActionMetrics {
    pub fn new(action: &'static str) -> Self {
        Self {
            action,
            successes: CALLS.with_label_values(&[action, "ok"]),
            durations: DURATIONS.with_label_values(&[action]),
        }
    }

    pub async fn measure(&self, attempt: impl Future<Output = CallResult>) -> CallResult {
        let started = Instant::now();
        let result = attempt.await;
        self.durations.observe(started.elapsed().as_secs_f64());
        match &result {
            Ok(_) => self.successes.inc(),
            Err(failure) => CALLS.with_label_values(&[self.action, label(failure.kind)]).inc(),
        }
        result
    }
}

fn label(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Http => "http",
        ErrorKind::Connect => "connect",
        ErrorKind::Timeout => "timeout",
        ErrorKind::Expression => "expression",
        ErrorKind::Egress => "egress",
        ErrorKind::Limit => "limit",
        _ => "other",
    }
}
