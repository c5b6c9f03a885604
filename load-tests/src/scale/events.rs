//! The case `events`: an event that one rule listens for, in a tenant with few rules and in one with many.

use crate::{Finding, bulk};
use anyhow::{Context, Result, ensure};
use hyper::HeaderMap;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use stepmill_load_tests::api::{Api, json_answer};
use stepmill_load_tests::latencies::Latencies;
use stepmill_load_tests::sink::{Receiver, Sink};
use tokio::sync::oneshot;

const FEW_RULES: usize = 10;
const AT_ONCE: usize = 32;
const WARM_UP_ROUNDS: usize = 4;
const ROUNDS: usize = 10;
const MOST_PERCENT_SLOWER: f64 = 20.0;
const PATIENCE: Duration = Duration::from_secs(30);

/// The events that wait for their call at the sink, by id.
#[derive(Default)]
struct Pending(Mutex<HashMap<String, oneshot::Sender<Instant>>>);

impl Receiver for Pending {
    fn receive(&self, _: &HeaderMap, body: &[u8]) -> Result<()> {
        let event: Value = serde_json::from_slice(body)?;
        // A call may be repeated, and then nothing waits for it.
        if let Some(sender) = self.0.lock().remove(event["id"].as_str().context("no id")?) {
            sender.send(Instant::now()).ok();
        }
        Ok(())
    }
}

#[derive(Default)]
struct Totals {
    latencies: Latencies,
    time: Duration,
}

impl Totals {
    fn rate(&self) -> f64 {
        self.latencies.count() as f64 / self.time.as_secs_f64()
    }
}

pub async fn measure(api: &Api<'_>, many_rules: usize, events_a_round: usize) -> Result<Finding> {
    let (sink, pending) = (Sink::listen((Ipv4Addr::LOCALHOST, 0).into())?, Arc::new(Pending::default()));
    let tenants = [api.suffixed("few"), api.suffixed("many")];
    let listener = include_str!("../../workloads/listener.yaml").replace("SINK_URL", &sink.url);
    let source = |number: usize| listener.replace("EVENT_TYPE", &event_type(number));
    let work = async {
        bulk::save_rules(&tenants[0], FEW_RULES, source).await?;
        // Shows a fault in the set-up, such as a missing --allow-egress, before the long saves.
        tenants[0].run(&bulk::rule_name(0), json!({ "id": "trial" }).to_string()).await?;
        bulk::save_rules(&tenants[1], many_rules, source).await?;
        alternate(&tenants, &pending, WARM_UP_ROUNDS, events_a_round).await?;
        alternate(&tenants, &pending, ROUNDS, events_a_round).await
    };
    let [few, many] = sink.serve_during(pending.clone(), work).await?;

    let latency = (many.latencies.median().div_duration_f64(few.latencies.median()) - 1.0) * 100.0;
    let time = (many.time.div_duration_f64(few.time) - 1.0) * 100.0;
    let describe = |totals: &Totals| format!("median {:.1?}, {:.0}/s", totals.latencies.median(), totals.rate());
    Ok(Finding {
        figures: format!(
            "{FEW_RULES} rules: {}; {many_rules} rules: {}; latency {latency:+.1}%, total time {time:+.1}% \
             (two tenants, {ROUNDS} alternating rounds each of {events_a_round} events, {AT_ONCE} at once)",
            describe(&few),
            describe(&many),
        ),
        checks: Vec::from([(latency, "latency"), (time, "total time")].map(|(percent, what)| {
            (percent <= MOST_PERCENT_SLOWER, format!("{what} grew by more than {MOST_PERCENT_SLOWER}%"))
        })),
    })
}

fn event_type(rule: usize) -> String {
    format!("scale.type-{rule}")
}

async fn alternate(tenants: &[Api<'_>; 2], pending: &Pending, rounds: usize, events: usize) -> Result<[Totals; 2]> {
    let mut totals = <[Totals; 2]>::default();
    for round in 0..rounds {
        // They take turns to go first, so that a server that is still warming up favours neither.
        for side in [round % 2, 1 - round % 2] {
            let start = Instant::now();
            let latencies = bulk::repeat(events, AT_ONCE, async |_| send(&tenants[side], pending).await).await?;
            totals[side].time += start.elapsed();
            totals[side].latencies.extend(latencies);
        }
    }
    Ok(totals)
}

/// Gives the time until the event's execution called the sink.
async fn send(api: &Api<'_>, pending: &Pending) -> Result<Duration> {
    let id = format!("{:032x}", rand::random::<u128>());
    let (sender, call) = oneshot::channel();
    pending.0.lock().insert(id.clone(), sender);
    let event =
        json!({ "specversion": "1.0", "source": "/scale", "type": event_type(0), "id": id, "data": { "id": id } });
    let request = api.request(Method::POST, "/v1/events").header("content-type", "application/cloudevents+json");
    let start = Instant::now();
    let receipt: Value = json_answer(request.body(event.to_string())).await?;
    ensure!(receipt["triggers"] == 1, "one rule listens for the event, but the server answered {receipt}");
    let called = tokio::time::timeout(PATIENCE, call).await;
    Ok(called.with_context(|| format!("an event's execution did not call the sink within {PATIENCE:?}"))?? - start)
}
