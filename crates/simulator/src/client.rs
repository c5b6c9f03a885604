//! What a gateway does for users, workers and operators.

use crate::World;
use crate::log::SimulatedLog;
use crate::network::Link;
use crate::world::TENANT;
use bytes::Bytes;
use std::sync::Arc;
use stepmill_core::{ExecutionId, Report, RuleKey, Signal, SignedLink};
use stepmill_ports::{Clock, Message, Shard, Topic};
use stepmill_triggers::Router;
use stepmill_wire::{Avro, Order, Trigger};

impl World {
    pub async fn put_rule(&self, rule: &str, source: &str) {
        let log = Arc::new(SimulatedLog::new(self.broker.clone(), Link::new(&self.network, 0, true)));
        let (store, clock, retention) = (self.store.clone(), self.network.clone(), self.setup.settings.retention);
        let router = Router::new(log, store, clock, self.definitions.clone(), retention);
        if let Err(error) = router.save_rule(&RuleKey::new(TENANT, rule), source).await {
            panic!("{error}\n{source}");
        }
    }

    pub async fn put_secret(&self, name: &str, value: &str) {
        self.definitions.put_secret(TENANT, name, value).await.expect("the store is up");
    }

    /// Without an event id, one is minted, as a gateway would.
    pub fn trigger_for(&self, rule: &str, event_id: Option<&str>, payload: &str) -> (ExecutionId, Trigger) {
        let key = RuleKey::new(TENANT, rule);
        let mint = || ExecutionId::mint(&key, self.network.now_us(), self.network.below(u64::MAX).into());
        let execution = event_id.map_or_else(mint, |id| ExecutionId::for_event(&key, id));
        let (id, minted) = (event_id.map_or_else(|| execution.to_string(), Into::into), event_id.is_none());
        let (tenant, rule, payload, kind) = (TENANT.into(), rule.into(), payload.into(), "kafka".into());
        (execution, Trigger { tenant, rule, id, payload, kind, minted, ..Trigger::default() })
    }

    pub fn trigger(&self, rule: &str, event_id: Option<&str>, payload: &str) -> ExecutionId {
        let (id, trigger) = self.trigger_for(rule, event_id, payload);
        self.deliver(id, &trigger, id.shard(self.setup.shards));
        id
    }

    pub fn deliver(&self, id: ExecutionId, trigger: &Trigger, shard: Shard) {
        self.acknowledged.lock().insert(id);
        self.publish(Topic::Triggers, shard, trigger.encode());
    }

    pub fn publish(&self, topic: Topic, shard: Shard, value: Bytes) {
        self.broker.land(topic, shard, &[Message { key: Bytes::new(), value }]);
    }

    pub fn kill(&self, id: ExecutionId) {
        self.broker.command(id, Order::Kill { force: false });
    }

    pub fn kill_by_force(&self, id: ExecutionId) {
        self.broker.command(id, Order::Kill { force: true });
    }

    /// `resumes` is how often the operator has seen it resumed.
    pub fn resume(&self, id: ExecutionId, resumes: u32) {
        self.broker.command(id, Order::Resume { resumes });
    }

    pub fn signal(&self, id: ExecutionId, name: &str, data: i64, key: Option<&str>) {
        let signal = Signal { name: name.into(), data: data.into(), key: key.map(Into::into) };
        self.broker.command(id, Order::Signal(signal));
    }

    pub fn signal_object(&self, rule: &str, object: &str, name: &str, event_id: &str, payload: &str) {
        let (id, trigger) = self.trigger_for(rule, Some(event_id), payload);
        let trigger = Trigger { object: Some(object.into()), signal: Some(name.into()), ..trigger };
        self.publish(Topic::Triggers, id.shard(self.setup.shards), trigger.encode());
    }

    /// Posts to the link that the latest call with one was sent. A signal's link takes no report.
    pub fn follow_link(&self, report: Report) {
        match self.calls().iter().rev().find_map(|call| self.service.link_in(&call.input)).expect("a call had a link") {
            SignedLink::Callback { execution, ticket, .. } => {
                self.broker.command(execution, Order::Callback { ticket, report })
            }
            SignedLink::Signal { execution, name, data, key, .. } => {
                self.broker.command(execution, Order::Signal(Signal { name, data, key: Some(key) }))
            }
        }
    }
}
