use super::{Extent, Value};
use crate::Name;
use indexmap::IndexMap;
use std::fmt;
use std::sync::Arc;

/// Up to here, comparing every key is cheaper than hashing one.
const FEW: usize = 24;

/// Keeps its entries in the order in which they were given. Equality ignores that order.
#[derive(Clone)]
pub struct Map(Arc<(Entries, Extent)>);

enum Entries {
    Few(Box<[(Name, Value)]>),
    /// Strangers choose the keys, so this keeps the standard, randomly keyed hasher.
    Many(Box<IndexMap<Name, Value>>),
}

impl Entries {
    fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Value)> {
        let count = match self {
            Entries::Few(entries) => entries.len(),
            Entries::Many(entries) => entries.len(),
        };
        (0..count).map(move |place| match self {
            Entries::Few(entries) => (&entries[place].0, &entries[place].1),
            Entries::Many(entries) => entries.get_index(place).expect("the place is below the length"),
        })
    }
}

impl Map {
    /// `None` if a key is given twice.
    pub(crate) fn distinct(entries: Vec<(Name, Value)>) -> Option<Map> {
        let given = entries.len();
        Some(Map::from(entries)).filter(|map| map.len() == given)
    }

    pub fn len(&self) -> usize {
        self.iter().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        match &self.0.0 {
            Entries::Few(entries) => entries.iter().find(|(candidate, _)| candidate == key).map(|(_, value)| value),
            Entries::Many(entries) => entries.get(key),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &Value)> {
        self.0.0.iter()
    }

    pub(super) fn extent(&self) -> Extent {
        self.0.1
    }
}

impl From<Vec<(Name, Value)>> for Map {
    /// A later duplicate key replaces the value.
    fn from(given: Vec<(Name, Value)>) -> Map {
        let is_repeat = |place: usize| given[..place].iter().any(|(key, _)| *key == given[place].0);
        let entries = if given.len() <= FEW && !(1..given.len()).any(is_repeat) {
            Entries::Few(given.into())
        } else {
            Entries::Many(Box::new(given.into_iter().collect()))
        };
        let extent = Extent::around(entries.iter().map(|(key, value)| (key.len() + 3, value)));
        Map(Arc::new((entries, extent)))
    }
}

impl FromIterator<(Name, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(entries: I) -> Map {
        Vec::from_iter(entries).into()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
