use super::{LetterId, LetterSummary, Listing};
use crate::outbox::ByShard;
use crate::{DEFAULT_TENANT, RouteError, Router, shorten};
use bytes::Bytes;
use futures_util::future::try_join;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use stepmill_core::RuleKey;
use stepmill_ports::{Key, Message, Table, Topic};
use stepmill_rule::limits::{EVENT_ID_BYTES, NAME_BYTES};
use stepmill_tables::codec;
use stepmill_wire::{Avro, DeadLetter};

const MESSAGE_BYTES: usize = 4096;
const SENT_RECORD_BYTES: usize = 16 << 20;

/// Fits in a row, and is more than any trigger that could start a rule.
const STORED_RECORD_BYTES: usize = 10 << 20;

impl Router {
    /// Returns when the letters are durable. A repeat of a letter is listed once.
    pub async fn set_aside(&self, letters: Vec<DeadLetter>) -> Result<(), RouteError> {
        if letters.is_empty() {
            return Ok(());
        }
        let (mut messages, mut contents, mut listings) = (ByShard::new(), BTreeMap::new(), BTreeMap::new());
        for mut letter in letters {
            shorten(&mut letter.message, MESSAGE_BYTES);
            letter.record.truncate(SENT_RECORD_BYTES);
            let key = letter.tenant.as_ref().zip(letter.rule.as_ref()).map(|(tenant, rule)| RuleKey::new(tenant, rule));
            let shard = key.as_ref().map_or(0, |key| key.shard(self.log.shards()));
            let key = key.map_or_else(Bytes::new, |key| key.to_string().into());
            messages.entry(shard).or_default().push(Message { key, value: letter.encode() });

            let (tenant, summary) = (letter.tenant.as_deref().unwrap_or(DEFAULT_TENANT), summarise(&letter));
            let record = letter.record.slice(..letter.record.len().min(STORED_RECORD_BYTES));
            contents.insert(summary.id.record_key(tenant), codec::encode_sized(&record, record.len() + 8));
            contents.insert(summary.id.summary_key(tenant), codec::encode(&summary));
            let place = summary.place();
            for rule in [None].into_iter().chain(letter.rule.as_deref().map(Some)) {
                let (listing, table) = (Listing { tenant, rule }, Table::DeadLetters);
                let entry = Key { table, partition: listing.bucket(&place.bucket()), row: place.row() };
                listings.insert(entry, codec::encode(&place.id));
                listings.insert(Key { table, partition: listing.directory(), row: place.bucket() }, codec::encode(&()));
            }
        }
        let store = async {
            // In this order, so that what is listed can be read.
            for rows in [contents, listings] {
                let (stamp, ttl) = (self.clock.now_us(), Some(self.retention));
                let writes = Vec::from_iter(rows.into_iter().map(|(key, value)| codec::put(key, stamp, value, ttl)));
                self.store.write(&writes).await?;
            }
            Ok(())
        };
        try_join(self.append(Topic::DeadLetters, messages), store).await.map(drop)
    }
}

fn summarise(letter: &DeadLetter) -> LetterSummary {
    let DeadLetter { tenant, rule, reason, message, topic, partition, offset, time_us, record } = letter;
    let identity = codec::encode(&(tenant, rule, reason, topic, partition, offset));
    let hash = Sha256::new().chain_update(identity).chain_update(record).finalize();
    let trigger = super::read::trigger_in(record, tenant.as_deref().unwrap_or(DEFAULT_TENANT), rule.as_deref());
    let labels = trigger.map(|mut trigger| {
        shorten(&mut trigger.kind, NAME_BYTES);
        shorten(&mut trigger.id, EVENT_ID_BYTES);
        (trigger.kind, trigger.id)
    });
    let (kind, event_id) = labels.unzip();
    LetterSummary {
        id: LetterId(std::array::from_fn(|index| hash[index])),
        // Keys sort as bytes.
        time_us: 0.max(*time_us),
        rule: rule.clone(),
        reason: reason.clone(),
        message: message.clone(),
        topic: topic.clone(),
        partition: *partition,
        offset: *offset,
        kind,
        event_id,
    }
}
