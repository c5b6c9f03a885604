//! The cases `loop` and `fan-out`: one `for_each`, at a size and at a tenth of it.

use crate::Finding;
use anyhow::Result;
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use stepmill_load_tests::api::Api;

const DEADLINE: Duration = Duration::from_secs(10);
const TIMED_RUNS: usize = 3;
const RULE: &str = "passes";

pub async fn sequential(api: &Api<'_>, passes: usize) -> Result<Finding> {
    let source = include_str!("../../workloads/loop.yaml");
    measure(api, source, passes, |passes| json!((0..passes).sum::<usize>())).await
}

pub async fn concurrent(api: &Api<'_>, passes: usize) -> Result<Finding> {
    let source = include_str!("../../workloads/fan-out.yaml");
    measure(api, source, passes, |passes| (0..passes).map(|item| item * item).collect()).await
}

async fn measure(api: &Api<'_>, source: &str, passes: usize, expected: fn(usize) -> Value) -> Result<Finding> {
    api.put_rule(RULE, source.into()).await?;
    let tenth = passes / 10;
    let (small, is_small_right) = median_time(api, tenth, &expected(tenth)).await?;
    let (large, is_large_right) = median_time(api, passes, &expected(passes)).await?;
    let ratio = large.div_duration_f64(small);
    Ok(Finding {
        figures: format!("{tenth} passes in {small:.1?}, {passes} in {large:.1?}: {ratio:.1} times as long"),
        checks: vec![
            (is_small_right && is_large_right, "an output was wrong".into()),
            (large <= DEADLINE, format!("{passes} passes took more than {DEADLINE:?}")),
        ],
    })
}

/// Also gives whether every output was right.
async fn median_time(api: &Api<'_>, passes: usize, expected: &Value) -> Result<(Duration, bool)> {
    let run = async || api.run(RULE, json!({ "passes": passes }).to_string()).await;
    let mut is_right = run().await? == *expected;
    let mut times = [Duration::ZERO; TIMED_RUNS];
    for time in &mut times {
        let start = Instant::now();
        let output = run().await?;
        *time = start.elapsed();
        is_right &= output == *expected;
    }
    times.sort();
    Ok((times[TIMED_RUNS / 2], is_right))
}
