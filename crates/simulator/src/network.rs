//! The clock, and the delays and faults between a process and the servers.

use crate::watched::Watched;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::sync::Arc;
use std::time::Duration;
use stepmill_ports::Clock;
use tokio::time::{Instant, sleep};

/// 2027-03-01T09:00:00Z.
pub const START_US: i64 = 1_803_891_600_000_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Weather {
    /// The chance that a request takes up to half a second, and that it fails, whether or not it then lands.
    pub slow: f64,
    pub failing: f64,
    pub is_store_down: bool,
    /// Each new engine dies after a few records or rows.
    pub is_deadly: bool,
}

pub struct Network {
    began: Instant,
    random: Mutex<StdRng>,
    pub weather: Mutex<Weather>,
}

impl Network {
    pub fn new(seed: u64) -> Arc<Self> {
        let random = Mutex::new(StdRng::seed_from_u64(seed));
        Arc::new(Self { began: Instant::now(), random, weather: Mutex::default() })
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.random.lock().random_range(0..bound)
    }

    pub fn chance(&self, chance: f64) -> bool {
        self.random.lock().random_bool(chance)
    }

    pub fn delay(&self) -> Duration {
        let slow = self.weather.lock().slow;
        Duration::from_millis(1 + self.below(if self.chance(slow) { 500 } else { 3 }))
    }

    pub fn fails(&self) -> bool {
        let failing = self.weather.lock().failing;
        self.chance(failing)
    }
}

impl Clock for Network {
    fn now_us(&self) -> i64 {
        START_US + self.began.elapsed().as_micros() as i64
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Life {
    #[default]
    Running,
    Frozen,
    Dead,
}

/// One process's way to everything else.
#[derive(Clone)]
pub struct Link {
    pub network: Arc<Network>,
    pub life: Arc<Watched<Life>>,
    pub skew_us: i64,
    /// The world's own link, for its clients and its checks, is never slow and never fails.
    pub is_reliable: bool,
}

impl Link {
    pub fn new(network: &Arc<Network>, skew_us: i64, is_reliable: bool) -> Self {
        Self { network: network.clone(), life: Arc::default(), skew_us, is_reliable }
    }

    /// Nothing enters or leaves a process while it is frozen, or ever once it is dead.
    pub async fn running(&self) {
        self.life.until(|life| *life == Life::Running).await;
    }

    pub async fn travel(&self) {
        if !self.is_reliable {
            sleep(self.network.delay()).await;
            self.running().await;
        }
    }

    pub fn fails(&self) -> bool {
        !self.is_reliable && self.network.fails()
    }
}

impl Clock for Link {
    fn now_us(&self) -> i64 {
        self.network.now_us() + self.skew_us
    }
}
