//! Starts the real `stepmill` binary and talks to it as a user would. Everything here blocks, so that a scenario reads
//! from top to bottom.

mod deployment;
mod http;
pub mod outsider;
mod own_server;
mod process;
pub mod published;
pub mod registry;
pub mod senders;
mod server;
mod service;
mod tenant;
pub mod topic;

pub use deployment::{Backend, Deployment, SHARDS, shared};
pub use http::{Exchange, Reply, link};
pub use own_server::OwnServer;
pub use process::{Cleanup, stepmill};
pub use server::Server;
pub use service::{Answer, Call, Service};
pub use tenant::Tenant;

use parking_lot::{Mutex, MutexGuard};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// How long anything that should happen may take. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Makes two tests of each scenario, which is a function of the [`Backend`].
macro_rules! on_both_backends {
    ($($scenario:ident),+ $(,)?) => {
        mod embedded {
            $(#[test] fn $scenario() { super::$scenario($crate::harness::Backend::Embedded) })+
        }
        mod cluster {
            $(#[test] fn $scenario() { super::$scenario($crate::harness::Backend::Cluster) })+
        }
    };
}
pub(crate) use on_both_backends;

/// Polls until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited {PATIENCE:?} in vain until {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Held by the tests that load the machine or measure time, so that they do not disturb each other.
pub fn heavy_work() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock()
}

/// A name that no other test, and no other run on the same servers, has.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{:012x}", rand::random::<u64>() >> 16)
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The folder of a package that `tests/package.json` names.
pub fn npm_package(name: &str) -> PathBuf {
    let folder = project_file("tests/node_modules").join(name);
    assert!(folder.is_dir(), "the npm package {name} is not installed: run `npm ci --prefix tests`");
    folder
}

/// Maps `items` on a few threads, keeping their order.
pub fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(8).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("see the failure above")).collect()
    })
}
