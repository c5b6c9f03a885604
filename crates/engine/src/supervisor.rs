use crate::owner::{Context, own};
use crate::{Bounds, Parts, Readiness, Settings};
use std::collections::BTreeMap;
use std::sync::Arc;
use stepmill_ports::{Assignment, LogError, Shard};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Dropping it is a crash: every shard stops where it stands. [`Engine::stop`] hands them over.
pub struct Engine {
    readiness: Readiness,
    stopping: CancellationToken,
    supervisor: AbortOnDropHandle<()>,
}

struct Owner {
    revoked: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Engine {
    pub fn start(parts: Parts, settings: Settings) -> Result<Self, LogError> {
        Self::start_bounded(parts, settings, Bounds::default())
    }

    pub fn start_bounded(parts: Parts, settings: Settings, bounds: Bounds) -> Result<Self, LogError> {
        let assignments = parts.log.join()?;
        let (readiness, stopping) = (Readiness::default(), CancellationToken::new());
        let context = Arc::new(Context { parts, settings, bounds, readiness: readiness.clone(), room: Arc::default() });
        let supervisor = AbortOnDropHandle::new(tokio::spawn(supervise(context, assignments, stopping.clone())));
        Ok(Self { readiness, stopping, supervisor })
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// Lets the calls in flight end, for a few seconds, writes a checkpoint, and leaves the group.
    pub async fn stop(self) {
        self.stopping.cancel();
        _ = self.supervisor.await;
    }
}

async fn supervise(context: Arc<Context>, mut assignments: watch::Receiver<Assignment>, stopping: CancellationToken) {
    let mut owners: BTreeMap<Shard, Owner> = BTreeMap::new();
    loop {
        let assignment = assignments.borrow_and_update().clone();
        context.readiness.assign(assignment.clone());
        let assigned = assignment.unwrap_or_default();
        for (_, owner) in owners.iter().filter(|(shard, _)| !assigned.contains(shard)) {
            owner.revoked.cancel();
        }
        for shard in assigned {
            if owners.get(&shard).is_none_or(|owner| owner.revoked.is_cancelled()) {
                let former = owners.remove(&shard);
                owners.insert(shard, succeed(context.clone(), shard, former, stopping.child_token()));
            }
        }
        if !matches!(stopping.run_until_cancelled(assignments.changed()).await, Some(Ok(()))) {
            break;
        }
    }
    context.readiness.assign(None);
    stopping.cancel();
    for owner in owners.into_values() {
        _ = owner.task.await;
    }
    context.parts.log.leave().await;
}

/// A process has one tail on a shard, so the former owner has to finish first.
fn succeed(context: Arc<Context>, shard: Shard, former: Option<Owner>, revoked: CancellationToken) -> Owner {
    let signal = revoked.clone();
    let task = tokio::spawn(async move {
        if let Some(former) = former {
            _ = former.task.await;
        }
        own(context, shard, signal).await;
    });
    Owner { revoked, task: AbortOnDropHandle::new(task) }
}
