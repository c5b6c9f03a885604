//! Makes many requests, a fixed number at a time.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use std::time::{Duration, Instant};
use stepmill_load_tests::api::Api;

/// A save spends most of its half second waiting for the cluster's caches.
const SAVES_AT_ONCE: usize = 400;

/// Does `task` for each number below `count`. The results are in the order of their ends.
pub async fn repeat<T>(count: usize, at_once: usize, task: impl AsyncFn(usize) -> Result<T>) -> Result<Vec<T>> {
    stream::iter(0..count).map(|number| task(number)).buffer_unordered(at_once).try_collect().await
}

pub fn rule_name(number: usize) -> String {
    format!("rule-{number}")
}

/// Gives how long it took.
pub async fn save_rules(api: &Api<'_>, count: usize, source: impl Fn(usize) -> String) -> Result<Duration> {
    let start = Instant::now();
    repeat(count, SAVES_AT_ONCE, async |number| api.put_rule(&rule_name(number), source(number)).await).await?;
    Ok(start.elapsed())
}
