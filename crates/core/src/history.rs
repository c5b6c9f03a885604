//! What each step and attempt did, in the order in which they ended.

use crate::execution::{Kind, Status};
use crate::{BranchId, Execution, Failure, Role, StepStatus};
use serde::{Deserialize, Serialize};
use stepmill_rule::{StepIndex, Value};

/// History stays in the execution's row up to this size, and is then sealed into a page that is written once.
const PAGE_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// In the execution's version of the rule, which knows the step's name.
    pub step: StepIndex,
    /// The index in each enclosing loop, outermost first.
    pub pass: Vec<u32>,
    /// From 1.
    pub attempt: u32,
    #[serde(with = "status_code")]
    pub status: StepStatus,
    pub started_us: i64,
    /// Zero while the step runs.
    pub duration_us: i64,
    pub input: Value,
    pub output: Value,
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// How many pages have been sealed.
    pub pages: u32,
    /// The entries after those.
    #[serde(with = "serde_bytes")]
    pub tail: Vec<u8>,
    /// The last sealed pages, until they are taken to be written.
    #[serde(skip)]
    pub unwritten: Vec<Vec<u8>>,
}

impl History {
    pub(crate) fn push(&mut self, entry: &Entry) {
        rmp_serde::encode::write(&mut self.tail, entry).expect("a vector takes any value");
        if self.tail.len() > PAGE_BYTES {
            self.unwritten.push(std::mem::take(&mut self.tail));
            self.pages += 1;
        }
    }
}

pub fn decode_page(mut page: &[u8]) -> Result<Vec<Entry>, rmp_serde::decode::Error> {
    let mut entries = Vec::new();
    while !page.is_empty() {
        entries.push(rmp_serde::from_read(&mut page)?);
    }
    Ok(entries)
}

impl Execution {
    /// The steps that have begun and not ended, innermost first.
    pub fn running_steps(&self) -> impl Iterator<Item = Entry> {
        let running = self.branches.iter().rev().filter(|(_, branch)| branch.is_running_a_step());
        running.filter_map(|(id, _)| Some(Entry { duration_us: 0, ..self.entry(*id, StepStatus::Running)? }))
    }

    /// For the step that the branch stands at, as if it ended now.
    pub fn entry(&self, id: BranchId, status: StepStatus) -> Option<Entry> {
        let branch = self.branches.get(&id)?;
        let around = || branch.place.filter(|place| place.role == Role::Attempt).map_or(1, |place| place.index);
        let (attempt, started_us, input) = match &branch.status {
            Status::Ready => (around(), self.stamp, Value::Null),
            Status::Calling { attempt, since_us, input, .. } => (*attempt, *since_us, input.value.clone()),
            Status::BackingOff { attempts, .. } => (attempts + 1, self.stamp, Value::Null),
            Status::AwaitingChild { input, .. } => (around(), branch.since_us, input.value.clone()),
            Status::Open(open) => match open.kind {
                Kind::Supervised { attempt, .. } => (attempt, branch.since_us, Value::Null),
                _ => (around(), branch.since_us, Value::Null),
            },
            Status::Sleeping { .. } | Status::AwaitingSignal { .. } => (around(), branch.since_us, Value::Null),
        };
        let (step, pass, duration_us) = (branch.step()?, self.pass_of(id), self.stamp - started_us);
        Some(Entry { step, pass, attempt, status, started_us, duration_us, input, output: Value::Null, failure: None })
    }
}

/// One byte in place of the status's name, in every entry.
mod status_code {
    use crate::StepStatus::{self, Cancelled, Completed, Failed, Interrupted, Skipped};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(status: &StepStatus, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*status as u8)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StepStatus, D::Error> {
        let code = u8::deserialize(deserializer)?;
        let known =
            [Completed, Skipped, Failed, Cancelled, Interrupted].into_iter().find(|status| *status as u8 == code);
        known.ok_or_else(|| serde::de::Error::custom("unknown step status"))
    }
}
