use super::{Letter, LetterCursor, LetterId, LetterSummary, Listing};
use crate::{RouteError, Router};
use bytes::Bytes;
use futures_util::future::try_join_all;
use std::ops::Bound;
use stepmill_definitions::Page;
use stepmill_ports::{Order, Scan, Table};
use stepmill_tables::codec;
use stepmill_wire::{Avro, Trigger};

const TABLE: Table = Table::DeadLetters;
const BUCKETS_AT_ONCE: usize = 16;

impl Router {
    pub async fn dead_letter(&self, tenant: &str, id: LetterId) -> Result<Option<Letter>, RouteError> {
        let rows = self.store.get(&[id.summary_key(tenant), id.record_key(tenant)]).await?;
        let [Some(summary), Some(record)] = &rows[..] else { return Ok(None) };
        let (summary, record): (LetterSummary, Bytes) = (codec::decode(TABLE, summary)?, codec::decode(TABLE, record)?);
        Ok(Some(Letter { trigger: trigger_in(&record, tenant, summary.rule.as_deref()), summary, record }))
    }

    /// Newest first. A page may be short without being the last.
    pub async fn list_dead_letters(
        &self,
        tenant: &str,
        rule: Option<&str>,
        before: Option<LetterCursor>,
        limit: usize,
    ) -> Result<Page<LetterSummary, LetterCursor>, RouteError> {
        // One more than fits, to tell whether there is a next page.
        let mut places = self.places(Listing { tenant, rule }, before, limit + 1).await?;
        let next = (places.len() > limit).then(|| places[limit - 1]);
        places.truncate(limit);
        let keys = Vec::from_iter(places.iter().map(|place| place.id.summary_key(tenant)));
        let mut items = Vec::new();
        for (place, row) in places.into_iter().zip(self.store.get(&keys).await?) {
            let summary: Option<LetterSummary> = row.map(|row| codec::decode(TABLE, &row)).transpose()?;
            // A letter that was repeated has a place for each time, and its summary says which counts.
            items.extend(summary.filter(|summary| summary.place() == place));
        }
        Ok(Page { items, next })
    }

    /// At least `wanted`, unless there are no more.
    async fn places(
        &self,
        listing: Listing<'_>,
        before: Option<LetterCursor>,
        wanted: usize,
    ) -> Result<Vec<LetterCursor>, RouteError> {
        let newest = |partition, upper, limit| {
            self.store.scan(Scan { upper, order: Order::Descending, ..Scan::of(TABLE, partition, limit) })
        };
        let mut last_bucket = before.map_or(Bound::Unbounded, |before| Bound::Included(before.bucket()));
        let last_row = before.map_or(Bound::Unbounded, |before| Bound::Excluded(before.row()));
        let mut places = Vec::new();
        loop {
            let buckets = newest(listing.directory(), last_bucket, BUCKETS_AT_ONCE).await?;
            let missing = wanted - places.len();
            let scans = buckets.iter().map(|bucket| newest(listing.bucket(&bucket.key), last_row.clone(), missing));
            for row in try_join_all(scans).await?.into_iter().flatten() {
                let (time_us, id) = (codec::leading_number(TABLE, &row.key)?, codec::decode(TABLE, &row.value)?);
                places.push(LetterCursor { time_us, id });
            }
            match buckets.get(BUCKETS_AT_ONCE - 1) {
                Some(oldest) if places.len() < wanted => last_bucket = Bound::Excluded(oldest.key.clone()),
                _ => return Ok(places),
            }
        }
    }
}

/// A record from a user's own topic may look like any rule's trigger, so the names must agree with the letter's.
pub fn trigger_in(record: &[u8], tenant: &str, rule: Option<&str>) -> Option<Trigger> {
    Trigger::decode(record).ok().filter(|trigger| trigger.tenant == tenant && trigger.rule == rule.unwrap_or_default())
}
