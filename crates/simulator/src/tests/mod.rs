mod actions;
mod forks;
mod limits;
mod random_faults;
mod random_rules;
mod shard;
mod steps;

use std::time::Duration;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

async fn wait(count: u64) {
    tokio::time::sleep(seconds(count)).await;
}
