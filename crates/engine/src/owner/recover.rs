//! Claims a shard, and rebuilds its memory from the checkpoint and the records since.

use super::perform::{load, persistently};
use super::{CLOCK_SKEW_US, Context};
use crate::metrics::METRICS;
use crate::shard::{Interruption, ShardState};
use bytes::Bytes;
use stepmill_core::ExecutionId;
use stepmill_ports::{Message, Offset, Shard, Tail, Topic};
use stepmill_tables::checkpoints;
use stepmill_wire::{Avro, Record};

const LOADS_AT_ONCE: usize = 1024;

pub async fn recover(context: &Context, shard: Shard) -> Result<(ShardState, Box<dyn Tail>), Interruption> {
    let log = &context.parts.log;
    // Read before the claim, so that it cannot lie past it. A newer one would only have shortened the replay.
    let checkpoint = persistently(|| checkpoints::read(&*context.parts.store, shard)).await?;
    if log.end_offset(Topic::Steps, shard).await? < checkpoint.steps {
        let offset = checkpoint.steps;
        return Err(Interruption::Halt(format!("the store is ahead of the log: `steps` ends before offset {offset}")));
    }
    let mut steps = log.tail(Topic::Steps, shard, checkpoint.steps);
    let epoch = claim(context, shard).await?;
    let busy = checkpoint.busy.clone();
    let mut state = ShardState::new(context, shard, checkpoint);
    load_missing(context, &mut state, busy).await?;
    loop {
        let mut entries = steps.next().await?;
        let later = entries.split_off(entries.partition_point(|entry| entry.offset <= epoch));
        let records = state.counted(&entries)?;
        load_missing(context, &mut state, records.iter().filter_map(Record::execution).collect()).await?;
        for record in records {
            state.replay(record);
        }
        if !later.is_empty() || entries.last().is_some_and(|entry| entry.offset == epoch) {
            state.take_over(epoch)?;
            state.read_back(later)?;
            break;
        }
    }
    for (id, key, version) in state.without_rules() {
        state.give_rule(id, super::perform::rule_of(context, &key, version).await?);
    }
    tracing::debug!(shard, epoch, "claimed");
    Ok((state, steps))
}

async fn claim(context: &Context, shard: Shard) -> Result<Offset, Interruption> {
    let (message, clock) = (Message { key: Bytes::new(), value: Record::claim().encode() }, &context.parts.clock);
    let appended = context.parts.log.append(Topic::Steps, shard, vec![message]).await?;
    METRICS.claims.inc();
    match appended.log_time_us.map(|log_us| clock.now_us() - log_us) {
        Some(skew_us) if skew_us.abs() > CLOCK_SKEW_US => {
            Err(Interruption::Restart(format!("this machine's clock is {} s off the log's", skew_us / 1_000_000)))
        }
        _ => Ok(appended.offset),
    }
}

async fn load_missing(
    context: &Context,
    state: &mut ShardState,
    mut ids: Vec<ExecutionId>,
) -> Result<(), Interruption> {
    ids.retain(|id| !state.is_resident(id));
    ids.sort_unstable();
    ids.dedup();
    for ids in ids.chunks(LOADS_AT_ONCE) {
        state.restore(load(context, ids).await?);
    }
    Ok(())
}
