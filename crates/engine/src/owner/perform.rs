//! The I/O behind each of a shard's requests. An outage is waited out here, so the shard sees only answers.

use super::Context;
use super::prepare::prepare;
use super::send::send;
use crate::metrics::METRICS;
use crate::shard::{CallRequest, Interruption, Loaded, Reply, Request};
use backon::{ExponentialBuilder, Retryable};
use futures_util::FutureExt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::{CallFailure, CallResult, ErrorKind, Execution, ExecutionId, PendingCall, RuleKey};
use stepmill_definitions::{DefinitionError, RuleVersion};
use stepmill_ports::{Shard, Write};
use stepmill_tables::{cells, executions, timers};

pub async fn perform(context: Arc<Context>, shard: Shard, request: Request) -> Result<Reply, Interruption> {
    let store = &*context.parts.store;
    Ok(match request {
        Request::Prepare(triggers) => Reply::Prepared(prepare(&context, triggers).await?),
        Request::Load { purpose, ids } => {
            let mut loaded = Vec::new();
            for execution in load(&context, &ids).await? {
                let rule = match execution.needs_its_rule() {
                    true => Some(rule_of(&context, &execution.key, execution.version).await?),
                    false => None,
                };
                loaded.push(Loaded { execution, rule });
            }
            Reply::Loaded { purpose, loaded }
        }
        Request::ScanTimers { after, limit } => {
            Reply::Timers(persistently(|| timers::scan(store, shard, after, limit)).await?)
        }
        Request::LoadCells(keys) => {
            let cells = persistently(|| cells::read(store, &keys)).await?;
            Reply::Cells(keys.into_iter().zip(cells).collect())
        }
        Request::Call(CallRequest { execution, attempt, rule, call, abandoned }) => {
            let result = AssertUnwindSafe(make_call(&context, &rule, call)).catch_unwind().map(|result| {
                result.unwrap_or_else(|_| Err(CallFailure::definite(ErrorKind::Internal, "the action panicked".into())))
            });
            tokio::select! {
                biased;
                _ = abandoned => Reply::Abandoned,
                result = result => Reply::Called { execution, attempt, result },
            }
        }
        Request::Send(sends) => {
            send(&context, sends).await?;
            Reply::Sent
        }
        Request::Write { phases, released } => {
            write(&context, phases).await?;
            for (topic, before) in released {
                context.parts.log.release(topic, shard, before);
            }
            Reply::Written
        }
    })
}

/// Tries again for as long as the fault is an outage.
pub async fn persistently<T, E: Into<Interruption>, F: Future<Output = Result<T, E>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T, Interruption> {
    let (shortest, longest) = (Duration::from_millis(50), Duration::from_secs(2));
    (|| attempt().map(|result| result.map_err(Into::into)))
        .retry(ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest).without_max_times())
        .when(|fault| matches!(fault, Interruption::Restart(_)))
        .notify(|fault, _| tracing::warn!("trying again: {fault}"))
        .await
}

pub async fn load(context: &Context, ids: &[ExecutionId]) -> Result<Vec<Execution>, Interruption> {
    persistently(|| executions::load(&*context.parts.store, context.parts.log.shards(), ids)).await
}

pub async fn rule_of(context: &Context, key: &RuleKey, version: u32) -> Result<Arc<RuleVersion>, Interruption> {
    let rule = persistently(|| context.parts.definitions.rule_version(key, version)).await?;
    rule.ok_or_else(|| Interruption::Halt(format!("version {version} of {key} is missing from the store")))
}

async fn make_call(context: &Context, rule: &RuleVersion, call: PendingCall) -> CallResult {
    let mut secrets = Vec::new();
    for name in call.secret_names(&rule.rule) {
        // Boxed, as most calls have no secrets and every call's task would carry the size of this one.
        let secret = Box::pin(persistently(|| context.parts.definitions.secret(rule.key.tenant(), name))).await;
        let secret = secret.map_err(|fault| CallFailure::definite(ErrorKind::Internal, fault.to_string()))?;
        secrets.extend(secret.map(|secret| (name.clone(), secret.to_string())));
    }
    context.parts.caller.call(call.reveal(&rule.rule, secrets, &*context.parts.signer)?).await
}

async fn write(context: &Context, phases: Vec<Vec<Write>>) -> Result<(), Interruption> {
    for phase in phases {
        persistently(|| context.parts.store.write(&phase)).await?;
    }
    METRICS.checkpoints.inc();
    Ok(())
}

impl From<DefinitionError> for Interruption {
    fn from(error: DefinitionError) -> Self {
        match error {
            DefinitionError::Store(error) => error.into(),
            error => Self::Halt(error.to_string()),
        }
    }
}
