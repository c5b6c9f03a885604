//! The case `schedules`: many rules that fire on the same second.

use crate::listing::{self, Execution};
use crate::{Finding, bulk};
use anyhow::{Result, ensure};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use std::collections::HashSet;
use std::time::Duration;
use stepmill_load_tests::api::Api;
use tokio::time::sleep;

const DEADLINE: TimeDelta = TimeDelta::seconds(5);
const LISTING_LAG: Duration = Duration::from_secs(2);
const PATIENCE: TimeDelta = TimeDelta::seconds(60);

pub async fn measure(api: &Api<'_>, rules: usize) -> Result<Finding> {
    let tick = choose_tick(api, rules).await?;
    let saves = bulk::save_rules(api, rules, |_| source(tick)).await?;
    ensure!(Utc::now() < tick, "the saves took {saves:.1?}, longer than foreseen, and ended after the tick");
    // Listing any sooner would take the cores from what is measured.
    sleep((tick + DEADLINE - Utc::now()).to_std()?).await;
    loop {
        sleep(LISTING_LAG).await;
        let executions = listing::executions(api, &[]).await?;
        if executions.len() >= rules || Utc::now() > tick + PATIENCE {
            let mut finding = judge(&executions, rules, tick);
            finding.figures += &format!(" (saved in {saves:.1?})");
            return Ok(finding);
        }
    }
}

/// Times a tenth of the saves in another tenant, and leaves room for half as long again as all would take.
async fn choose_tick(api: &Api<'_>, rules: usize) -> Result<DateTime<Utc>> {
    let yesterday = Utc::now() - TimeDelta::days(1);
    let tenth = bulk::save_rules(&api.suffixed("trial"), rules / 10, |_| source(yesterday)).await?;
    Ok((Utc::now() + tenth * 15 + Duration::from_secs(3)).trunc_subsecs(0))
}

/// With its day and month named, a tick comes again only after a year.
fn source(tick: DateTime<Utc>) -> String {
    include_str!("../../workloads/tick.yaml").replace("CRON", &tick.format("%-S %-M %-H %-d %-m *").to_string())
}

fn judge(executions: &[Execution], rules: usize, tick: DateTime<Utc>) -> Finding {
    let fired = HashSet::<&str>::from_iter(executions.iter().map(|execution| execution.rule.as_str())).len();
    let delays = Vec::from_iter(executions.iter().filter_map(|execution| Some(execution.started_at? - tick)));
    let (started, early) = (delays.len(), delays.iter().filter(|delay| **delay < TimeDelta::zero()).count());
    let late = delays.iter().filter(|delay| **delay > DEADLINE).count();
    let last = delays.iter().max().map_or("never".into(), |delay| format!("{:.3} s", delay.as_seconds_f64()));
    Finding {
        figures: format!("{started} executions of {rules} rules; from the tick to the last start: {last}"),
        checks: vec![
            (fired == rules, format!("{fired} of {rules} rules fired")),
            (started == fired, format!("{fired} rules started {started} executions")),
            (early == 0, format!("{early} started before the tick")),
            (late == 0, format!("{late} started more than {} s after the tick", DEADLINE.num_seconds())),
        ],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(starts: &[(&str, i64)]) -> Vec<String> {
        let tick = DateTime::UNIX_EPOCH;
        let execution = |&(rule, millis): &(&str, i64)| Execution {
            rule: rule.into(),
            started_at: Some(tick + TimeDelta::milliseconds(millis)),
        };
        let checks = judge(&Vec::from_iter(starts.iter().map(execution)), 2, tick).checks;
        checks.into_iter().filter(|(held, _)| !held).map(|(_, fault)| fault).collect()
    }

    #[test]
    fn each_rule_has_to_start_once_and_on_time() {
        assert_eq!(faults(&[("a", 0), ("b", 5000)]), [""; 0]);
        assert_eq!(faults(&[("a", 0), ("a", 1)]), ["1 of 2 rules fired", "1 rules started 2 executions"]);
        assert_eq!(
            faults(&[("a", -1), ("b", 5001)]),
            ["1 started before the tick", "1 started more than 5 s after the tick"]
        );
    }
}
