//! Values that belong to a rule and outlive its executions.

use crate::harness::{Backend, Deployment, in_parallel, on_both_backends};
use serde_json::json;

on_both_backends!(concurrent_runs_each_get_a_number_and_a_crash_loses_none);

const COUNTER: &str = "
steps:
  - id: count
    state:
      key: ${{ event.queue }}
      default: 0
      set: ${{ current + 1 }}
output: ${{ steps.count.after }}
";

fn concurrent_runs_each_get_a_number_and_a_crash_loses_none(backend: Backend) {
    let deployment = Deployment::new(backend);
    let mut server = deployment.serve(&[]);
    let (tenant, other) = (server.new_tenant(), server.new_tenant());
    in_parallel(&[&tenant, &other], |tenant| tenant.put_rule("counter", COUNTER));
    let draw = |queue: &str| tenant.run("counter", json!({ "queue": queue }))["output"].as_u64().unwrap();

    let mut numbers = in_parallel(&["a"; 64], |queue| draw(queue));
    server.kill();
    server.restart();
    numbers.extend(in_parallel(&["a"; 16], |queue| draw(queue)));

    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(1..=80));
    assert_eq!(draw("b"), 1);
    assert_eq!(other.run("counter", json!({ "queue": "a" }))["output"], 1);
}
