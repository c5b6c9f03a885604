//! How a row is stored: its key, and a cell that holds its stamp, its expiry and its value.

use std::time::Duration;

use bytes::{Buf, Bytes};
use fjall::compaction::filter::{CompactionFilter, CompactionFilterResult, Context, Factory, ItemAccessor, Verdict};
use stepmill_ports::{Clock, SystemClock, Table};

use crate::Fault;

const HEADER_BYTES: usize = 8 + 8;
const NEVER: i64 = 0;
const SECOND_US: i64 = 1_000_000;
/// For how long a deleted or expired row still defeats a late write with an earlier stamp.
const GRACE_US: i64 = 3600 * SECOND_US;

/// With an empty `row`, this is the prefix of the partition's rows, and the key of the partition's tombstone.
pub(crate) fn row_key(table: Table, partition: &[u8], row: &[u8]) -> Bytes {
    [table.name().as_bytes(), b"/", &(partition.len() as u16).to_be_bytes(), partition, row].concat().into()
}

/// A tombstone has no value, and expired when it was written.
#[derive(Clone)]
pub(crate) struct Cell {
    pub stamp: i64,
    expires_us: i64,
    pub bytes: Bytes,
}

impl Cell {
    pub fn put(stamp: i64, value: &[u8], ttl: Option<Duration>, now_us: i64) -> Self {
        let expires_us = ttl.map_or(NEVER, |ttl| {
            let seconds = ttl.as_secs_f64().ceil().max(1.0) as i64;
            now_us.saturating_add(seconds.saturating_mul(SECOND_US))
        });
        Self::new(stamp, expires_us, value)
    }

    pub fn tombstone(stamp: i64, now_us: i64) -> Self {
        Self::new(stamp, now_us, &[])
    }

    fn new(stamp: i64, expires_us: i64, value: &[u8]) -> Self {
        Self { stamp, expires_us, bytes: [&stamp.to_be_bytes(), &expires_us.to_be_bytes(), value].concat().into() }
    }

    pub fn decode(bytes: impl Into<Bytes>) -> Result<Self, Fault> {
        let bytes = bytes.into();
        let mut header = bytes.get(..HEADER_BYTES).ok_or(Fault::Damaged("a row"))?;
        Ok(Self { stamp: header.get_i64(), expires_us: header.get_i64(), bytes })
    }

    fn is_tombstone(&self) -> bool {
        self.bytes.len() == HEADER_BYTES
    }

    pub fn live_value(&self, now_us: i64) -> Option<Bytes> {
        let is_live = !self.is_tombstone() && (self.expires_us == NEVER || now_us < self.expires_us);
        is_live.then(|| self.bytes.slice(HEADER_BYTES..))
    }

    /// As in CQL: the later stamp, and on a tie a tombstone, then the later expiry, then the larger value.
    pub fn beats(&self, other: &Cell) -> bool {
        self.rank() > other.rank()
    }

    fn rank(&self) -> (i64, bool, i64, &[u8]) {
        (self.stamp, self.is_tombstone(), self.expires_us, &self.bytes[HEADER_BYTES..])
    }

    fn is_past_grace(&self, now_us: i64) -> bool {
        self.expires_us != NEVER && self.expires_us < now_us - GRACE_US
    }
}

/// Has compaction drop expired values and old tombstones.
pub(crate) struct DropExpired;

impl Factory for DropExpired {
    fn name(&self) -> &str {
        "drop-expired"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(ExpiredAt(SystemClock.now_us()))
    }
}

struct ExpiredAt(i64);

impl CompactionFilter for ExpiredAt {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> CompactionFilterResult {
        let is_due = Cell::decode(item.value()?).is_ok_and(|cell| cell.is_past_grace(self.0));
        // `Remove` rather than `Destroy`, which would bring back an older version from a deeper level.
        Ok(if is_due { Verdict::Remove } else { Verdict::Keep })
    }
}
