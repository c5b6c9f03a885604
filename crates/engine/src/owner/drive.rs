//! Feeds a shard its inputs, and carries out its requests.

use super::perform::perform;
use super::{CLOCK_SKEW_US, Context};
use crate::shard::{Interruption, Reply, ShardState};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;
use stepmill_ports::{Clock, Entry, LogError, Tail, Topic};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// Calls that are still in flight after this are the next owner's to repeat.
const DRAIN_TIME: Duration = Duration::from_secs(5);

type Entries = BoxStream<'static, Result<Vec<Entry>, LogError>>;

struct Inputs {
    steps: Entries,
    triggers: Entries,
    commands: Entries,
    replies: JoinSet<Result<Reply, Interruption>>,
}

/// The machine's clock, beside one that cannot be set.
struct Clocks(i64, Instant);

impl Clocks {
    fn read(clock: &dyn Clock) -> Self {
        Self(clock.now_us(), Instant::now())
    }

    /// After a jump the shard is claimed anew, which holds the clock against the log's.
    fn check(&mut self, clock: &dyn Clock) -> Result<(), Interruption> {
        let before = std::mem::replace(self, Self::read(clock));
        match self.0 - before.0 - (self.1 - before.1).as_micros() as i64 {
            jump_us if jump_us > CLOCK_SKEW_US => {
                Err(Interruption::Restart(format!("this machine's clock has jumped {} s ahead", jump_us / 1_000_000)))
            }
            _ => Ok(()),
        }
    }
}

pub async fn drive(
    context: &Arc<Context>,
    mut state: ShardState,
    steps: Box<dyn Tail>,
    revoked: &CancellationToken,
) -> Result<(), Interruption> {
    let (log, shard) = (&context.parts.log, state.number());
    let mut inputs = Inputs {
        steps: entries(steps),
        triggers: entries(log.tail(Topic::Triggers, shard, state.progress().triggers)),
        commands: entries(log.tail(Topic::Commands, shard, state.progress().commands)),
        replies: JoinSet::new(),
    };
    let mut alarm = pin!(sleep(Duration::ZERO));
    let mut revocation = pin!(revoked.cancelled().fuse());
    let mut drain_deadline = None;
    let mut clocks = Clocks::read(&*context.parts.clock);
    loop {
        state.work();
        if let Some(records) = state.take_records() {
            // Called here and not in a task, so that the records keep their order.
            let appended = log.append(Topic::Steps, shard, records);
            inputs.replies.spawn(async { Ok(appended.await.map(|_| Reply::Appended)?) });
        }
        for request in state.take_requests() {
            inputs.replies.spawn(perform(context.clone(), shard, request));
        }
        let now = Instant::now();
        if drain_deadline.is_some_and(|deadline| now >= deadline || state.is_drained()) {
            return Ok(());
        }
        let has_work = state.has_work();
        if has_work {
            tokio::task::yield_now().await;
        }
        // An alarm that rings early costs one idle turn, which is less than setting it anew at every turn.
        let wake_at = state.idle_time().map(|idle| now + idle).into_iter().chain(drain_deadline).min();
        if let Some(wake_at) = wake_at.filter(|wake_at| alarm.is_elapsed() || *wake_at < alarm.deadline()) {
            alarm.as_mut().reset(wake_at);
        }
        poll_fn(|waker| {
            clocks.check(&*context.parts.clock)?;
            let is_revoked = revocation.poll_unpin(waker).is_ready();
            if is_revoked {
                state.drain();
                drain_deadline = Some(Instant::now() + DRAIN_TIME);
            }
            let is_fed = inputs.feed(&mut state, waker)?;
            let rings = wake_at.is_some() && alarm.poll_unpin(waker).is_ready();
            if has_work || is_revoked || is_fed || rings {
                Poll::Ready(Ok::<_, Interruption>(()))
            } else {
                Poll::Pending
            }
        })
        .await?;
    }
}

fn entries(tail: Box<dyn Tail>) -> Entries {
    stream::unfold(tail, |mut tail| async { Some((tail.next().await, tail)) }).boxed()
}

impl Inputs {
    /// Takes from every source in one turn, so that none starves another and the turn's records make one batch.
    fn feed(&mut self, state: &mut ShardState, waker: &mut task::Context<'_>) -> Result<bool, Interruption> {
        let mut is_fed = false;
        while let Poll::Ready(Some(entries)) = self.steps.poll_next_unpin(waker) {
            state.read_back(entries?)?;
            is_fed = true;
        }
        while let Poll::Ready(Some(reply)) = self.replies.poll_join_next(waker) {
            state.receive(reply.map_err(|error| Interruption::Restart(error.to_string()))??)?;
            is_fed = true;
        }
        if state.wants_commands()
            && let Poll::Ready(Some(entries)) = self.commands.poll_next_unpin(waker)
        {
            state.stage_commands(entries?)?;
            is_fed = true;
        }
        if state.wants_triggers()
            && let Poll::Ready(Some(entries)) = self.triggers.poll_next_unpin(waker)
        {
            state.stage_triggers(entries?);
            is_fed = true;
        }
        Ok(is_fed)
    }
}
