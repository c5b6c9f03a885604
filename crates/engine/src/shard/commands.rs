//! Obeys `commands`, in offset order. Topics have no mutual order, so a command may overtake its execution's start.

use super::lookup::Lookup;
use super::staging::Refusal;
use super::{Interruption, Purpose, ShardState};
use bytes::Bytes;
use std::collections::VecDeque;
use stepmill_core::Start;
use stepmill_ports::{Entry, Offset, Topic};
use stepmill_wire::{Avro, Body, Command, DecodeError, Order, Used};

/// Few, as nothing says how large their executions are.
const LOADS_AT_ONCE: usize = 16;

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
                // Only gateways write here, so this is a newer release's order, and it was acknowledged.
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
        let can_look_up = || {
            self.progress.kept.len() < self.bounds.kept_commands && waiting.front().is_some_and(|next| self.fits(next))
        };
        self.may_record() && (lookup.is_ready() || lookup.is_empty() && can_look_up())
    }

    fn fits(&self, (_, command): &Staged) -> bool {
        self.has_room() || command.as_ref().is_ok_and(|command| self.is_resident(&command.execution))
    }

    pub(super) fn obey_commands(&mut self) {
        if self.can_obey() && self.commands.lookup.is_empty() {
            let count = self.commands.waiting.iter().take(LOADS_AT_ONCE).take_while(|next| self.fits(next)).count();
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
                Ok(command) => self.obey(used, command, entry.value),
                Err(error) => {
                    let refusal =
                        Refusal { key: None, reason: "undecodable", message: format!("the record is {error}") };
                    self.set_aside(used, Topic::Commands, entry, refusal);
                }
            }
        }
    }

    fn obey(&mut self, used: Used, command: Command, bytes: Bytes) {
        let Command { execution: id, tenant, triggers_end, order: Order::Kill } = command;
        match self.residents.get(&id).map(|resident| &resident.execution) {
            Some(execution) => match execution.decide_kill().filter(|_| execution.key.tenant() == tenant) {
                Some(transition) => self.advance(used, id, transition),
                None => self.emit(used, Body::Passed),
            },
            None if self.progress.triggers < triggers_end => {
                self.emit(used, Body::Kept { execution: id, command: bytes })
            }
            None => self.emit(used, Body::Passed),
        }
        self.residents.unpin(id);
    }

    pub(super) fn is_killed_already(&self, start: &Start, offset: Offset) -> bool {
        let kept = self.progress.kept.get(&start.id).into_iter().flatten();
        kept.filter_map(|bytes| Command::decode(bytes).ok())
            .any(|command| command.tenant == start.key.tenant() && offset < command.triggers_end)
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
