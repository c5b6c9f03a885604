//! Sends a phase's triggers on schedule, and prints its progress.

use crate::ledger::SharedLedger;
use crate::schedule::Schedule;
use crate::senders::{Sender, Trigger};
use crate::workload;
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until};

/// How long after a phase's last trigger its executions may still end.
const PATIENCE: Duration = Duration::from_secs(30);

const SECOND: Duration = Duration::from_secs(1);

pub struct Driver {
    pub run: String,
    pub rules: usize,
    pub sender: Box<dyn Sender>,
    pub ledger: SharedLedger,
}

impl Driver {
    /// Gives the numbers of the triggers that it sent.
    pub async fn run_phase(&self, name: &str, schedule: &Schedule) -> Range<usize> {
        let first = self.ledger.lock().sent();
        let work = async {
            self.send_all(schedule).await;
            self.await_ends().await;
        };
        tokio::select! {
            () = work => first..self.ledger.lock().sent(),
            never = self.print_progress(name) => match never {},
        }
    }

    async fn send_all(&self, schedule: &Schedule) {
        let start = Instant::now();
        for planned in schedule.times().map(|offset| start + offset) {
            sleep_until(planned).await;
            let number = self.ledger.lock().send(planned.into_std());
            self.sender.send(Trigger {
                number,
                rule: number % self.rules,
                event_id: workload::event_id(&self.run, number),
                event: workload::event(&self.run, number),
            });
        }
    }

    async fn await_ends(&self) {
        let deadline = Instant::now() + PATIENCE;
        while self.ledger.lock().open() > 0 && Instant::now() < deadline {
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn print_progress(&self, name: &str) -> Infallible {
        self.ledger.lock().take_interval();
        let start = Instant::now();
        let mut ticks = interval_at(start + SECOND, SECOND);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let (interval, open) = {
                let mut ledger = self.ledger.lock();
                (ledger.take_interval(), ledger.open())
            };
            println!(
                "{name:<11} {:>4}s  sent {:>6}  ended {:>6}  refused {}  open {open:>5}  {}",
                start.elapsed().as_secs(),
                interval.sent,
                interval.latencies.count(),
                interval.refused,
                interval.latencies,
            );
        }
    }
}
