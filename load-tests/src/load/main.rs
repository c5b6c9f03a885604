//! An open-loop load test of a running server. See `load-tests/README.md`.

mod driver;
mod ledger;
mod options;
mod reports;
mod schedule;
mod senders;
mod tally;
mod workload;

use anyhow::Result;
use clap::Parser;
use driver::Driver;
use ledger::SharedLedger;
use options::{Options, Via};
use reports::Reports;
use senders::{KafkaSender, Sender, WebhookSender};
use std::process::ExitCode;
use std::sync::Arc;
use stepmill_load_tests::api::Api;
use stepmill_load_tests::sink::Sink;
use stepmill_load_tests::verdict;
use workload::{TENANT, TOKEN_SECRET};

// One thread, since it often shares its cores with the servers under test.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    verdict::announce(load_test(&Options::parse()).await)
}

async fn load_test(options: &Options) -> Result<Vec<String>> {
    options.check()?;
    let (run, ledger) = (format!("{:016x}", rand::random::<u64>()), SharedLedger::default());
    let sink = Sink::listen(options.sink)?;
    let reports = Reports { run: run.clone(), workload: options.workload, ledger: ledger.clone() };
    let phases = async {
        let sender = set_up(options, &sink.url, ledger.clone()).await?;
        Ok(measure(options, &Driver { run, rules: options.rules as usize, sender, ledger }).await)
    };
    sink.serve_during(Arc::new(reports), phases).await
}

async fn set_up(options: &Options, sink_url: &str, ledger: SharedLedger) -> Result<Box<dyn Sender>> {
    let api = Api::set_up(&options.server, TENANT)?;
    let token = format!("{:032x}", rand::random::<u128>());
    api.put_secret(TOKEN_SECRET, &token).await?;
    let rules: Vec<String> = (0..options.rules).map(|index| options.workload.rule_name(index)).collect();
    // Together, since a cluster answers each only once its caches have let go of the old version.
    let saves = rules.iter().map(|rule| api.put_rule(rule, options.workload.source(sink_url)));
    futures_util::future::try_join_all(saves).await?;
    // Shows a fault in the set-up, such as a missing --allow-egress, before it passes for a lost run.
    api.run(&rules[0], workload::event("trial", 0)).await?;
    Ok(match options.via {
        Via::Webhook => Box::new(WebhookSender::new(&api, &rules, token, options.event_ids, ledger)?),
        Via::Kafka => Box::new(KafkaSender::connect(options, &rules, ledger)?),
    })
}

async fn measure(options: &Options, driver: &Driver) -> Vec<String> {
    let warm_up = driver.run_phase("warm-up", &options.warm_up()).await;
    let measurement = driver.run_phase("measurement", &options.measurement()).await;

    let ledger = driver.ledger.lock();
    let (warm_up, measurement) = (ledger.tally(warm_up), ledger.tally(measurement));
    if warm_up.sent > 0 {
        println!("\nWarm-up (latency not judged)\n{warm_up}");
    }
    println!("\nMeasurement ({} a second for {} s)\n{measurement}\n", options.rate, options.seconds);
    if let Some(reason) = ledger.first_refusal() {
        println!("First refusal: {reason}");
    }
    tally::faults(&warm_up, &measurement)
}
