//! `/v1/rules/{rule}/misses`: why a rule did not run. It joins the noted misses, dead letters and skipped executions.

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::InPath;
use crate::page::Page;
use crate::refusal::Refusal;
use crate::rules::no_such_rule;
use crate::time::Time;
use axum::Json;
use axum::extract::State;
use serde::Serialize;
use std::cmp::Reverse;
use std::sync::Arc;
use stepmill_core::{ExecutionId, Summary};
use stepmill_definitions::RuleVersion;
use stepmill_tables::listings;
use stepmill_triggers::{LetterSummary, MISSES_PER_REASON, MissReason};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Miss {
    time: Time,
    /// `unmatched`, `refused` or `skipped`.
    outcome: &'static str,
    /// `unmatched`, `bad_signature`, `bad_body`, `input_mismatch`, `disabled`, `dead_letter` or `flow_control`.
    reason: &'static str,
    message: String,
    /// Null if the trigger had none, or was refused before it was read.
    event_id: Option<String>,
    /// Absent unless it became one.
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_letter: Option<String>,
    /// Absent unless it was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    execution: Option<ExecutionId>,
}

impl From<stepmill_triggers::Miss> for Miss {
    fn from(noted: stepmill_triggers::Miss) -> Self {
        let stepmill_triggers::Miss { time_us, event_id, reason, message } = noted;
        let (outcome, reason) = match reason {
            MissReason::Unmatched => ("unmatched", "unmatched"),
            MissReason::BadSignature => ("refused", "bad_signature"),
            MissReason::BadBody => ("refused", "bad_body"),
            MissReason::InputMismatch => ("refused", "input_mismatch"),
            MissReason::Disabled => ("refused", "disabled"),
        };
        Self { time: Time(time_us), outcome, reason, message, event_id, dead_letter: None, execution: None }
    }
}

impl From<LetterSummary> for Miss {
    fn from(letter: LetterSummary) -> Self {
        Self {
            time: Time(letter.time_us),
            outcome: "refused",
            reason: "dead_letter",
            message: letter.message,
            event_id: letter.event_id,
            dead_letter: Some(letter.id.to_string()),
            execution: None,
        }
    }
}

impl From<Summary> for Miss {
    fn from(skipped: Summary) -> Self {
        Self {
            time: Time(skipped.triggered_us),
            outcome: "skipped",
            reason: "flow_control",
            message: skipped.reason.unwrap_or_default(),
            event_id: Some(skipped.event_id),
            dead_letter: None,
            execution: Some(skipped.id),
        }
    }
}

impl Gateway {
    /// Notes a refusal among the rule's misses, unless the fault is the server's.
    pub(crate) fn note_refusal(
        &self,
        rule: &RuleVersion,
        event_id: Option<&str>,
        reason: MissReason,
        refusal: &Refusal,
    ) {
        if refusal.status.is_client_error() {
            self.router.note_miss(rule, event_id, reason, || refusal.detail.clone());
        }
    }
}

/// List a rule's latest triggers that ran nothing
#[utoipa::path(
    get, path = "/v1/rules/{rule}/misses", params(("rule" = String, Path)),
    responses((status = 200, description = "Newest first, at most ten for each reason", body = Page<Miss>)),
)]
pub async fn list_misses(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Json<Page<Miss>>, Refusal> {
    let key = tenant.rule(&id)?;
    gateway.definitions.current_rule(&key).await?.ok_or_else(|| no_such_rule(&key))?;
    let (rule, states) = (Some(key.rule()), &[stepmill_core::State::Skipped]);
    let filter = listings::Filter { tenant: tenant.name(), rule, object: None, states };
    let (shards, now_us) = (gateway.log.shards(), gateway.clock.now_us());
    let (noted, letters, skipped) = tokio::join!(
        gateway.router.misses(&key),
        gateway.router.list_dead_letters(tenant.name(), rule, None, MISSES_PER_REASON),
        listings::list(&*gateway.store, shards, filter, None, MISSES_PER_REASON, now_us),
    );
    let mut items = Vec::from_iter(noted?.into_iter().map(Miss::from));
    items.extend(letters?.items.into_iter().map(Miss::from));
    items.extend(skipped?.items.into_iter().map(Miss::from));
    items.sort_by_key(|miss| Reverse(miss.time.0));
    Ok(Json(Page { items, next: None }))
}
