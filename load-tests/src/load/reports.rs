//! Enters the rules' calls at the sink in the ledger. A call marks its execution's end.

use crate::ledger::{Arrival, SharedLedger};
use crate::workload::Workload;
use anyhow::Result;
use hyper::HeaderMap;
use std::hash::BuildHasher;
use std::time::Instant;
use stepmill_load_tests::sink::Receiver;

pub struct Reports {
    pub run: String,
    pub workload: Workload,
    pub ledger: SharedLedger,
}

#[derive(serde::Deserialize)]
struct Report<'a> {
    run: &'a str,
    number: usize,
    total: serde_json::Value,
}

impl Receiver for Reports {
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> Result<()> {
        let key_hash = foldhash::quality::FixedState::default().hash_one(headers.get("idempotency-key"));
        let report: Report = serde_json::from_slice(body)?;
        // The rules outlive a run, so an earlier run's backlog may arrive too.
        if report.run == self.run {
            let is_right = report.total == self.workload.expected_total(report.number);
            self.ledger.lock().arrive(&Arrival { number: report.number, at: Instant::now(), key_hash, is_right });
        }
        Ok(())
    }
}
