//! Obeys `commands`, in offset order. Topics have no mutual order, so a command may overtake its execution's start.

use super::lookup::Lookup;
use super::residents::Resident;
use super::running::contain_panic;
use super::staging::Refusal;
use super::{Interruption, Purpose, ShardState};
use bytes::Bytes;
use std::collections::VecDeque;
use stepmill_core::{Signal, SignalsFull, Start, Transition};
use stepmill_ports::{Entry, Offset, Topic};
use stepmill_wire::{Avro, Body, Command, DecodeError, Order, Used};

const KEPT_BYTES: usize = 2 << 20;
/// Commands are looked up in groups. Nothing says how large an execution is, so a read counts for this much.
const GROUP: usize = 512;
const LOAD_BYTES: usize = 64 << 10;

type Staged = (Entry, Result<Command, DecodeError>);

#[derive(Default)]
pub struct Commands {
    waiting: VecDeque<Staged>,
    pub lookup: Lookup<Staged>,
}

impl ShardState {
    pub fn wants_commands(&self) -> bool {
        !self.is_draining && self.commands.waiting.is_empty()
    }

    pub fn stage_commands(&mut self, entries: Vec<Entry>) -> Result<(), Interruption> {
        for entry in entries {
            match Command::decode(&entry.value) {
                // Only gateways and engines write here, so this is a newer release's order, and it was acknowledged.
                Err(error @ DecodeError::UnknownSchema { .. }) => {
                    return Err(Interruption::Halt(format!("offset {} of `commands` is {error}", entry.offset)));
                }
                command => self.commands.waiting.push_back((entry, command)),
            }
        }
        Ok(())
    }

    pub(super) fn can_obey(&self) -> bool {
        let Commands { waiting, lookup } = &self.commands;
        let can_look_up = || waiting.front().is_some_and(|next| self.fits(next)) && self.can_keep_more();
        self.may_record() && (lookup.is_ready() || lookup.is_empty() && can_look_up())
    }

    fn fits(&self, (_, command): &Staged) -> bool {
        self.has_room() || command.as_ref().is_ok_and(|command| self.is_resident(&command.execution))
    }

    pub(super) fn obey_commands(&mut self) {
        if self.can_obey() && self.commands.lookup.is_empty() {
            let (mut count, mut bytes) = (0, 0);
            for next in self.commands.waiting.iter().take(GROUP).take_while(|next| self.fits(next)) {
                let is_read = next.1.as_ref().is_ok_and(|command| !self.is_resident(&command.execution));
                (count, bytes) = (count + 1, bytes + next.0.value.len() + if is_read { LOAD_BYTES } else { 0 });
                if bytes >= KEPT_BYTES {
                    break;
                }
            }
            let group: Vec<Staged> = self.commands.waiting.drain(..count).collect();
            let ids = group.iter().filter_map(|(_, command)| Some(command.as_ref().ok()?.execution)).collect();
            self.commands.lookup = Lookup::new(group, self.begin_lookup(Purpose::Commands, ids));
        }
        while self.commands.lookup.is_ready()
            && let Some((entry, command)) = self.commands.lookup.pop()
        {
            self.tick();
            let used = Used::CommandUsed { offset: entry.offset };
            match command {
                Ok(command) => self.obey(used, command, entry),
                Err(error) => {
                    let refusal = Refusal::new(None, "undecodable", format!("the record is {error}"));
                    self.set_aside(used, Topic::Commands, entry, refusal);
                }
            }
        }
    }

    fn obey(&mut self, used: Used, command: Command, entry: Entry) {
        let Command { execution: id, tenant, triggers_end, order } = command;
        let is_early = self.progress.triggers < triggers_end && matches!(order, Order::Kill { .. } | Order::Signal(_));
        match self.residents.get(&id) {
            None if is_early => self.emit(used, Body::Kept { execution: id, command: entry.value }),
            Some(resident) if resident.execution.key.tenant() == tenant => {
                match decide_order(resident, order, self.now_us) {
                    Ok(transition) => self.advance_or_pass(used, id, transition),
                    Err(full) => {
                        let refusal =
                            Refusal::new(Some(&resident.execution.key), "limit", format!("a signal for {id}: {full}"));
                        self.set_aside(used, Topic::Commands, entry, refusal);
                    }
                }
            }
            _ => self.emit(used, Body::Passed),
        }
        self.residents.unpin(id);
    }

    /// The signals that overtook this start, and whether a kill did.
    pub(super) fn early_orders(&self, start: &Start, offset: Offset) -> (Vec<Signal>, bool) {
        let (mut signals, mut is_killed) = (Vec::new(), false);
        let kept =
            self.progress.kept.get(&start.id).into_iter().flatten().filter_map(|bytes| Command::decode(bytes).ok());
        for command in kept.filter(|command| command.tenant == start.key.tenant() && offset < command.triggers_end) {
            match command.order {
                Order::Signal(signal) => signals.push(signal),
                order => is_killed |= matches!(order, Order::Kill { .. }),
            }
        }
        (signals, is_killed)
    }

    /// They are written with every checkpoint.
    fn can_keep_more(&self) -> bool {
        let kept = || self.progress.kept.values().flatten();
        kept().count() < self.bounds.kept_commands && kept().map(Bytes::len).sum::<usize>() < KEPT_BYTES
    }

    /// Drops the commands whose execution can no longer be on its way.
    pub(super) fn forget_kept_commands(&mut self) {
        let triggers = self.progress.triggers;
        self.progress.kept.retain(|_, commands| {
            commands.retain(|bytes| Command::decode(bytes).is_ok_and(|command| triggers < command.triggers_end));
            !commands.is_empty()
        });
    }
}

fn decide_order(resident: &Resident, order: Order, now_us: i64) -> Result<Option<Transition>, SignalsFull> {
    let (execution, Some(rule)) = (&resident.execution, resident.rule.as_deref().map(|version| &version.rule)) else {
        return Ok(None);
    };
    Ok(match order {
        Order::Kill { force } => execution.decide_kill(force),
        Order::Flow { nudge } => execution.decide_nudge(nudge),
        Order::Resume { resumes } => execution.decide_resume(resumes),
        Order::Signal(signal) => execution.decide_signal(signal)?,
        Order::Callback { ticket, report } => contain_panic(|| execution.decide_report(rule, ticket, report, now_us)),
        Order::Reply(ending) => contain_panic(|| execution.decide_child_ending(rule, ending, now_us)),
    })
}
