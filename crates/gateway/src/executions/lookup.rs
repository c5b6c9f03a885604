//! Finds an execution in a store that is written behind the log.

use crate::Gateway;
use crate::auth::Tenant;
use crate::refusal::Refusal;
use std::fmt::Display;
use std::time::Duration;
use stepmill_core::{Execution, ExecutionId, State, Summary};
use stepmill_ports::{Shard, Topic};
use stepmill_tables::checkpoints::Checkpoint;
use stepmill_tables::{TableError, checkpoints, executions};
use tokio::time::{Instant, sleep, timeout};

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
    let found = match gateway.endings.told(id) {
        Some(resumes) => Some(await_ended_row(gateway, id, resumes).await?),
        None => match read(gateway, id).await? {
            Some(execution) => Some(execution),
            None => await_verdict(gateway, id).await?,
        },
    };
    match found {
        Some(execution) if execution.key.tenant() != tenant.name() => Err(no_such_execution(id)),
        found => Ok(found),
    }
}

/// Reads a running execution again once its row has caught up: another gateway may have told of its end already.
pub async fn refresh(gateway: &Gateway, execution: Execution) -> Result<Execution, Refusal> {
    if execution.state.has_ended() {
        return Ok(execution);
    }
    read_caught_up(gateway, execution.id).await?.ok_or_else(|| no_such_execution(execution.id))
}

/// The row, once it shows all that the engine had done before this call.
async fn read_caught_up(gateway: &Gateway, id: ExecutionId) -> Result<Option<Execution>, Refusal> {
    let shard = id.shard(gateway.log.shards());
    let steps_end = gateway.log.end_offset(Topic::Steps, shard).await?;
    await_checkpoint(gateway, shard, ENDED_ROW_TIMEOUT, |checkpoint| checkpoint.steps >= steps_end).await;
    Ok(read(gateway, id).await?)
}

/// Whether the execution behind a signed link, which has surely started, `takes` what the link is for.
///
/// A yes waits for no row, so it may be out of date: the engine then drops the order. A no is certain.
pub async fn may_take(gateway: &Gateway, id: ExecutionId, takes: impl Fn(&Execution) -> bool) -> Result<bool, Refusal> {
    let found = match gateway.endings.told(id) {
        Some(resumes) => Some(await_ended_row(gateway, id, resumes).await?),
        None => read(gateway, id).await?,
    };
    let found = match found {
        // A resume's calls go out before its row is written.
        Some(execution) if execution.can_resume().is_ok() => read_caught_up(gateway, id).await?,
        Some(execution) => Some(execution),
        None => {
            let shard = id.shard(gateway.log.shards());
            let steps_end = gateway.log.end_offset(Topic::Steps, shard).await?;
            if checkpoints::read(&*gateway.store, shard).await?.steps < steps_end {
                return Ok(true);
            }
            // It has been written by now, or else has expired.
            read(gateway, id).await?
        }
    };
    Ok(found.is_some_and(|execution| takes(&execution)))
}

pub async fn read(gateway: &Gateway, id: ExecutionId) -> Result<Option<Execution>, TableError> {
    executions::read(&*gateway.store, gateway.log.shards(), id).await
}

/// Whether the execution has been resumed since this end. An outcome can arrive late, and a new owner repeats some.
pub async fn is_superseded(gateway: &Gateway, ended: &Summary) -> bool {
    matches!(ended.state, State::Failed | State::Killed)
        && matches!(read(gateway, ended.id).await, Ok(Some(row)) if row.summary().resumes > ended.resumes)
}

/// Rows are written before their checkpoint. Gives up after `longest`, and errors only prolong the wait.
pub async fn await_checkpoint(
    gateway: &Gateway,
    shard: Shard,
    longest: Duration,
    is_far_enough: impl Fn(&Checkpoint) -> bool,
) {
    let poll = async {
        while !checkpoints::read(&*gateway.store, shard).await.is_ok_and(|checkpoint| is_far_enough(&checkpoint)) {
            sleep(RETRY_PAUSE).await;
        }
    };
    gateway.stopping.run_until_cancelled(timeout(longest, poll)).await;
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

/// A client that has been told of the end must not see the execution run again, unless it has been resumed.
async fn await_ended_row(gateway: &Gateway, id: ExecutionId, resumes: u32) -> Result<Execution, Refusal> {
    let shows_end =
        |execution: &Execution| (execution.summary().resumes, execution.state.has_ended()) >= (resumes, true);
    let deadline = Instant::now() + ENDED_ROW_TIMEOUT;
    loop {
        match read(gateway, id).await? {
            Some(execution) if shows_end(&execution) => return Ok(execution),
            // No row may also mean that it was written and has already expired.
            None => {
                if let Some(execution) = await_verdict(gateway, id).await?.filter(shows_end) {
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
