//! The case `queue`: other rules' latency, and the engine's memory, beside one rule's long queue.

use crate::{Finding, bulk, listing};
use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::Value;
use std::time::{Duration, Instant};
use stepmill_load_tests::api::{Api, answer, json_answer};
use stepmill_load_tests::latencies::Latencies;

const HOLDER: &str = "holder";
const STARTS_AT_ONCE: usize = 200;
/// Enough that some share the queue's shard.
const OTHER_RULES: usize = 200;
const OTHERS_AT_ONCE: usize = 8;
const DEADLINE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(300);

pub async fn measure(api: &Api<'_>, length: usize) -> Result<Finding> {
    api.put_rule(HOLDER, include_str!("../../workloads/holder.yaml").into()).await?;
    bulk::save_rules(api, OTHER_RULES, |_| include_str!("../../workloads/bystander.yaml").into()).await?;
    // A warm-up.
    run_others(api).await?;
    let (before, room_before) = (run_others(api).await?, room_used(api).await?);
    let filling = fill_queue(api, length).await?;
    let (after, room_after) = (run_others(api).await?, room_used(api).await?);
    let holders = listing::executions(api, &[("rule", HOLDER), ("state", "PROCESSING")]).await?.len();

    let describe = |runs: &Latencies| format!("median {:.1?}, max {:.1?}", runs.median(), runs.max());
    Ok(Finding {
        figures: format!(
            "{length} queued in {filling:.1?}; other rules: {} (before: {}); room used: {room_after} bytes (before: {room_before})",
            describe(&after),
            describe(&before),
        ),
        checks: vec![
            (holders == 1, format!("{holders} executions hold the one slot")),
            (after.max() <= DEADLINE, format!("another rule's run took more than {DEADLINE:?}")),
        ],
    })
}

async fn run_others(api: &Api<'_>) -> Result<Latencies> {
    let run = async |number: usize| {
        let start = Instant::now();
        let output = api.run(&bulk::rule_name(number), number.to_string()).await?;
        ensure!(output == number + 1, "a rule that adds 1 to {number} gave {output}");
        Ok(start.elapsed())
    };
    let mut latencies = Latencies::default();
    latencies.extend(bulk::repeat(OTHER_RULES, OTHERS_AT_ONCE, run).await?);
    Ok(latencies)
}

/// Starts a holder and `length` more, and gives the time until the engine has queued them all.
async fn fill_queue(api: &Api<'_>, length: usize) -> Result<Duration> {
    let start = Instant::now();
    let run = || api.request(Method::POST, &format!("/v1/rules/{HOLDER}/runs"));
    bulk::repeat(length, STARTS_AT_ONCE, async |_| answer(run()).await.map(drop)).await?;
    // A rule's triggers are taken in order, so the last one stands for all.
    let last: Value = json_answer(run()).await?;
    let path = format!("/v1/executions/{}", last["execution"].as_str().context("a run's answer has no id")?);
    let deadline = Instant::now() + PATIENCE;
    loop {
        let execution: Value = json_answer(api.request(Method::GET, &path)).await?;
        if execution["waiting"][0]["for"] == "concurrency" {
            return Ok(start.elapsed());
        }
        let may_queue = execution["state"] == "QUEUED" && Instant::now() < deadline;
        ensure!(may_queue, "the last run does not wait for the slot: {execution}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn room_used(api: &Api<'_>) -> Result<i64> {
    let metrics = answer(api.request(Method::GET, "/metrics")).await?;
    let bytes = metrics.lines().find_map(|line| line.strip_prefix("stepmill_room_used_bytes "));
    Ok(bytes.context("the server has no metric stepmill_room_used_bytes; does it run an engine?")?.parse()?)
}
