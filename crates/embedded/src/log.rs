use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use stepmill_ports::{Appended, Assignment, Log, LogError, Message, Offset, Shard, Tail, Topic};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout_at};

use crate::database::Database;
use crate::queue::Append;
use crate::stream::Stream;
use crate::tail::{BrokenTail, StreamTail};

const APPEND_TIMEOUT: Duration = Duration::from_millis(2400);

pub(crate) struct EmbeddedLog {
    database: Arc<Database>,
    assignment: watch::Sender<Assignment>,
}

impl EmbeddedLog {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, assignment: watch::Sender::new(None) }
    }
}

#[async_trait]
impl Log for EmbeddedLog {
    fn shards(&self) -> u32 {
        self.database.shards
    }

    fn append(
        &self,
        topic: Topic,
        shard: Shard,
        messages: Vec<Message>,
    ) -> BoxFuture<'static, Result<Appended, LogError>> {
        let deadline = Instant::now() + APPEND_TIMEOUT;
        let queue = self.database.queue.clone();
        let (reply, appended) = oneshot::channel();
        let queued = self.database.stream(topic, shard).and_then(|_| {
            queue.append(Append { stream: Stream::index(topic, shard), messages, reply }).map_err(LogError::Unavailable)
        });
        Box::pin(async move {
            queued?;
            match timeout_at(deadline, appended).await {
                Ok(appended) => appended.map_err(|_| LogError::Unavailable(queue.why_stopped())),
                Err(_) => Err(LogError::Unavailable(format!("the disk took longer than {APPEND_TIMEOUT:?}"))),
            }
        })
    }

    fn tail(&self, topic: Topic, shard: Shard, from: Offset) -> Box<dyn Tail> {
        match self.database.stream(topic, shard) {
            Ok(stream) => Box::new(StreamTail::open(&self.database.keyspaces, stream.clone(), from)),
            Err(error) => Box::new(BrokenTail(error)),
        }
    }

    async fn end_offset(&self, topic: Topic, shard: Shard) -> Result<Offset, LogError> {
        self.check().await?;
        Ok(self.database.stream(topic, shard)?.span().end)
    }

    fn join(&self) -> Result<watch::Receiver<Assignment>, LogError> {
        // Subscribed first, so that the shards arrive as a change, as they do from a group.
        let receiver = self.assignment.subscribe();
        self.assignment.send_replace(Some((0..self.database.shards).collect()));
        Ok(receiver)
    }

    async fn leave(&self) {
        self.assignment.send_replace(None);
    }

    fn release(&self, topic: Topic, shard: Shard, before: Offset) {
        if self.database.stream(topic, shard).is_ok_and(|stream| stream.release(before)) {
            self.database.queue.trim_soon();
        }
    }

    async fn check(&self) -> Result<(), LogError> {
        self.database.queue.check().map_err(LogError::Unavailable)
    }
}
