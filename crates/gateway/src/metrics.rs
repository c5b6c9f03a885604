//! No label holds a tenant's or a rule's name, because `/metrics` needs no key.

use http::StatusCode;
use prometheus::{IntCounterVec, register_int_counter_vec};
use std::sync::LazyLock;

static TRIGGERS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Webhooks, runs and requests with events received, by what became of them.";
    register_int_counter_vec!("stepmill_gateway_triggers_total", help, &["kind", "fate"]).expect("registered once")
});

static REFUSALS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "HTTP requests answered with an error.";
    register_int_counter_vec!("stepmill_http_refusals_total", help, &["status"]).expect("registered once")
});

#[derive(Clone, Copy)]
pub enum Fate {
    Accepted,
    Unmatched,
    DeadLetter,
    /// The sender's fault.
    Refused,
    /// The server's fault.
    Failed,
}

impl Fate {
    const LABELS: [&str; 5] = ["accepted", "unmatched", "dead_letter", "refused", "failed"];

    pub fn of_refusal(status: StatusCode) -> Self {
        if status.is_server_error() { Self::Failed } else { Self::Refused }
    }
}

/// A rate over a series that appears with its first event would miss that event.
pub fn register() {
    for kind in [
        crate::triggers::WEBHOOK,
        crate::triggers::source::SOURCE,
        crate::triggers::API,
        stepmill_core::candidate::EVENT,
    ] {
        for fate in Fate::LABELS {
            TRIGGERS.with_label_values(&[kind, fate]);
        }
    }
}

pub fn count_trigger(kind: &str, fate: Fate) {
    TRIGGERS.with_label_values(&[kind, Fate::LABELS[fate as usize]]).inc();
}

pub fn count_refusal(status: StatusCode) {
    REFUSALS.with_label_values(&[status.as_str()]).inc();
}
