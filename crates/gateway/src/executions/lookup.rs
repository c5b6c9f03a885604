//! Finds an execution in a store that is written behind the log.

use crate::Gateway;
use crate::auth::Tenant;
use crate::refusal::Refusal;
use std::fmt::Display;
use std::time::Duration;
use stepmill_core::{Execution, ExecutionId, Summary};
use stepmill_ports::Topic;
use stepmill_tables::{TableError, checkpoints, executions};
use tokio::time::{Instant, sleep};

const RETRY_PAUSE: Duration = Duration::from_millis(40);

/// Time for a couple of checkpoints, after which a shard that is still behind has a backlog.
const VERDICT_TIMEOUT: Duration = Duration::from_millis(600);

const ENDED_ROW_TIMEOUT: Duration = Duration::from_secs(3);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

pub fn parse_id(text: &str) -> Result<ExecutionId, Refusal> {
    text.parse().map_err(|_| no_such_execution(text))
}

pub fn no_such_execution(id: impl Display) -> Refusal {
    Refusal::not_found(format_args!("there is no execution {id:.64}"))
}

/// `None` if the execution may be among the triggers that its shard has not taken yet.
pub async fn find(gateway: &Gateway, tenant: &Tenant, id: ExecutionId) -> Result<Option<Execution>, Refusal> {
    let found = if gateway.endings.was_told(id) {
        Some(await_ended_row(gateway, id).await?)
    } else {
        match read(gateway, id).await? {
            Some(execution) => Some(execution),
            None => await_verdict(gateway, id).await?,
        }
    };
    match found {
        Some(execution) if execution.key.tenant() != tenant.name() => Err(no_such_execution(id)),
        found => Ok(found),
    }
}

async fn read(gateway: &Gateway, id: ExecutionId) -> Result<Option<Execution>, TableError> {
    executions::read(&*gateway.store, gateway.log.shards(), id).await
}

async fn await_verdict(gateway: &Gateway, id: ExecutionId) -> Result<Option<Execution>, Refusal> {
    let shard = id.shard(gateway.log.shards());
    let triggers_end = gateway.log.end_offset(Topic::Triggers, shard).await?;
    let deadline = Instant::now() + VERDICT_TIMEOUT;
    loop {
        // Rows are written before their checkpoint. Read the other way round, both could land between the two reads.
        let caught_up = checkpoints::read(&*gateway.store, shard).await?.progress.triggers >= triggers_end;
        match read(gateway, id).await? {
            None if caught_up => return Err(no_such_execution(id)),
            None if Instant::now() < deadline => sleep(RETRY_PAUSE).await,
            found => return Ok(found),
        }
    }
}

/// A client that has been told of the end must not see the execution run again.
async fn await_ended_row(gateway: &Gateway, id: ExecutionId) -> Result<Execution, Refusal> {
    let deadline = Instant::now() + ENDED_ROW_TIMEOUT;
    loop {
        match read(gateway, id).await? {
            Some(execution) if execution.state.has_ended() => return Ok(execution),
            // No row may also mean that it was written and has already expired.
            None => {
                if let Some(execution) = await_verdict(gateway, id).await?.filter(|found| found.state.has_ended()) {
                    return Ok(execution);
                }
            }
            Some(_) => sleep(RETRY_PAUSE).await,
        }
        if Instant::now() >= deadline {
            return Err(Refusal::unavailable(format_args!("the execution {id} has ended, but is not stored yet")));
        }
    }
}

/// Finds an end whose outcome was missed. Errors only prolong the wait.
pub async fn poll_for_end(gateway: &Gateway, id: ExecutionId, first_pause: Duration) -> Summary {
    let mut pause = first_pause;
    loop {
        sleep(pause).await;
        if let Ok(Some(execution)) = read(gateway, id).await
            && execution.state.has_ended()
        {
            return execution.summary();
        }
        pause = (pause * 2).clamp(2 * RETRY_PAUSE, SLOWEST_POLL);
    }
}

/// The first pause for an execution that was just triggered. Unless its id is minted, it may have ended long ago.
pub fn pause_after_trigger(id: ExecutionId) -> Duration {
    if id.minted_at_us().is_some() { SLOWEST_POLL } else { Duration::ZERO }
}
