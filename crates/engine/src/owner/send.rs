//! Delivers a batch of the outbox. Whatever goes to `triggers` keeps its order, so a signal follows the start before it.

use super::Context;
use super::perform::persistently;
use crate::shard::{Event, Interruption, Send};
use futures_util::future::try_join_all;
use std::collections::BTreeMap;
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_ports::{Message, Shard, Topic};
use stepmill_rule::Name;
use stepmill_triggers::Occurrence;
use stepmill_wire::{Avro, Command, DeadLetter, Order};

#[derive(Default)]
struct Pending {
    messages: BTreeMap<(Topic, Shard), Vec<Message>>,
    /// By their sender, and whether they reach it too.
    events: BTreeMap<(RuleKey, bool), Vec<(Name, Occurrence)>>,
}

pub async fn send(context: &Context, sends: Vec<Send>) -> Result<(), Interruption> {
    let (log, router) = (&context.parts.log, &context.parts.router);
    let (mut pending, mut ticks, mut letters) = (Pending::default(), Vec::new(), Vec::new());
    let mut kills: BTreeMap<Shard, Vec<(ExecutionId, String, bool)>> = BTreeMap::new();
    for send in sends {
        match send {
            Send::Message { topic, shard, message } => {
                if topic == Topic::Triggers && !pending.events.is_empty() {
                    pending.flush(context).await?;
                }
                pending.messages.entry((topic, shard)).or_default().push(message);
            }
            Send::Event(event) => {
                if pending.messages.keys().any(|(topic, _)| *topic == Topic::Triggers) {
                    pending.flush(context).await?;
                }
                let Event { event_type, occurrence, sender, reaches_sender } = *event;
                pending.events.entry((sender, reaches_sender)).or_default().push((event_type, occurrence));
            }
            Send::Tick(rule, version, tick_us) => ticks.push((rule, version, tick_us)),
            Send::DeadLetter(bytes) => {
                letters.push(DeadLetter::decode(&bytes).map_err(|error| Interruption::Halt(error.to_string()))?)
            }
            Send::KillChild { child, tenant, force } => {
                kills.entry(child.shard(log.shards())).or_default().push((child, tenant, force))
            }
        }
    }
    pending.flush(context).await?;
    if !ticks.is_empty() {
        persistently(|| router.route_ticks(ticks.clone())).await?;
    }
    if !letters.is_empty() {
        persistently(|| router.set_aside(letters.clone())).await?;
    }
    for (shard, children) in kills {
        let triggers_end = persistently(|| log.end_offset(Topic::Triggers, shard)).await?;
        let kill = |(execution, tenant, force)| {
            let command = Command { execution, tenant, triggers_end, order: Order::Kill { force } };
            Message { key: Default::default(), value: command.encode() }
        };
        pending.messages.insert((Topic::Commands, shard), children.into_iter().map(kill).collect());
    }
    pending.flush(context).await
}

impl Pending {
    async fn flush(&mut self, context: &Context) -> Result<(), Interruption> {
        let (log, router, Self { messages, events }) =
            (&context.parts.log, &context.parts.router, std::mem::take(self));
        let appends =
            messages.iter().map(|((topic, shard), batch)| persistently(|| log.append(*topic, *shard, batch.clone())));
        try_join_all(appends).await?;
        let routes = events.iter().map(|((sender, reaches_sender), events)| {
            persistently(|| router.route_events(sender.tenant(), events.clone(), (!*reaches_sender).then_some(sender)))
        });
        try_join_all(routes).await.map(drop)
    }
}
