//! The thread that commits groups.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use stepmill_ports::{Appended, Clock, SystemClock};

use crate::Fault;
use crate::chunk::Chunk;
use crate::folder::Keyspaces;
use crate::queue::{Append, Queue, StoreJob};
use crate::slice::Slice;
use crate::stream::Stream;
use crate::trim::Trimmer;

pub(crate) struct Writer {
    keyspaces: Arc<Keyspaces>,
    queue: Arc<Queue>,
    streams: Vec<Arc<Stream>>,
    trimmer: Trimmer,
    /// A group takes every waiting append but only a slice of these, so a large write delays no append for long.
    jobs: VecDeque<StoreJob>,
    appends: Vec<Append>,
}

impl Writer {
    pub fn new(keyspaces: Arc<Keyspaces>, queue: Arc<Queue>, streams: Vec<Arc<Stream>>, retention: Duration) -> Self {
        let trimmer = Trimmer::new(streams.len(), retention);
        Self { keyspaces, queue, streams, trimmer, jobs: VecDeque::new(), appends: Vec::new() }
    }

    pub fn run(mut self) {
        let cause = match panic::catch_unwind(AssertUnwindSafe(|| self.commit_until_closed())) {
            Ok(Ok(())) => None,
            Ok(Err(fault)) => Some(fault.to_string()),
            Err(_) => Some("its writer panicked".into()),
        };
        if let Some(cause) = cause {
            let reason = format!("the embedded database has stopped and needs a restart: {cause}");
            tracing::error!("{reason}");
            self.queue.fail(reason);
        }
        for stream in &self.streams {
            stream.stop(self.queue.why_stopped());
        }
    }

    fn commit_until_closed(&mut self) -> Result<(), Fault> {
        while let Some(work) = self.queue.take(!self.jobs.is_empty() || self.trimmer.is_under_way()) {
            self.appends = work.appends;
            self.jobs.extend(work.jobs);
            if work.trim {
                self.trimmer.begin();
            }
            self.commit_group()?;
        }
        Ok(())
    }

    fn commit_group(&mut self) -> Result<(), Fault> {
        let now_us = SystemClock.now_us();
        let mut batch = self.keyspaces.batch();

        // A stable sort, which keeps each stream's appends in the order of the calls.
        self.appends.sort_by_key(|append| append.stream);
        let mut last_offsets = Vec::with_capacity(self.appends.len());
        let mut grown = Vec::new();
        for appends in self.appends.chunk_by(|a, b| a.stream == b.stream) {
            let stream = &self.streams[appends[0].stream];
            let first = stream.span().end;
            let mut end = first;
            for append in appends {
                end += append.messages.len() as i64;
                last_offsets.push(end - 1);
            }
            let values: Vec<&[u8]> =
                appends.iter().flat_map(|append| &append.messages).map(|message| &*message.value).collect();
            let chunks = Chunk::pack(first, now_us, &values);
            for chunk in &chunks {
                batch.insert(self.keyspaces.of(stream.topic), stream.key(chunk.offsets.end), chunk.bytes.clone());
            }
            grown.push((stream, chunks));
        }

        let mut slice = Slice::new(&self.keyspaces.rows, now_us);
        slice.fill(&mut self.jobs)?;
        let replies = slice.write_into(&mut batch);
        self.trimmer.advance(&self.keyspaces, &self.streams, now_us, &mut batch)?;

        batch.commit()?;

        for (stream, chunks) in grown {
            stream.publish(chunks);
        }
        for (append, offset) in self.appends.drain(..).zip(last_offsets) {
            append.reply.send(Appended { offset, log_time_us: Some(now_us) }).ok();
        }
        replies.send();
        Ok(())
    }
}
