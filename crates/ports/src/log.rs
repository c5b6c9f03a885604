use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use std::collections::BTreeSet;
use tokio::sync::watch;

/// A partition number, the same in every topic.
pub type Shard = u32;

/// A position in one shard of one topic. Offsets start at 0 and grow, and may have gaps.
pub type Offset = i64;

/// The shards that this engine should run. `None` while it is no member of the group.
pub type Assignment = Option<BTreeSet<Shard>>;

/// Every log takes values of this size: an event and the vars made from it, with room to spare.
pub const MAX_MESSAGE_BYTES: usize = 20 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Triggers,
    Commands,
    Steps,
    Outcomes,
    DeadLetters,
}

impl Topic {
    pub const ALL: [Topic; 5] = [Self::Triggers, Self::Commands, Self::Steps, Self::Outcomes, Self::DeadLetters];

    pub fn name(self) -> &'static str {
        match self {
            Self::Triggers => "triggers",
            Self::Commands => "commands",
            Self::Steps => "steps",
            Self::Outcomes => "outcomes",
            Self::DeadLetters => "dead-letters",
        }
    }

    /// Whether a shard's owner trims the topic. The others expire by age.
    pub fn is_trimmed(self) -> bool {
        matches!(self, Self::Triggers | Self::Commands | Self::Steps)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub key: Bytes,
    pub value: Bytes,
}

/// A message as it is read back. A null value reads as an empty one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub offset: Offset,
    pub value: Bytes,
    /// Why a log that converts values had to leave this one as it is, in words that follow "the record is".
    pub unreadable: Option<Box<str>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    /// Of the last message.
    pub offset: Offset,
    /// The log's own clock at the append, in microseconds since 1970. Only [`Topic::Steps`] has to give it.
    pub log_time_us: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    /// Worth another try. After an append, any of its messages may have landed, or may still land.
    #[error("the log is unavailable: {0}")]
    Unavailable(String),
    /// The offset asked for is before the first entry or past the end, or the topic is gone.
    #[error("the log has lost data: {0}")]
    Gap(String),
}

#[async_trait]
pub trait Log: Send + Sync {
    /// Fixed when the namespace was created.
    fn shards(&self) -> u32;

    /// Queues `messages` (at least one) before it returns, so that they land in the order of the calls whether or not
    /// the future is polled. The future ends when all are durable, or fails within 2.5 s.
    fn append(
        &self,
        topic: Topic,
        shard: Shard,
        messages: Vec<Message>,
    ) -> BoxFuture<'static, Result<Appended, LogError>>;

    /// Reads the durable entries from `from` on, until the tail is dropped. A process has at most one tail on a shard
    /// of a topic: a new one replaces the old. Only an assigned shard's triggers can be read.
    fn tail(&self, topic: Topic, shard: Shard, from: Offset) -> Box<dyn Tail>;

    /// An offset past every entry that was acknowledged before this call. Fails within 2.5 s.
    async fn end_offset(&self, topic: Topic, shard: Shard) -> Result<Offset, LogError>;

    /// Makes this process an engine, one of those among which the shards are shared out. Called at most once.
    fn join(&self) -> Result<watch::Receiver<Assignment>, LogError>;

    /// Leaves the group, so that the other engines get the shards at once.
    async fn leave(&self);

    /// Says that a checkpoint has passed every entry before `before`. Called often, so it must be cheap. The log may
    /// drop those entries when it likes, and reports lag from it.
    fn release(&self, topic: Topic, shard: Shard, before: Offset);

    /// Whether an append sent now should succeed. Answers within 2.5 s.
    async fn check(&self) -> Result<(), LogError>;
}

#[async_trait]
pub trait Tail: Send {
    /// Waits for at least one entry, and gives those that are ready: at most 1,024, and no more once they pass 1 MiB.
    /// Cancel-safe. It waits through an outage, so an error means that this tail is of no more use.
    /// A tail that is not being read holds a bounded amount of memory and delays no other.
    async fn next(&mut self) -> Result<Vec<Entry>, LogError>;
}
