//! Looks up what a batch of triggers needs: their rules, whether their events have started before, and whom their
//! signals are for.

use super::Context;
use super::perform::persistently;
use crate::shard::{Admission, Audience, Interruption, Staged};
use futures_util::{StreamExt, TryStreamExt, stream};
use std::collections::{BTreeMap, BTreeSet};
use stepmill_core::{ExecutionId, RuleKey};
use stepmill_tables::{executions, listings};

const LOOKUPS_AT_ONCE: usize = 64;

pub async fn prepare(context: &Context, triggers: Vec<Staged>) -> Result<Vec<Admission>, Interruption> {
    let (store, definitions, now_us) =
        (&*context.parts.store, &context.parts.definitions, context.parts.clock.now_us());
    let doubtful: Vec<ExecutionId> = triggers.iter().filter_map(Staged::doubtful_id).collect();
    let mut stored = match doubtful.is_empty() {
        true => Vec::new(),
        false => persistently(|| executions::exist(store, context.parts.log.shards(), &doubtful)).await?,
    }
    .into_iter();
    let wanted = triggers.iter().filter_map(Staged::wanted_rule).collect();
    let rules = look_up_each(wanted, |(key, version): (RuleKey, Option<u32>)| async move {
        match version {
            Some(version) => persistently(|| definitions.rule_version(&key, version)).await,
            None => persistently(|| definitions.current_rule(&key)).await,
        }
    })
    .await?;
    let audiences = triggers.iter().filter_map(Staged::audience).cloned().collect();
    let listed = look_up_each(audiences, |Audience { rule, object }| async move {
        persistently(|| listings::live_of_object(store, &rule, &object, now_us)).await
    })
    .await?;
    let prepare = |staged: Staged| {
        let is_stored = staged.doubtful_id().and_then(|_| stored.next()).unwrap_or(false);
        let rule = staged.wanted_rule().and_then(|wanted| rules[&wanted].clone());
        let listed = staged.audience().map(|audience| listed[audience].clone()).unwrap_or_default();
        staged.prepare(rule, is_stored, listed, now_us)
    };
    Ok(triggers.into_iter().map(prepare).collect())
}

async fn look_up_each<K: Ord + Clone, V, F: Future<Output = Result<V, Interruption>>>(
    keys: BTreeSet<K>,
    look_up: impl Fn(K) -> F,
) -> Result<BTreeMap<K, V>, Interruption> {
    let lookups: Vec<F> = keys.iter().cloned().map(look_up).collect();
    let values: Vec<V> = stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).try_collect().await?;
    Ok(keys.into_iter().zip(values).collect())
}
