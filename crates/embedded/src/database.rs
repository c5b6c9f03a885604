//! What the log and the store have in common: the open database and its writer.

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use stepmill_ports::{LogError, Shard, Topic};

use crate::folder::{Keyspaces, OpenError, Problem};
use crate::queue::Queue;
use crate::stream::Stream;
use crate::writer::Writer;

pub(crate) struct Database {
    pub shards: u32,
    pub keyspaces: Arc<Keyspaces>,
    pub queue: Arc<Queue>,
    streams: Vec<Arc<Stream>>,
    writer: Option<JoinHandle<()>>,
}

impl Database {
    pub fn open(folder: &Path, shards: Option<u32>, retention: Duration) -> Result<Self, OpenError> {
        Self::start(folder, shards, retention).map_err(|problem| OpenError { folder: folder.to_owned(), problem })
    }

    fn start(folder: &Path, shards: Option<u32>, retention: Duration) -> Result<Self, Problem> {
        let keyspaces = Arc::new(Keyspaces::open(folder)?);
        let shards = keyspaces.settle_shards(shards)?;
        let mut streams = Vec::new();
        for shard in 0..shards {
            for topic in Topic::ALL {
                streams.push(Arc::new(Stream::load(&keyspaces, topic, shard, shards)?));
            }
        }
        let queue = Arc::new(Queue::new());
        let writer = Writer::new(keyspaces.clone(), queue.clone(), streams.clone(), retention);
        let writer = thread::Builder::new().name("embedded-writer".into()).spawn(|| writer.run())?;
        Ok(Self { shards, keyspaces, queue, streams, writer: Some(writer) })
    }

    pub fn stream(&self, topic: Topic, shard: Shard) -> Result<&Arc<Stream>, LogError> {
        self.streams
            .get(Stream::index(topic, shard))
            .ok_or_else(|| LogError::Gap(format!("{} has no shard {shard}", topic.name())))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.queue.close();
        if let Some(Err(_)) = self.writer.take().map(JoinHandle::join) {
            tracing::error!("the embedded database's writer panicked");
        }
    }
}
