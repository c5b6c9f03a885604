//! The programs in `examples/producers` start a rule through Kafka and print its outcome.

use crate::harness::{Backend, Exchange, eventually, project_file, shared};
use serde_json::json;
use std::process::{Command, Stdio};

const GREETER: &str = "
steps:
  - wait: { signal: go, timeout: 1m }
output: ${{ trigger.id }} greets ${{ event.name }}
";

/// `built` is what `make producers` leaves in `examples/producers`, with the help of `tools`.
fn prints_the_outcome_of_its_own_trigger(command: &str, built: &str, tools: &str) {
    let advice = format!("install {tools}, and run `make producers`");
    assert!(project_file("examples/producers").join(built).exists(), "{built} is missing: {advice}");
    let (deployment, tenant) = (&shared(Backend::Cluster).deployment, Backend::Cluster.tenant());
    let release = |id: &str| tenant.order(id, "signals/go").json(&json!({})).reply().expect(202);
    tenant.put_rule("greeter", GREETER);

    let mut words = command.split(' ');
    let mut program = Command::new(words.next().unwrap());
    program.args(words).args([&deployment.kafka, &deployment.namespace, &tenant.name]);
    program.args(["greeter", "event-1", r#"{"name": "Zoë"}"#]);
    program.current_dir(project_file("")).env("LC_ALL", "C.UTF-8").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut program = program.spawn().unwrap_or_else(|error| panic!("{command}: {error}: {advice}"));
    let started = eventually("the rule starts, or the program ends", || {
        let own = tenant.list("rule=greeter").pop();
        (own.is_some() || program.try_wait().unwrap().is_some()).then_some(own)
    });
    if let Some(own) = started {
        // Another execution of the rule ends first, for the program to pass over.
        let other = tenant.start("greeter", json!({ "name": "another" }));
        for id in [other, own] {
            release(&id);
            tenant.ends(&id, "COMPLETED");
        }
    }

    let output = program.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout), "COMPLETED \"event-1 greets Zoë\"\n");
}

#[test]
fn java() {
    let command = "java -jar examples/producers/java/target/start-rule.jar";
    prints_the_outcome_of_its_own_trigger(command, "java/target/start-rule.jar", "JDK 17 and Maven");
}

#[test]
fn go() {
    prints_the_outcome_of_its_own_trigger("examples/producers/go/start-rule", "go/start-rule", "Go 1.26");
}

#[test]
fn python() {
    let command = "examples/producers/python/.venv/bin/python examples/producers/python/start_rule.py";
    prints_the_outcome_of_its_own_trigger(command, "python/.venv/installed", "Python 3.11 with venv");
}

#[test]
fn node() {
    let command = "node examples/producers/node/start-rule.js";
    prints_the_outcome_of_its_own_trigger(command, "node/node_modules", "Node.js 20 and npm");
}
