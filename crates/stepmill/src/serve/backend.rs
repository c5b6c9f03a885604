//! Opens the log and the store, and finds the keys that go with them.

use super::options::{Options, Role};
use crate::keys::KeyFile;
use anyhow::{Context, bail, ensure};
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use stepmill_definitions::{MasterKey, Sharing};
use stepmill_kafka::Cluster;
use stepmill_kafka_triggers::Access;
use stepmill_ports::{Log, Store};
use stepmill_registry::Registry;

const DEFAULT_CLUSTER_SHARDS: u32 = 16;

pub struct Backend {
    pub log: Arc<dyn Log>,
    pub store: Arc<dyn Store>,
    /// To the users' own topics, which only a cluster has.
    pub topics: Option<Arc<Access>>,
    pub sharing: Sharing,
    pub admin_key: String,
    pub master_key: MasterKey,
}

pub async fn open(options: &Options) -> anyhow::Result<Backend> {
    match (options.kafka.is_empty(), options.scylla.is_empty()) {
        (true, true) => open_embedded(options),
        (false, false) => connect_cluster(options).await,
        _ => bail!("a cluster needs both --kafka and --scylla"),
    }
}

fn open_embedded(options: &Options) -> anyhow::Result<Backend> {
    ensure!(options.role == Role::All, "an embedded server has the role `all`: other roles need --kafka and --scylla");
    ensure!(
        options.schema_registry.is_none(),
        "--schema-registry is for Kafka's topics, so it needs --kafka and --scylla"
    );
    let folder = &options.data_dir;
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create the data folder {}", folder.display()))?;
    // First, because its lock keeps two servers from making different keys.
    let (log, store) = stepmill_embedded::open(&folder.join("database"), options.shards, options.retention)?;
    let key = |given: &Option<String>, file: KeyFile| given.clone().map_or_else(|| file.read_or_make(folder), Ok);
    let admin_key = check_admin_key(&key(&options.admin_key, KeyFile::Admin)?)?;
    let master_key = parse_master_key(&key(&options.master_key, KeyFile::Master)?)?;
    Ok(Backend { log, store, topics: None, sharing: Sharing::Alone, admin_key, master_key })
}

async fn connect_cluster(options: &Options) -> anyhow::Result<Backend> {
    let (Some(admin_key), Some(master_key)) = (&options.admin_key, &options.master_key) else {
        bail!(
            "a cluster needs STEPMILL_ADMIN_KEY and STEPMILL_MASTER_KEY, the same in every process: \
             `openssl rand -hex 32` makes one of each"
        );
    };
    let (admin_key, master_key) = (check_admin_key(admin_key)?, parse_master_key(master_key)?);
    let registry = options.schema_registry.as_deref().map(Registry::new).transpose()?;
    let namespace = &options.namespace;
    let store = stepmill_scylla::connect(&options.scylla, namespace).await?;
    let shards = stepmill_definitions::settle_shards(&*store, options.shards.unwrap_or(DEFAULT_CLUSTER_SHARDS)).await?;
    if let Some(asked) = options.shards.filter(|&asked| asked != shards) {
        bail!("the namespace {namespace} was created with {shards} shards, so it cannot run with --shards {asked}");
    }
    let brokers = options.kafka.join(",");
    let mut log = stepmill_kafka::connect(&brokers, namespace, shards).await?;
    if let Some(registry) = &registry {
        log = stepmill_registry::with_registry(log, registry.clone(), namespace).await?;
    }
    let cluster = Arc::new(Cluster::new(&brokers, namespace, shards));
    let topics = Some(Arc::new(Access { cluster, registry }));
    Ok(Backend { log, store, topics, sharing: Sharing::Cluster, admin_key, master_key })
}

fn check_admin_key(key: &str) -> anyhow::Result<String> {
    let key = key.trim();
    let fits_a_header = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(fits_a_header, "bad STEPMILL_ADMIN_KEY: it must be printable ASCII without spaces");
    Ok(key.to_owned())
}

fn parse_master_key(key: &str) -> anyhow::Result<MasterKey> {
    key.parse().context("bad STEPMILL_MASTER_KEY")
}
