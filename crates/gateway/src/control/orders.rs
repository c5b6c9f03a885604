//! Appends orders to `commands`, and waits until the rows show them.

use crate::Gateway;
use crate::executions::lookup::await_checkpoint;
use crate::refusal::Refusal;
use bytes::Bytes;
use futures_util::future::join_all;
use std::collections::BTreeMap;
use std::time::Duration;
use stepmill_core::{Execution, ExecutionId, State};
use stepmill_ports::{Message, Offset, Shard, Topic};
use stepmill_wire::{Avro, Command, Order};

/// How long an answer waits for the rows. A resume's outlasts a change of engine: until then they show the old end.
pub const KILL_PATIENCE: Duration = Duration::from_millis(1500);
pub const RESUME_PATIENCE: Duration = Duration::from_secs(15);

/// Where an order stands in `commands`.
pub struct Receipt {
    shard: Shard,
    offset: Offset,
}

/// To an execution that has started. Returns when the order is durable.
pub async fn send_order(gateway: &Gateway, tenant: &str, id: ExecutionId, order: Order) -> Result<Receipt, Refusal> {
    append(gateway, Command { execution: id, tenant: tenant.to_owned(), triggers_end: 0, order }).await
}

/// The engine keeps the order until the execution starts, and checks the tenant, which is not known here.
pub async fn send_ahead(gateway: &Gateway, tenant: &str, id: ExecutionId, order: Order) -> Result<Receipt, Refusal> {
    let triggers_end = gateway.log.end_offset(Topic::Triggers, id.shard(gateway.log.shards())).await?;
    append(gateway, Command { execution: id, tenant: tenant.to_owned(), triggers_end, order }).await
}

pub async fn send_resume(gateway: &Gateway, execution: &Execution) -> Result<Receipt, Refusal> {
    let id = execution.id;
    let refuse = |reason| Refusal::conflict(format_args!("the execution {id} cannot be resumed: {reason}"));
    execution.can_resume().map_err(refuse)?;
    send_order(gateway, execution.key.tenant(), id, Order::Resume { resumes: execution.summary().resumes }).await
}

async fn append(gateway: &Gateway, command: Command) -> Result<Receipt, Refusal> {
    let shard = command.execution.shard(gateway.log.shards());
    let message = Message { key: Bytes::from(command.execution.to_string()), value: command.encode() };
    Ok(Receipt { shard, offset: gateway.log.append(Topic::Commands, shard, vec![message]).await?.offset })
}

/// Afterwards every gateway sees what the orders did, unless no engine took them within `patience`.
pub async fn await_rows(gateway: &Gateway, mut receipts: Vec<Receipt>, patience: Duration) {
    receipts.sort_by_key(|receipt| receipt.offset);
    let last_offsets = BTreeMap::from_iter(receipts.into_iter().map(|Receipt { shard, offset }| (shard, offset)));
    let passed = |(shard, offset)| {
        await_checkpoint(gateway, shard, patience, move |checkpoint| checkpoint.progress.commands > offset)
    };
    join_all(last_offsets.into_iter().map(passed)).await;
}

pub fn check_running(id: ExecutionId, state: State) -> Result<(), Refusal> {
    if state.has_ended() {
        return Err(Refusal::conflict(format_args!("the execution {id} has already ended as {}", state.as_str())));
    }
    Ok(())
}
