//! Calls in flight, capped for each rule. An attempt is recorded only once it has a slot, so that a `once` call which
//! was merely queued is not in doubt after a crash.

use super::running::contain_panic;
use super::{CallRequest, Request, ShardState};
use std::collections::{BTreeMap, VecDeque};
use stepmill_core::{BranchId, CallResult, ExecutionId, RuleKey};
use stepmill_wire::Used;
use tokio::sync::oneshot;

/// Has an entry for each rule with a call in flight or waiting.
#[derive(Default)]
pub struct Slots(BTreeMap<RuleKey, RuleSlots>);

#[derive(Default)]
struct RuleSlots {
    taken: usize,
    waiting: VecDeque<ExecutionId>,
}

impl Slots {
    pub fn has_free(&self, rule: &RuleKey, cap: usize) -> bool {
        self.0.get(rule).is_none_or(|slots| slots.taken < cap)
    }

    pub fn enqueue(&mut self, rule: &RuleKey, id: ExecutionId) {
        self.0.entry(rule.clone()).or_default().waiting.push_back(id);
    }

    pub fn is_idle(&self) -> bool {
        self.0.values().all(|slots| slots.taken == 0)
    }
}

impl ShardState {
    pub(super) fn take_slot(&mut self, id: ExecutionId, branch: BranchId) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        resident.calls.push((branch, None));
        self.slots.0.entry(resident.execution.key.clone()).or_default().taken += 1;
    }

    /// The attempt's record has come back.
    pub(super) fn start_call(&mut self, id: ExecutionId, branch: BranchId) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        let Some(rule) = resident.rule.clone() else { return };
        let Some((_, handle)) = resident.calls.iter_mut().find(|(calling, _)| *calling == branch) else { return };
        let Some(call) = resident.execution.pending_call(&rule.rule, branch) else { return };
        let (sender, abandoned) = oneshot::channel();
        *handle = Some(sender);
        self.requests.push(Request::Call(CallRequest { execution: id, branch, rule, call, abandoned }));
    }

    pub(super) fn record_result(&mut self, id: ExecutionId, branch: BranchId, result: CallResult) {
        let now_us = self.tick();
        let Some(resident) = self.residents.get_mut(&id) else { return };
        let Some(place) = resident.calls.iter().position(|(calling, _)| *calling == branch) else { return };
        let Some(rule) = resident.rule.clone() else { return };
        resident.calls.swap_remove(place);
        if let Some(transition) = contain_panic(|| resident.execution.decide_result(&rule.rule, branch, result, now_us))
        {
            self.advance(Used::Nothing, id, transition);
        }
        self.free_slots(&rule.key, 1);
        self.residents.wake(id);
    }

    pub(super) fn abandon_calls(&mut self, id: ExecutionId) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        let (count, rule) = (std::mem::take(&mut resident.calls).len(), resident.execution.key.clone());
        self.free_slots(&rule, count);
    }

    fn free_slots(&mut self, rule: &RuleKey, count: usize) {
        let Some(slots) = self.slots.0.get_mut(rule) else { return };
        slots.taken -= count;
        self.share_slots(rule);
    }

    /// Offers the free slots to those who wait, in order, before a newcomer can take them.
    fn share_slots(&mut self, rule: &RuleKey) {
        while !self.is_draining
            && let Some(slots) = self.slots.0.get_mut(rule).filter(|slots| slots.taken < self.bounds.calls_per_rule)
        {
            let Some(id) = slots.waiting.pop_front() else {
                if slots.taken == 0 {
                    self.slots.0.remove(rule);
                }
                return;
            };
            let Some(resident) = self.residents.get_mut(&id) else { continue };
            resident.awaits_slot = false;
            self.residents.wake(id);
            if self.may_record()
                && let Some(transition) = self.decide(id).filter(|transition| !transition.is_end())
            {
                self.advance(Used::Nothing, id, transition);
            }
        }
    }
}
