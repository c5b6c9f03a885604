//! Tests on real servers. `adapters` holds the logs and stores to their contracts. The other modules drive the
//! `stepmill` binary from outside, most of them once embedded and once on Kafka and CQL.

mod adapters;
mod harness;

mod access;
mod calls;
mod command_line;
mod crashes;
mod executions;
mod failover;
mod github;
mod kafka_outage;
mod kafka_producers;
mod kill;
mod operations;
mod rules;
mod secrets;
mod webhook_bodies;
mod webhooks;

/// A rule whose output is its event.
const ECHO: &str = "
triggers:
  - webhook: { verify: none }
steps:
  - set:
      seen: ${{ event }}
output: ${{ vars.seen }}
";

/// A rule that runs until it is killed.
const SLEEPER: &str = "
steps:
  - id: nap
    sleep: 1d
";
