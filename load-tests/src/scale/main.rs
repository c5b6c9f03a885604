//! Measures how a running server copes with large loops, many rules and long queues. See `load-tests/README.md`.

mod bulk;
mod events;
mod listing;
mod loops;
mod options;
mod queue;
mod schedules;

use anyhow::{Context, Result};
use clap::Parser;
use options::{Case, Options};
use std::process::ExitCode;
use stepmill_load_tests::api::Api;
use stepmill_load_tests::verdict;

/// What a case found.
struct Finding {
    figures: String,
    /// Each check, as whether it held and what to say if not.
    checks: Vec<(bool, String)>,
}

// One thread, since it shares its cores with the servers under test.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    verdict::announce(scale_test(&Options::parse()).await)
}

async fn scale_test(options: &Options) -> Result<Vec<String>> {
    options.check()?;
    let api = Api::set_up(&options.server, &format!("scale-test-{:08x}", rand::random::<u32>()))?;
    let mut faults = Vec::new();
    for &case in &options.cases {
        let name = case.name();
        let finding = measure(case, &api.suffixed(&name), options).await.with_context(|| name.clone())?;
        println!("{name:<9}  {}", finding.figures);
        let failed = finding.checks.into_iter().filter(|(held, _)| !held);
        faults.extend(failed.map(|(_, fault)| format!("{name}: {fault}")));
    }
    Ok(faults)
}

async fn measure(case: Case, api: &Api<'_>, options: &Options) -> Result<Finding> {
    match case {
        Case::Loop => loops::sequential(api, options.scaled(100_000)).await,
        Case::FanOut => loops::concurrent(api, options.scaled(10_000)).await,
        Case::Events => events::measure(api, options.scaled(10_000), options.scaled(1000)).await,
        Case::Schedules => schedules::measure(api, options.scaled(10_000)).await,
        Case::Queue => queue::measure(api, options.scaled(options.queue)).await,
    }
}
