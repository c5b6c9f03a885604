//! Where servers keep their data: a folder, or a namespace on real Kafka and CQL servers.

use super::{Cleanup, Server, Tenant, unique};
use std::path::PathBuf;
use std::sync::LazyLock;

pub const SHARDS: u32 = 4;
pub(super) const ADMIN_KEY: &str = "the-operators-key-in-system-tests";
const MASTER_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Embedded,
    Cluster,
}

pub struct Deployment {
    pub backend: Backend,
    pub namespace: String,
    pub kafka: String,
    pub scylla: String,
    /// Holds the servers' logs and the data folder.
    pub folder: PathBuf,
    _removal: Cleanup,
}

impl Deployment {
    pub fn new(backend: Backend) -> Self {
        let setting = |name: &str, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
        let folder = tempfile::tempdir().unwrap().keep();
        Self {
            backend,
            namespace: unique("system"),
            kafka: setting("STEPMILL_TEST_KAFKA", "127.0.0.1:19092"),
            scylla: setting("STEPMILL_TEST_SCYLLA", "127.0.0.1:19042"),
            _removal: Cleanup::new(r#"rm -rf "$1""#, [&folder]),
            folder,
        }
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Starts a server that may call a [`super::Service`].
    pub fn serve(&self, flags: &[&str]) -> Server {
        self.serve_guarded(&[flags, &["--allow-egress", "127.0.0.1/32"]].concat())
    }

    /// Like [`Deployment::serve`], with the address guard as it is by default.
    pub fn serve_guarded(&self, flags: &[&str]) -> Server {
        let (shards, data_folder) = (SHARDS.to_string(), self.data_folder());
        let storage: &[&str] = match self.backend {
            Backend::Embedded => &["--data-dir", data_folder.to_str().unwrap()],
            Backend::Cluster => &["--kafka", &self.kafka, "--scylla", &self.scylla, "--namespace", &self.namespace],
        };
        let keys = [("STEPMILL_ADMIN_KEY", ADMIN_KEY), ("STEPMILL_MASTER_KEY", MASTER_KEY)];
        Server::start(&self.folder, &[&["--shards", &shards], storage, flags].concat(), &keys)
    }
}

pub struct Shared {
    pub server: Server,
    pub deployment: Deployment,
}

/// The one server on which ordinary scenarios run, each as a tenant of its own: a namespace takes seconds to create.
pub fn shared(backend: Backend) -> &'static Shared {
    fn start(backend: Backend) -> Shared {
        let deployment = Deployment::new(backend);
        Shared { server: deployment.serve(&[]), deployment }
    }
    static EMBEDDED: LazyLock<Shared> = LazyLock::new(|| start(Backend::Embedded));
    static CLUSTER: LazyLock<Shared> = LazyLock::new(|| start(Backend::Cluster));
    match backend {
        Backend::Embedded => &EMBEDDED,
        Backend::Cluster => &CLUSTER,
    }
}

impl Backend {
    /// A new tenant on the shared server.
    pub fn tenant(self) -> Tenant {
        shared(self).server.new_tenant()
    }
}
