//! The data folder: its format number, and the keyspaces of the database in it.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use fjall::compaction::filter::Factory;
use fjall::config::{FilterPolicy, PartitioningPolicy};
use fjall::{CompressionType, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode};
use stepmill_ports::Topic;

use crate::Fault;
use crate::cell::DropExpired;

const FORMAT: u32 = 1;
const DEFAULT_SHARDS: u32 = 4;
const MIB: u64 = 1 << 20;
const ROWS: &str = "rows";
/// In the keyspace of the trimmed topics, whose other keys are longer.
const SHARDS_KEY: &str = "shards";

#[derive(Debug, thiserror::Error)]
#[error("cannot use the data folder {}: {problem}", folder.display())]
pub struct OpenError {
    pub(crate) folder: PathBuf,
    pub(crate) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("another process is using it")]
    InUse,
    #[error("it has format {0}, and this version of Stepmill reads only format {FORMAT}")]
    Format(String),
    #[error("it was created with {stored} shards, which cannot be changed to {asked}")]
    Shards { stored: u32, asked: u32 },
    #[error("there must be at least one shard")]
    NoShards,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<fjall::Error> for Problem {
    fn from(error: fjall::Error) -> Self {
        match error {
            fjall::Error::Locked => Self::InUse,
            fjall::Error::Io(error) => Self::Io(error),
            error => Self::Fault(error.into()),
        }
    }
}

pub(crate) struct Keyspaces {
    pub rows: Keyspace,
    /// Apart from `expiring`, so that compacting entries that live for a second never rewrites those that stay.
    trimmed: Keyspace,
    expiring: Keyspace,
    database: fjall::Database,
}

impl Keyspaces {
    pub fn open(folder: &Path) -> Result<Self, Problem> {
        fs::create_dir_all(folder)?;
        settle_format(folder)?;
        let database = fjall::Database::builder(folder.join("database"))
            .cache_size(16 * MIB)
            // The least that fjall takes. A restart replays the journals.
            .max_journaling_size(64 * MIB)
            .journal_compression(CompressionType::None)
            // fjall's first worker never compacts, and spins while a compaction waits for one of the others. So there
            // is one more for each keyspace.
            .worker_threads(4)
            .with_compaction_filter_factories(Arc::new(|name| {
                (name == ROWS).then(|| Arc::new(DropExpired) as Arc<dyn Factory>)
            }))
            .open()?;
        // Chunks are read by range, where a Bloom filter is of no use.
        let topics = |memtable_bytes| {
            KeyspaceCreateOptions::default().max_memtable_size(memtable_bytes).filter_policy(FilterPolicy::disabled())
        };
        // Filters and indexes outgrow the cache, so a miss has to load only a small part of one.
        let rows = || {
            KeyspaceCreateOptions::default()
                .max_memtable_size(16 * MIB)
                .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
                .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        };
        Ok(Self {
            rows: database.keyspace(ROWS, rows)?,
            trimmed: database.keyspace("trimmed", || topics(8 * MIB))?,
            expiring: database.keyspace("expiring", || topics(4 * MIB))?,
            database,
        })
    }

    pub fn of(&self, topic: Topic) -> &Keyspace {
        if topic.is_trimmed() { &self.trimmed } else { &self.expiring }
    }

    /// A batch that is on disk before anyone can read it.
    pub fn batch(&self) -> OwnedWriteBatch {
        self.database.batch().durability(Some(PersistMode::SyncData))
    }

    /// The stored shard count. The first call stores it.
    pub fn settle_shards(&self, asked: Option<u32>) -> Result<u32, Problem> {
        if asked == Some(0) {
            return Err(Problem::NoShards);
        }
        let Some(stored) = self.trimmed.get(SHARDS_KEY)? else {
            let shards = asked.unwrap_or(DEFAULT_SHARDS);
            let mut batch = self.batch();
            batch.insert(&self.trimmed, SHARDS_KEY, shards.to_be_bytes());
            batch.commit()?;
            return Ok(shards);
        };
        let stored = u32::from_be_bytes(*stored.first_chunk().ok_or(Fault::Damaged("the shard count"))?);
        match asked {
            Some(asked) if asked != stored => Err(Problem::Shards { stored, asked }),
            _ => Ok(stored),
        }
    }
}

/// The number is in a plain file, so that a newer folder is refused before anything in it is touched.
fn settle_format(folder: &Path) -> Result<(), Problem> {
    let path = folder.join("format");
    match fs::read_to_string(&path) {
        Ok(found) if found.trim().parse() == Ok(FORMAT) => Ok(()),
        Ok(found) => Err(Problem::Format(found.trim().to_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{FORMAT}")?;
            file.as_file().sync_all()?;
            file.persist(path).map_err(io::Error::from)?;
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}
