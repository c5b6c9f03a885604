use super::{Cursor, Listing, Subject};
use crate::{TableError, codec, executions};
use futures_util::future::try_join_all;
use std::collections::BTreeSet;
use std::ops::Bound;
use stepmill_core::{ExecutionId, RuleKey, State, Summary};
use stepmill_ports::{Order, Row, Scan, Store, Table};

/// An answer may be short, with a cursor, once it has this much in it or has checked this many hints.
const ANSWER_BYTES: usize = 8 << 20;
const MOST_HINTS: usize = 10_000;
const BUCKETS_AT_ONCE: usize = 16;
const ROWS_AT_ONCE: usize = 64;
/// By then the rows that were written with a directory entry have surely landed.
const SETTLED_US: i64 = 3_600_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Filter<'a> {
    pub tenant: &'a str,
    pub rule: Option<&'a str>,
    pub object: Option<&'a str>,
    /// One of these.
    pub states: &'a [State],
}

pub struct Page {
    pub items: Vec<Summary>,
    pub next: Option<Cursor>,
}

impl Filter<'_> {
    fn matches(&self, summary: &Summary) -> bool {
        summary.key.tenant() == self.tenant
            && self.rule.is_none_or(|rule| summary.key.rule() == rule)
            && self.object.is_none_or(|object| summary.object.as_deref() == Some(object))
            && self.states.contains(&summary.state)
    }

    fn listing(&self, state: State) -> Option<Listing<'_>> {
        let subject = self.object.map(Subject::Object).or(self.rule.map(Subject::Rule)).unwrap_or(Subject::All);
        // The live listing has the queued executions too.
        let listed = |wanted: State| if wanted.has_ended() { wanted } else { State::Processing };
        self.states.iter().any(|wanted| listed(*wanted) == state).then_some(Listing {
            tenant: self.tenant,
            subject,
            state,
        })
    }
}

pub async fn list(
    store: &dyn Store,
    shards: u32,
    filter: Filter<'_>,
    mut before: Option<Cursor>,
    limit: usize,
    now_us: i64,
) -> Result<Page, TableError> {
    let (mut items, mut bytes, mut checked) = (Vec::new(), 0, 0);
    loop {
        // One more than fits, to tell whether there is a next page.
        let wanted = (limit + 1).max(checked);
        let hints = Reader { store, before, wanted, now_us }.hints(filter).await?;
        for hints in hints.chunks(ROWS_AT_ONCE) {
            let ids: Vec<_> = hints.iter().map(|hint| hint.id).collect();
            for execution in executions::read_many(store, shards, &ids).await? {
                let (place, summary) =
                    (Cursor { started_us: execution.started_us, id: execution.id }, execution.summary());
                // An expired execution's id may have been used again, with a new start time.
                if !hints.contains(&place) || !filter.matches(&summary) {
                    continue;
                }
                if items.len() == limit || bytes > ANSWER_BYTES {
                    return Ok(Page { items, next: before });
                }
                bytes += summary.output.size() + summary.failure.as_ref().map_or(0, |failure| failure.response.size());
                items.push(summary);
                before = Some(place);
            }
            before = hints.last().copied();
        }
        checked += hints.len();
        if hints.len() < wanted || checked >= MOST_HINTS {
            return Ok(Page { items, next: before.filter(|_| hints.len() == wanted) });
        }
    }
}

/// Includes every unended execution of the rule and object that has left its engine's memory, and may include others.
pub async fn live_of_object(
    store: &dyn Store,
    rule: &RuleKey,
    object: &str,
    now_us: i64,
) -> Result<Vec<ExecutionId>, TableError> {
    let listing = Listing { tenant: rule.tenant(), subject: Subject::Object(object), state: State::Processing };
    let hints = Reader { store, before: None, wanted: usize::MAX, now_us }.read_listing(listing).await?;
    Ok(hints.into_iter().map(|hint| hint.id).filter(|id| id.is_routed_like(rule)).collect())
}

struct Reader<'a> {
    store: &'a dyn Store,
    before: Option<Cursor>,
    wanted: usize,
    now_us: i64,
}

impl Reader<'_> {
    /// Newest first. Fewer than `wanted` means that there are no more.
    async fn hints(&self, filter: Filter<'_>) -> Result<Vec<Cursor>, TableError> {
        let mut hints = BTreeSet::new();
        // The live listing is read first, so that an execution which ends meanwhile is found in one or the other.
        for has_ended in [false, true] {
            let states = State::ALL.into_iter().filter(|state| state.has_ended() == has_ended);
            let reads = states.filter_map(|state| filter.listing(state)).map(|listing| self.read_listing(listing));
            hints.extend(try_join_all(reads).await?.into_iter().flatten());
        }
        Ok(hints.into_iter().rev().take(self.wanted).collect())
    }

    async fn read_listing(&self, listing: Listing<'_>) -> Result<BTreeSet<Cursor>, TableError> {
        let directory = listing.directory_key(self.before.map_or(i64::MAX, |before| before.bucket()));
        let upper = Bound::Included(directory.row);
        let mut scan = Scan { upper, order: Order::Descending, ..Scan::of(Table::Listings, directory.partition, 2) };
        let mut hints = BTreeSet::new();
        loop {
            let buckets = self.store.scan(scan.clone()).await?;
            let reads = buckets.iter().map(|bucket| self.read_bucket(listing, bucket));
            hints.extend(try_join_all(reads).await?.into_iter().flatten());
            match buckets.last() {
                Some(last) if buckets.len() == scan.limit && hints.len() < self.wanted => {
                    (scan.upper, scan.limit) = (Bound::Excluded(last.key.clone()), BUCKETS_AT_ONCE);
                }
                _ => return Ok(hints),
            }
        }
    }

    /// Rows are in the order of their slots only, so a slot is read whole.
    async fn read_bucket(&self, listing: Listing<'_>, entry: &Row) -> Result<BTreeSet<Cursor>, TableError> {
        let bucket = codec::leading_number(Table::Listings, &entry.key)?;
        let slot_start = |slot: i64| codec::join(&[&slot.to_be_bytes()]);
        let upper = self.before.map_or(Bound::Unbounded, |before| Bound::Excluded(slot_start(before.slot() + 1)));
        let partition = listing.bucket_partition(bucket);
        let mut scan = Scan { upper, order: Order::Descending, ..Scan::of(Table::Listings, partition, 8) };
        let mut hints = BTreeSet::new();
        loop {
            let rows = self.store.scan(scan.clone()).await?;
            for row in &rows {
                let places: Vec<Cursor> = codec::decode(Table::Listings, &row.value)?;
                hints.extend(places.into_iter().filter(|place| self.before.is_none_or(|before| *place < before)));
            }
            let Some(last) = rows.last().filter(|_| rows.len() == scan.limit) else { break };
            if hints.len() >= self.wanted {
                scan.lower = Bound::Included(slot_start(codec::leading_number(Table::Listings, &last.key)?));
            }
            (scan.upper, scan.limit) = (Bound::Excluded(last.key.clone()), (scan.limit * 4).min(1024));
        }
        // A live listing's directory cannot expire, so its readers prune it. A later write has a later stamp, and wins.
        let read_whole = self.before.is_none_or(|before| before.bucket() > bucket);
        if hints.is_empty() && read_whole && !listing.state.has_ended() && entry.stamp + SETTLED_US < self.now_us {
            self.store.write(&[codec::delete(listing.directory_key(bucket), entry.stamp + 1)]).await?;
        }
        Ok(hints)
    }
}
