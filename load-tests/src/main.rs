//! An open-loop load test of a running server. See `load-tests/README.md`.

mod api;
mod driver;
mod ledger;
mod options;
mod schedule;
mod senders;
mod sink;
mod tally;
mod workload;

use anyhow::{Result, anyhow};
use api::Api;
use clap::Parser;
use driver::Driver;
use ledger::SharedLedger;
use options::{Options, Via};
use senders::{KafkaSender, Sender, WebhookSender};
use sink::Sink;
use std::process::ExitCode;

// One thread, since it often shares its cores with the servers under test.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match load_test(&Options::parse()).await {
        Ok(faults) if faults.is_empty() => {
            println!("PASSED");
            ExitCode::SUCCESS
        }
        Ok(faults) => {
            println!("FAILED: {}", faults.join("; "));
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

async fn load_test(options: &Options) -> Result<Vec<String>> {
    options.check()?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
    let provider = rustls::crypto::ring::default_provider();
    provider.install_default().map_err(|_| anyhow!("cannot set up TLS"))?;

    let (run, ledger) = (format!("{:016x}", rand::random::<u64>()), SharedLedger::default());
    let listener = sink::listen(options.sink)?;
    let sink_url = format!("http://{}/", listener.local_addr()?);
    let sink = Sink { run: run.clone(), workload: options.workload, ledger: ledger.clone() };
    let phases = async {
        let sender = set_up(options, &sink_url, ledger.clone()).await?;
        Ok(measure(options, &Driver { run, rules: options.rules as usize, sender, ledger }).await)
    };
    tokio::select! {
        faults = phases => faults,
        Err(error) = sink.serve(listener) => Err(error),
    }
}

async fn set_up(options: &Options, sink_url: &str, ledger: SharedLedger) -> Result<Box<dyn Sender>> {
    let api = Api::new(options)?;
    let token = format!("{:032x}", rand::random::<u128>());
    api.put_token(&token).await?;
    let rules: Vec<String> = (0..options.rules).map(|index| options.workload.rule_name(index)).collect();
    // Together, since a cluster answers each only once its caches have let go of the old version.
    let saves = rules.iter().map(|rule| api.put_rule(rule, options.workload.source(sink_url)));
    futures_util::future::try_join_all(saves).await?;
    api.try_rule(&rules[0]).await?;
    Ok(match options.via {
        Via::Webhook => Box::new(WebhookSender::new(&api, &rules, token, ledger)?),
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
