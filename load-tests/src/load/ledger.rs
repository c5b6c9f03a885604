//! What became of every trigger.

use crate::tally::Tally;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use stepmill_load_tests::latencies::Latencies;

pub type SharedLedger = Arc<Mutex<Ledger>>;

#[derive(Default)]
pub struct Ledger {
    /// By the trigger's number.
    entries: Vec<Entry>,
    /// Neither ended nor refused.
    open: usize,
    interval: Interval,
    first_refusal: Option<String>,
}

struct Entry {
    planned: Instant,
    end: Option<End>,
    refused: bool,
    duplicated: bool,
    repeated: bool,
    wrong: bool,
}

struct End {
    latency: Duration,
    key_hash: u64,
}

/// A rule's last step, as the sink saw it.
pub struct Arrival {
    pub number: usize,
    pub at: Instant,
    /// Of the idempotency key, which tells a repeated call from a second execution.
    pub key_hash: u64,
    pub is_right: bool,
}

/// What happened since the last progress line.
#[derive(Default)]
pub struct Interval {
    pub sent: usize,
    pub refused: usize,
    pub latencies: Latencies,
}

impl Entry {
    fn is_open(&self) -> bool {
        self.end.is_none() && !self.refused
    }
}

impl Ledger {
    /// Gives the trigger's number. Its latency counts from `planned`, however late it is really sent.
    pub fn send(&mut self, planned: Instant) -> usize {
        self.entries.push(Entry {
            planned,
            end: None,
            refused: false,
            duplicated: false,
            repeated: false,
            wrong: false,
        });
        self.open += 1;
        self.interval.sent += 1;
        self.entries.len() - 1
    }

    pub fn refuse(&mut self, number: usize, reason: String) {
        let entry = &mut self.entries[number];
        self.open -= usize::from(entry.is_open());
        entry.refused = true;
        self.interval.refused += 1;
        self.first_refusal.get_or_insert(reason);
    }

    pub fn arrive(&mut self, arrival: &Arrival) {
        let Some(entry) = self.entries.get_mut(arrival.number) else { return };
        self.open -= usize::from(entry.is_open());
        entry.wrong |= !arrival.is_right;
        match &entry.end {
            Some(end) if end.key_hash == arrival.key_hash => entry.repeated = true,
            Some(_) => entry.duplicated = true,
            None => {
                let latency = arrival.at.saturating_duration_since(entry.planned);
                entry.end = Some(End { latency, key_hash: arrival.key_hash });
                self.interval.latencies.record(latency);
            }
        }
    }

    pub fn sent(&self) -> usize {
        self.entries.len()
    }

    pub fn open(&self) -> usize {
        self.open
    }

    pub fn first_refusal(&self) -> Option<&str> {
        self.first_refusal.as_deref()
    }

    pub fn take_interval(&mut self) -> Interval {
        std::mem::take(&mut self.interval)
    }

    /// Whatever is still open counts as lost.
    pub fn tally(&self, numbers: Range<usize>) -> Tally {
        let mut tally = Tally { sent: numbers.len(), ..Tally::default() };
        for entry in &self.entries[numbers] {
            tally.lost += usize::from(entry.is_open());
            tally.refused += usize::from(entry.refused);
            tally.duplicated += usize::from(entry.duplicated);
            tally.repeated += usize::from(entry.repeated);
            tally.wrong += usize::from(entry.wrong);
            if let Some(end) = &entry.end {
                tally.add_latency(end.latency);
            }
        }
        tally
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tally::faults;

    /// 100 triggers of warm-up and 100 of measurement, all planned for `start`.
    struct Run {
        ledger: Ledger,
        start: Instant,
    }

    impl Run {
        fn ending_after(millis: impl Fn(usize) -> Option<u64>) -> Self {
            let mut run = Self { ledger: Ledger::default(), start: Instant::now() };
            for _ in 0..200 {
                let number = run.ledger.send(run.start);
                if let Some(millis) = millis(number) {
                    run.arrive(number, millis, 1, true);
                }
            }
            run
        }

        fn arrive(&mut self, number: usize, millis: u64, key_hash: u64, is_right: bool) {
            self.ledger.arrive(&Arrival { number, at: self.start + Duration::from_millis(millis), key_hash, is_right });
        }

        fn faults(&self) -> Vec<String> {
            faults(&self.ledger.tally(0..100), &self.ledger.tally(100..200))
        }
    }

    #[test]
    fn one_slow_execution_in_a_hundred_passes_and_two_fail() {
        assert!(Run::ending_after(|number| Some(if number < 199 { 1000 } else { 9000 })).faults().is_empty());
        let run = Run::ending_after(|number| Some(if number < 198 { 5 } else { 1001 }));
        assert_eq!(run.faults(), ["only 98 of 100 ended within 1s"]);
    }

    #[test]
    fn a_slow_warm_up_passes() {
        assert!(Run::ending_after(|number| Some(if number < 100 { 9000 } else { 5 })).faults().is_empty());
    }

    #[test]
    fn one_lost_execution_fails_in_either_phase() {
        for lost in [7, 107] {
            let run = Run::ending_after(|number| (number != lost).then_some(5));
            assert_eq!((run.faults(), run.ledger.open()), (vec!["1 lost".to_owned()], 1));
        }
    }

    #[test]
    fn a_refusal_fails_even_if_the_execution_runs() {
        let mut run = Run::ending_after(|number| (number != 107).then_some(5));
        run.ledger.refuse(107, "503".into());
        assert_eq!((run.faults(), run.ledger.open()), (vec!["1 refused".to_owned()], 0));
        run.arrive(107, 5, 1, true);
        assert_eq!((run.faults(), run.ledger.open()), (vec!["1 refused".to_owned()], 0));
    }

    #[test]
    fn a_repeated_call_passes_and_a_second_execution_fails() {
        let mut run = Run::ending_after(|_| Some(5));
        run.arrive(150, 9000, 1, true);
        let tally = run.ledger.tally(100..200);
        assert_eq!((tally.repeated, tally.on_time, tally.latencies.count()), (1, 100, 100));
        assert!(run.faults().is_empty());
        run.arrive(150, 6, 2, true);
        assert_eq!(run.faults(), ["1 duplicated"]);
    }

    #[test]
    fn a_wrong_total_fails() {
        let mut run = Run::ending_after(|number| (number != 107).then_some(5));
        run.arrive(107, 5, 1, false);
        assert_eq!(run.faults(), ["1 wrong"]);
    }

    #[test]
    fn an_interval_is_counted_once() {
        let mut run = Run::ending_after(|number| (number < 150).then_some(5));
        let interval = run.ledger.take_interval();
        assert_eq!((interval.sent, interval.latencies.count()), (200, 150));
        assert_eq!(run.ledger.take_interval().sent, 0);
    }
}
