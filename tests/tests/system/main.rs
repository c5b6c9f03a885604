//! Tests on real servers. `adapters` holds the logs and stores to their contracts. The other modules drive the
//! `stepmill` binary from outside, most of them once embedded and once on Kafka and CQL.

mod adapters;
mod harness;

mod access;
mod callbacks;
mod calls;
mod check;
mod children;
mod command_line;
mod crashes;
mod dead_letters;
mod events;
mod examples;
mod executions;
mod failover;
mod flow_control;
mod github;
mod kafka_outage;
mod kafka_producers;
mod kafka_registry;
mod kafka_topics;
mod kill;
mod operations;
mod producers;
mod reloading;
mod resume_restart;
mod rules;
mod schedules;
mod secrets;
mod signals;
mod sources;
mod state;
mod webhook_bodies;
mod webhook_senders;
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
