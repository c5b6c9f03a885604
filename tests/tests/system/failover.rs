//! An engine goes away under steady load: nothing acknowledged is lost, each join fires once, and work resumes.

use crate::harness::outsider::home_partition;
use crate::harness::{
    Answer, Backend, Call, Deployment, Exchange, SHARDS, Server, Service, Tenant, eventually, heavy_work, in_parallel,
    wait_until,
};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// The sleep keeps forks open, so that the blow always finds some half-joined.
const RULE: &str = "
triggers:
  - webhook: { verify: none }
steps:
  - id: both
    parallel:
      quick:
        - set:
            double: ${{ event.number * 2 }}
      slow:
        - sleep: 200ms
        - set:
            triple: ${{ event.number * 3 }}
  - id: joined
    action: http.request
    with:
      method: POST
      url: http://service/${{ execution.rule }}
      json:
        execution: ${{ execution.id }}
        number: ${{ event.number }}
        sum: ${{ vars.double + vars.triple }}
    output: ${{ result.status }}
";

/// The time between two triggers of one rule.
const PACE: Duration = Duration::from_millis(40);

#[test]
fn another_engine_takes_over_from_one_that_is_killed() {
    let _turn = heavy_work();
    let deployment = Deployment::new(Backend::Cluster);
    let (gateway, [mut victim, _survivor]) = gateway_and_two_engines(&deployment);

    let report = under_load(&gateway.new_tenant(), || victim.kill());

    assert!(report.refused == 0 && report.repeated > 0, "{report:?}");
    assert!(report.gap < Duration::from_secs(10), "{report:?}");
}

#[test]
fn an_engine_that_is_told_to_stop_hands_over_at_once() {
    let _turn = heavy_work();
    let deployment = Deployment::new(Backend::Cluster);
    let (gateway, [mut leaver, _survivor]) = gateway_and_two_engines(&deployment);

    let report = under_load(&gateway.new_tenant(), || assert!(leaver.terminate().success()));

    assert_eq!((report.refused, report.repeated), (0, 0), "{report:?}");
    // The group would take at least this long to miss an engine that had not said goodbye.
    assert!(report.gap < Duration::from_secs(5), "{report:?}");
}

#[test]
fn the_embedded_server_goes_on_after_it_is_killed() {
    let _turn = heavy_work();
    let deployment = Deployment::new(Backend::Embedded);
    let mut server = deployment.serve(&[]);

    let report = under_load(&server.new_tenant(), || {
        server.kill();
        server.restart();
    });

    assert!(report.repeated > 0, "{report:?}");
    assert!(report.gap < Duration::from_secs(10), "{report:?}");
}

#[test]
fn the_embedded_server_goes_on_after_it_is_told_to_stop() {
    let _turn = heavy_work();
    let deployment = Deployment::new(Backend::Embedded);
    let mut server = deployment.serve(&[]);

    let report = under_load(&server.new_tenant(), || {
        assert!(server.terminate().success());
        server.restart();
    });

    assert_eq!(report.repeated, 0, "{report:?}");
    assert!(report.gap < Duration::from_secs(10), "{report:?}");
}

fn gateway_and_two_engines(deployment: &Deployment) -> (Server, [Server; 2]) {
    let gateway = deployment.serve(&["--role", "gateway"]);
    let engines = [(); 2].map(|()| deployment.serve(&["--role", "engine"]));
    let has_half = |engine: &Server| engine.metric("stepmill_shards_running") == f64::from(SHARDS / 2);
    wait_until("the engines share the shards", || engines.iter().all(has_half));
    (gateway, engines)
}

#[derive(Debug)]
struct Report {
    /// From the blow until every rule had run a trigger sent after it.
    gap: Duration,
    /// Triggers that were not acknowledged.
    refused: usize,
    /// Calls that the service got again.
    repeated: usize,
}

/// Loads one rule in each shard, strikes, goes on until all of them work again, and checks every execution.
fn under_load(tenant: &Tenant, blow: impl FnOnce()) -> Report {
    let service = Service::start();
    let rule_in = |shard| {
        let mut names = (0..).map(|number| format!("rule-{number}"));
        names.find(|rule| home_partition(&format!("{}/{rule}", tenant.name)) == shard).unwrap()
    };
    let rules: Vec<_> = (0..SHARDS as i32).map(rule_in).collect();
    in_parallel(&rules, |rule| tenant.put_rule(rule, &service.named_in(RULE)));
    for rule in &rules {
        // Slow answers, so that the blow always finds calls in flight.
        service.script(&format!("/{rule}"), (0..10_000).map(|_| Answer::After(10 * PACE)));
    }
    let calls_of = |rule: &str| service.calls(&format!("/{rule}"));
    let started = Instant::now();
    // A trigger's number is the time at which it was sent, so a call tells which side of the blow it comes from.
    let now = || started.elapsed().as_micros() as u64;

    let (sent, gap) = std::thread::scope(|scope| {
        // The senders stop when this is dropped, also by a failure.
        let (keep_going, going) = watch::channel(());
        let send_steadily = |rule: &str, going: watch::Receiver<()>| {
            let mut sent = Vec::new();
            while going.has_changed().is_ok() {
                let reply = tenant.hook(rule).json(&json!({ "number": now() })).try_reply();
                sent.push(reply.ok().filter(|reply| reply.status == 202).map(|reply| reply.started()));
                std::thread::sleep(PACE);
            }
            sent
        };
        let senders = rules.iter().map(|rule| (rule, going.clone()));
        let senders: Vec<_> = senders.map(|(rule, going)| scope.spawn(move || send_steadily(rule, going))).collect();
        wait_until("the load is steady", || rules.iter().all(|rule| calls_of(rule).len() >= 25));

        let struck_at = Instant::now();
        blow();
        let later = now();
        let resumed_at = rules.iter().map(|rule| {
            let is_later = |call: &Call| call.json()["number"].as_u64().unwrap() > later;
            eventually("work resumes", || calls_of(rule).into_iter().find(is_later)).at
        });
        let gap = resumed_at.max().unwrap() - struck_at;
        drop(keep_going);
        (senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect::<Vec<_>>(), gap)
    });

    let acknowledged: Vec<_> = sent.iter().flatten().collect();
    in_parallel(&acknowledged, |id| tenant.ends(id, "COMPLETED"));
    let mut calls = HashMap::<String, Vec<Call>>::new();
    for call in rules.iter().flat_map(|rule| calls_of(rule)) {
        calls.entry(call.json()["execution"].as_str().unwrap().into()).or_default().push(call);
    }
    let repeats = in_parallel(&acknowledged, |id| joined_once(&tenant.history(id), &calls[*id]));

    let report = Report { gap, refused: sent.len() - acknowledged.len(), repeated: repeats.iter().sum() };
    println!("{} executions ended: {report:?}", acknowledged.len());
    report
}

/// Gives how often the call after the join was repeated.
fn joined_once(history: &[Value], calls: &[Call]) -> usize {
    let (cut_short, results): (Vec<_>, Vec<_>) = history.iter().partition(|item| item["status"] == "INTERRUPTED");
    for step in ["both", "joined"] {
        assert_eq!(results.iter().filter(|item| item["step"] == step).count(), 1, "{history:#?}");
    }
    assert!(calls.len() <= 1 + cut_short.len(), "a call is not in the history: {calls:#?} {history:#?}");
    for call in calls {
        assert_eq!(call.idempotency_key(), calls[0].idempotency_key());
        assert_eq!(call.json()["sum"], 5 * call.json()["number"].as_u64().unwrap(), "the join lost a branch's write");
    }
    calls.len() - 1
}
