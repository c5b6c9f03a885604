//! Owns one shard for as long as it is assigned: claims it, recovers it, runs it, and starts over after a fault.

mod drive;
mod perform;
mod prepare;
mod recover;
mod send;

use crate::shard::{Interruption, SharedRoom};
use crate::{Bounds, Parts, Readiness, Settings};
use futures_util::FutureExt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use stepmill_ports::Shard;
use tokio_util::sync::CancellationToken;

/// Gives the group time to say that the shard is now another's, before it is claimed again.
const RECLAIM_PAUSE: Duration = Duration::from_millis(500);

const MOST_DOUBTS: u32 = 4;

/// Stamps never go back, so an owner with a wild clock would fire every later owner's timers early.
const CLOCK_SKEW_US: i64 = 60_000_000;

/// What all of an engine's shards share.
pub struct Context {
    pub parts: Parts,
    pub settings: Settings,
    pub bounds: Bounds,
    pub readiness: Readiness,
    pub room: Arc<SharedRoom>,
}

pub async fn own(context: Arc<Context>, shard: Shard, revoked: CancellationToken) {
    let mut doubts = 0;
    while !revoked.is_cancelled() {
        context.readiness.report(shard, Err("it is being recovered".into()));
        let term = AssertUnwindSafe(serve_term(&context, shard, &revoked)).catch_unwind().await;
        let term = term.unwrap_or_else(|_| Err(Interruption::Restart("the engine panicked".into())));
        doubts = if matches!(term, Err(Interruption::Doubt(_))) { doubts + 1 } else { 0 };
        match term {
            Ok(()) => {}
            Err(_) if revoked.is_cancelled() => {}
            Err(Interruption::Restart(why) | Interruption::Doubt(why)) if doubts < MOST_DOUBTS => {
                tracing::warn!(shard, "starting the shard over: {why}");
                context.readiness.report(shard, Err(why));
                revoked.run_until_cancelled(tokio::time::sleep(RECLAIM_PAUSE)).await;
            }
            // No retry: a topic that was made anew would in time reach the old offsets, and hide the loss.
            Err(interruption) => {
                let why = interruption.to_string();
                tracing::error!(shard, "the shard has stopped: {why}");
                context.readiness.report(shard, Err(why));
                revoked.cancelled().await;
            }
        }
    }
    context.readiness.report(shard, Err("it has been handed over".into()));
}

/// From one claim until the shard is revoked or interrupted. All memory of it is dropped at the end.
async fn serve_term(context: &Arc<Context>, shard: Shard, revoked: &CancellationToken) -> Result<(), Interruption> {
    let Some(recovered) = revoked.run_until_cancelled(recover::recover(context, shard)).await else { return Ok(()) };
    let (state, steps) = recovered?;
    context.readiness.report(shard, Ok(()));
    drive::drive(context, state, steps, revoked).await
}
