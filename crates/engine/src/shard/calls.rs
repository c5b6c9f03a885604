//! Calls in flight, capped for each rule. An attempt is recorded only once it has a slot, so that a `once` call which
//! was merely queued is not in doubt after a crash.

use super::running::contain_panic;
use super::{CallRequest, Request, ShardState};
use std::collections::{BTreeMap, BTreeSet};
use stepmill_core::{BranchId, CallResult, Execution, ExecutionId, RuleKey};
use stepmill_wire::Used;
use tokio::sync::oneshot;

#[derive(Default)]
pub struct Slots {
    /// Has an entry for each rule with a call in flight or waiting.
    rules: BTreeMap<RuleKey, RuleSlots>,
    /// The rules that have a free slot, and somebody who waits for one.
    freed: Vec<RuleKey>,
}

#[derive(Default)]
struct RuleSlots {
    taken: usize,
    /// By start time. If all took turns, all would hold their replies at once and none would end.
    waiting: BTreeSet<(i64, ExecutionId)>,
}

/// From the attempt's record to the result.
pub struct CallInFlight {
    branch: BranchId,
    /// The record's sequence number, which tells this call's answer from that of an abandoned one.
    attempt: i64,
    /// Dropping it abandons the call.
    _handle: Option<oneshot::Sender<()>>,
}

impl Slots {
    pub fn has_free(&self, rule: &RuleKey, cap: usize) -> bool {
        self.rules.get(rule).is_none_or(|slots| slots.taken < cap)
    }

    pub fn enqueue(&mut self, execution: &Execution) {
        self.rules.entry(execution.key.clone()).or_default().waiting.insert((execution.started_us, execution.id));
    }

    pub fn is_idle(&self) -> bool {
        self.rules.values().all(|slots| slots.taken == 0)
    }

    fn free(&mut self, rule: &RuleKey) {
        let Some(slots) = self.rules.get_mut(rule) else { return };
        slots.taken -= 1;
        if !slots.waiting.is_empty() {
            self.freed.push(rule.clone());
        } else if slots.taken == 0 {
            self.rules.remove(rule);
        }
    }
}

impl ShardState {
    pub(super) fn take_slot(&mut self, id: ExecutionId, branch: BranchId, attempt: i64) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        resident.calls.push(CallInFlight { branch, attempt, _handle: None });
        self.slots.rules.entry(resident.execution.key.clone()).or_default().taken += 1;
    }

    /// The attempt's record has come back.
    pub(super) fn start_call(&mut self, id: ExecutionId, attempt: i64) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        let Some(rule) = resident.rule.clone() else { return };
        let Some(in_flight) = resident.calls.iter_mut().find(|call| call.attempt == attempt) else { return };
        let Some(call) = resident.execution.pending_call(&rule.rule, in_flight.branch) else { return };
        let (handle, abandoned) = oneshot::channel();
        in_flight._handle = Some(handle);
        self.requests.push(Request::Call(CallRequest { execution: id, attempt, rule, call, abandoned }));
    }

    pub(super) fn record_result(&mut self, id: ExecutionId, attempt: i64, result: CallResult) {
        let now_us = self.tick();
        let Some(resident) = self.residents.get(&id) else { return };
        let Some((call, rule)) = resident.calls.iter().find(|call| call.attempt == attempt).zip(resident.rule.as_ref())
        else {
            return;
        };
        // The transition moves the branch on, which frees the slot.
        if let Some(transition) =
            contain_panic(|| resident.execution.decide_result(&rule.rule, call.branch, result, now_us))
        {
            self.advance(Used::Nothing, id, transition);
        }
        self.residents.wake(id);
    }

    pub(super) fn end_call(&mut self, id: ExecutionId, branch: BranchId) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        if let Some(place) = resident.calls.iter().position(|call| call.branch == branch) {
            resident.calls.swap_remove(place);
            self.slots.free(&resident.execution.key);
        }
    }

    pub(super) fn can_share_slots(&self) -> bool {
        !self.slots.freed.is_empty() && self.may_record()
    }

    /// Offers the free slots to those who wait, in order, before a newcomer can take them.
    pub(super) fn share_slots(&mut self) {
        while self.can_share_slots()
            && let Some(rule) = self.slots.freed.pop()
        {
            while let Some(slots) =
                self.slots.rules.get_mut(&rule).filter(|slots| slots.taken < self.bounds.calls_per_rule)
            {
                match slots.waiting.pop_first() {
                    Some((_, id)) => self.offer_slot(id),
                    None if slots.taken == 0 => _ = self.slots.rules.remove(&rule),
                    None => break,
                }
            }
        }
    }

    fn offer_slot(&mut self, id: ExecutionId) {
        if let Some(transition) = self.decide(id) {
            self.advance(Used::Nothing, id, transition);
        }
        self.residents.wake(id);
    }
}
