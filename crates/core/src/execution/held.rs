use super::{Counts, Execution, Status};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stepmill_rule::Value;

/// Larger values are written once, as chunks, and not with every change of the row.
const INLINE_BYTES: usize = 256 << 10;

/// A value that an execution holds on to.
#[derive(Debug, Clone, PartialEq)]
pub struct Held {
    /// Of a chunk, null from the reading of the row until the chunk has been read too.
    pub value: Value,
    pub chunk: Option<u32>,
    pub is_written: bool,
}

impl Held {
    pub(crate) fn size(&self) -> usize {
        self.value.size()
    }
}

impl Counts {
    pub(crate) fn hold(&mut self, value: Value) -> Held {
        let chunk = (value.size() > INLINE_BYTES).then_some(self.chunks);
        self.chunks += u32::from(chunk.is_some());
        Held { value, chunk, is_written: false }
    }
}

impl Serialize for Held {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.chunk, if self.chunk.is_some() { &Value::Null } else { &self.value }).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Held {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (chunk, value) = Deserialize::deserialize(deserializer)?;
        Ok(Self { value, chunk, is_written: true })
    }
}

impl Execution {
    /// The values that are stored as chunks.
    pub fn chunked_values(&mut self) -> Vec<&mut Held> {
        if self.counts.chunks == 0 {
            return Vec::new();
        }
        let mut all = vec![&mut self.payload];
        all.extend(self.signals.values_mut().flatten());
        all.extend(self.undos.iter_mut().flat_map(|undo| undo.locals.values_mut()));
        for branch in self.branches.values_mut() {
            all.extend(branch.locals.values_mut());
            all.extend(branch.undo.iter_mut().flat_map(|undo| undo.locals.values_mut()));
            match &mut branch.status {
                Status::Calling { input, .. } | Status::AwaitingChild { input, .. } => all.push(input),
                Status::Open(open) => all.extend(open.values_mut()),
                Status::Ready | Status::Sleeping { .. } | Status::BackingOff { .. } | Status::AwaitingSignal { .. } => {
                }
            }
        }
        all.retain(|held| held.chunk.is_some());
        all
    }
}
