//! The shard's place in `steps`: which records count, and which of its own are still on their way.

use super::Interruption;
use super::effects::Effect;
use bytes::{Bytes, BytesMut};
use std::collections::VecDeque;
use stepmill_core::ExecutionId;
use stepmill_ports::{Entry, Message, Offset};
use stepmill_tables::checkpoints::Checkpoint;
use stepmill_wire::{Avro, Body, DecodeError, Record};

/// Small records share an allocation.
const ARENA_BYTES: usize = 16 << 10;

pub struct Journal {
    /// The offset of the latest claim.
    pub epoch: Offset,
    /// Of the last record applied.
    pub sequence: i64,
    pub stamp: i64,
    unconfirmed: VecDeque<Unconfirmed>,
    /// Just past the last of this owner's records that has come back.
    pub confirmed_end: Offset,
    outgoing: Vec<Message>,
    scratch: Vec<u8>,
    arena: BytesMut,
}

pub struct Unconfirmed {
    bytes: Bytes,
    pub execution: Option<ExecutionId>,
    pub effects: Vec<Effect>,
}

impl Journal {
    pub fn at(checkpoint: &Checkpoint) -> Self {
        Self {
            epoch: checkpoint.epoch,
            sequence: checkpoint.sequence,
            stamp: checkpoint.stamp,
            unconfirmed: VecDeque::new(),
            confirmed_end: checkpoint.steps,
            outgoing: Vec::new(),
            scratch: Vec::new(),
            arena: BytesMut::new(),
        }
    }

    pub fn in_flight(&self) -> usize {
        self.unconfirmed.len()
    }

    pub fn confirmed_sequence(&self) -> i64 {
        self.sequence - self.unconfirmed.len() as i64
    }

    pub fn encode(&mut self, record: &Record) -> Bytes {
        self.scratch.clear();
        record.encode_into(&mut self.scratch);
        if self.scratch.len() > ARENA_BYTES {
            return std::mem::take(&mut self.scratch).into();
        }
        if self.arena.capacity() < self.scratch.len() {
            self.arena = BytesMut::with_capacity(ARENA_BYTES);
        }
        self.arena.extend_from_slice(&self.scratch);
        self.arena.split().freeze()
    }

    pub fn push(&mut self, message: Message, execution: Option<ExecutionId>, effects: Vec<Effect>) {
        self.sequence += 1;
        self.unconfirmed.push_back(Unconfirmed { bytes: message.value.clone(), execution, effects });
        self.outgoing.push(message);
    }

    pub fn take_outgoing(&mut self) -> Option<Vec<Message>> {
        (!self.outgoing.is_empty()).then(|| std::mem::take(&mut self.outgoing))
    }

    /// Gives the record if the entry is the one awaited. It holds its epoch and sequence, so equal bytes prove that.
    pub fn confirm(&mut self, entry: &Entry) -> Result<Option<Unconfirmed>, Interruption> {
        if self.unconfirmed.front().is_some_and(|awaited| awaited.bytes == entry.value) {
            self.confirmed_end = entry.offset + 1;
            return Ok(self.unconfirmed.pop_front());
        }
        match decode(entry)? {
            Some(Record { body: Body::Claim, .. }) => Err(Interruption::Restart("a later claim was made".into())),
            Some(record) if record.epoch == self.epoch && record.sequence > self.confirmed_sequence() => {
                Err(Interruption::Restart("one of its records was lost on the way to the log".into()))
            }
            _ => Ok(None),
        }
    }

    /// For replay: gives the entry's record if it bears the latest claim's epoch and the next sequence number.
    pub fn count(&mut self, entry: &Entry) -> Result<Option<Record>, Interruption> {
        let Some(record) = decode(entry)? else { return Ok(None) };
        if matches!(record.body, Body::Claim) {
            self.epoch = entry.offset;
            return Ok(None);
        }
        let counts = record.epoch == self.epoch && record.sequence == self.sequence + 1;
        self.sequence += i64::from(counts);
        Ok(counts.then_some(record))
    }
}

fn decode(entry: &Entry) -> Result<Option<Record>, Interruption> {
    match Record::decode(&entry.value) {
        Ok(record) => Ok(Some(record)),
        Err(DecodeError::NotAvro | DecodeError::NeedsRegistry) => {
            tracing::warn!(offset = entry.offset, "passing over a message on `steps` that no engine wrote");
            Ok(None)
        }
        Err(error) => Err(Interruption::Halt(format!("the record at offset {} of `steps` is {error}", entry.offset))),
    }
}
