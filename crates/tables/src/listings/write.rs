use super::{Cursor, Listing, Subject};
use crate::{Batch, codec};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use stepmill_core::{Execution, State};

fn cursor(execution: &Execution) -> Cursor {
    Cursor { started_us: execution.started_us, id: execution.id }
}

fn listings(execution: &Execution, state: State) -> impl Iterator<Item = Listing<'_>> {
    let subjects = [Subject::All, Subject::Rule(execution.key.rule())];
    let subjects = subjects.into_iter().chain(execution.object.as_deref().map(Subject::Object));
    subjects.map(move |subject| Listing { tenant: execution.key.tenant(), subject, state })
}

impl Batch {
    pub fn list_live<'a>(&mut self, executions: impl IntoIterator<Item = &'a Execution>) {
        let mut buckets = BTreeSet::new();
        for execution in executions {
            let place = cursor(execution);
            for listing in listings(execution, State::Processing) {
                self.rows.push(codec::put(listing.row_key(place, &[]), execution.stamp, codec::encode(&[place]), None));
                buckets.insert((listing, place.bucket()));
            }
        }
        self.put_directories(buckets, None);
    }

    pub fn unlist_live(&mut self, execution: &Execution) {
        for listing in listings(execution, State::Processing) {
            self.deletions.push(codec::delete(listing.row_key(cursor(execution), &[]), execution.stamp));
        }
    }

    /// After a failover an execution may be in two pages, which the reader allows for.
    pub fn list_ended<'a>(&mut self, executions: impl IntoIterator<Item = &'a Execution>) {
        let mut pages: BTreeMap<_, Vec<Cursor>> = BTreeMap::new();
        for execution in executions {
            let place = cursor(execution);
            for listing in listings(execution, execution.state) {
                pages.entry((place.slot(), listing)).or_default().push(place);
            }
        }
        let mut buckets = BTreeSet::new();
        for ((_, listing), places) in pages {
            // No two batches of a shard have one stamp, so no page replaces another.
            let key = listing.row_key(places[0], &self.stamp.to_be_bytes());
            self.rows.push(codec::put(key, self.stamp, codec::encode(&places), Some(self.retention)));
            buckets.insert((listing, places[0].bucket()));
        }
        self.put_directories(buckets, Some(self.retention));
    }

    fn put_directories(&mut self, buckets: BTreeSet<(Listing<'_>, i64)>, ttl: Option<Duration>) {
        for (listing, bucket) in buckets {
            self.rows.push(codec::put(listing.directory_key(bucket), self.stamp, codec::encode(&()), ttl));
        }
    }
}
