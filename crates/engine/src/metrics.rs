//! Counted when the owner decides, so a record that a failover voids is counted again.

use prometheus::{
    Histogram, IntCounter, IntCounterVec, IntGauge, register_histogram, register_int_counter, register_int_counter_vec,
    register_int_gauge,
};
use std::sync::LazyLock;

pub struct Metrics {
    pub started: IntCounter,
    pub ended: IntCounterVec,
    pub duration: Histogram,
    pub records: IntCounter,
    pub repeats: IntCounter,
    pub unheard_signals: IntCounter,
    pub strays: IntCounter,
    pub dead_letters: IntCounterVec,
    pub claims: IntCounter,
    pub checkpoints: IntCounter,
    pub shards: IntGauge,
    pub room_bytes: IntGauge,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("each metric is registered once"));

fn register() -> prometheus::Result<Metrics> {
    let buckets = vec![0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0];
    Ok(Metrics {
        started: register_int_counter!("stepmill_executions_started_total", "Executions started.")?,
        ended: register_int_counter_vec!("stepmill_executions_ended_total", "Executions ended.", &["state"])?,
        duration: register_histogram!("stepmill_execution_duration_seconds", "From trigger to end.", buckets)?,
        records: register_int_counter!("stepmill_step_records_total", "Records appended to the steps topic.")?,
        repeats: register_int_counter!("stepmill_repeated_triggers_total", "Triggers whose event had started before.")?,
        unheard_signals: register_int_counter!(
            "stepmill_unheard_signals_total",
            "Signals to an object with no execution."
        )?,
        strays: register_int_counter!("stepmill_stray_triggers_total", "Triggers forwarded to their rule's shard.")?,
        dead_letters: register_int_counter_vec!("stepmill_dead_letters_total", "Records set aside.", &["reason"])?,
        claims: register_int_counter!("stepmill_claims_total", "Times that this engine claimed a shard.")?,
        checkpoints: register_int_counter!("stepmill_checkpoints_total", "Checkpoints written.")?,
        shards: register_int_gauge!("stepmill_shards_running", "Shards that this engine owns and runs.")?,
        room_bytes: register_int_gauge!("stepmill_room_used_bytes", "Executions in memory and unwritten records.")?,
    })
}
