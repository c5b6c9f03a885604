//! A schedule fires once a tick.

use crate::harness::{Backend, Deployment, on_both_backends, wait_until};
use serde_json::Value;
use std::thread::sleep;
use std::time::Duration;

on_both_backends!(every_tick_fires_once_through_an_edit_and_a_crash_until_the_rule_is_disabled);

const EVERY_SECOND: &str = "
triggers:
  - schedule: { cron: '* * * * * *', catch_up: all }
steps: [{ set: { second: '${{ int(trigger.time) }}' } }]
output: ${{ [vars.second, execution.version] }}
";

fn every_tick_fires_once_through_an_edit_and_a_crash_until_the_rule_is_disabled(backend: Backend) {
    let deployment = Deployment::new(backend);
    let mut server = deployment.serve(&[]);
    let tenant = server.new_tenant();
    let started = || tenant.list("rule=beat").len();
    tenant.put_rule("beat", EVERY_SECOND);
    assert_eq!(tenant.get("/v1/rules/beat").json()["next_ticks"].as_array().unwrap().len(), 5);
    let shown = tenant.command(&["rules", "show", "beat"]).output().unwrap();
    assert!(String::from_utf8_lossy(&shown.stdout).contains("# Fires next at:"), "{shown:?}");
    wait_until("it has fired", || started() > 0);

    tenant.put_rule("beat", &format!("description: edited{EVERY_SECOND}"));
    let before_the_crash = started();
    server.kill();
    sleep(Duration::from_secs(2));
    server.restart();
    wait_until("it has caught up and gone on", || started() >= before_the_crash + 4);

    tenant.put_rule("beat", &format!("enabled: false{EVERY_SECOND}"));
    assert_eq!(tenant.get("/v1/rules/beat").json()["next_ticks"], Value::Null);
    let disabled_at = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    sleep(Duration::from_millis(2500));

    let outputs = tenant.outputs("beat", started());
    let mut ticks: Vec<(u64, u32)> = serde_json::from_value(outputs.into()).unwrap();
    ticks.sort();
    assert!(ticks.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1), "{ticks:?}");
    let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
    assert!(first.1 == 1 && last.1 == 2 && last.0 <= disabled_at, "{ticks:?}, disabled at {disabled_at}");
}
