//! `/v1/rules`.

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{InPath, InQuery};
use crate::page::{Page, Paging};
use crate::refusal::Refusal;
use crate::time::Time;
use crate::triggers::decode_text;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use http::{HeaderMap, StatusCode};
use serde::Serialize;
use std::sync::Arc;
use stepmill_core::RuleKey;
use stepmill_definitions::{RuleSummary, RuleVersion, Saved, VersionSummary};
use stepmill_rule::Value;
use stepmill_rule::limits::RULE_BYTES;
use stepmill_triggers::SaveError;
use utoipa::ToSchema;

const TICKS_SHOWN: usize = 5;

#[derive(Serialize, ToSchema)]
pub struct SavedRule {
    id: String,
    version: u32,
    /// False if the rule already had this source.
    changed: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Rule {
    id: String,
    version: u32,
    description: Option<String>,
    enabled: bool,
    saved_at: Time,
    /// Absent in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// The next five times that it fires. Only the current version of an enabled rule with a schedule has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    next_ticks: Vec<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct Version {
    version: u32,
    saved_at: Time,
}

impl From<&RuleVersion> for Rule {
    fn from(found: &RuleVersion) -> Self {
        Self {
            id: found.key.rule().to_owned(),
            version: found.version,
            description: found.rule.description.clone(),
            enabled: found.rule.enabled,
            saved_at: Time(found.created_us),
            source: Some(found.source.clone()),
            next_ticks: Vec::new(),
        }
    }
}

pub fn no_such_rule(key: &RuleKey) -> Refusal {
    Refusal::not_found(format_args!("the tenant `{}` has no rule `{}`", key.tenant(), key.rule()))
}

pub fn check_enabled(version: &RuleVersion) -> Result<(), Refusal> {
    let disabled = || Refusal::conflict(format_args!("the rule `{}` is disabled", version.key.rule()));
    version.rule.enabled.then_some(()).ok_or_else(disabled)
}

pub fn check_input(version: &RuleVersion, event: &Value) -> Result<(), Refusal> {
    let checked = version.rule.input.as_ref().map_or(Ok(()), |schema| schema.check(event));
    checked.map_err(|fault| Refusal::unprocessable(format_args!("the event does not fit the rule's `input`: {fault}")))
}

/// Save a rule
#[utoipa::path(
    put, path = "/v1/rules/{rule}", params(("rule" = String, Path)),
    request_body(content((String = "application/yaml"), (Object = "application/json"))),
    responses((status = 200, description = "The next trigger runs this version", body = SavedRule)),
)]
pub async fn put_rule(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<SavedRule>, Refusal> {
    let key = tenant.rule(&id)?;
    let mut body = gateway.bodies.read(body, "the rule", RULE_BYTES).await?;
    body.unpack(&headers).await?;
    body.end_turn();
    match gateway.router.save_rule(&key, &decode_text(&body.bytes, encoding_rs::UTF_8)?).await {
        Ok(Saved { version, changed }) => Ok(Json(SavedRule { id, version, changed })),
        Err(SaveError::Invalid(problems)) => Err(problems.into()),
        Err(SaveError::Route(error)) => Err(error.into()),
    }
}

/// Read a rule's current version
#[utoipa::path(
    get, path = "/v1/rules/{rule}", params(("rule" = String, Path)),
    responses((status = 200, description = "The rule", body = Rule)),
)]
pub async fn get_rule(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Json<Rule>, Refusal> {
    let key = tenant.rule(&id)?;
    let current = gateway.definitions.current_rule(&key).await?.ok_or_else(|| no_such_rule(&key))?;
    let (rule, now_us) = (&current.rule, gateway.clock.now_us());
    let ticks = std::iter::successors(rule.next_tick(now_us).filter(|_| rule.enabled), |tick| rule.next_tick(*tick));
    Ok(Json(Rule { next_ticks: ticks.take(TICKS_SHOWN).map(Time).collect(), ..current.as_ref().into() }))
}

/// Delete a rule
#[utoipa::path(
    delete, path = "/v1/rules/{rule}", params(("rule" = String, Path)),
    responses((status = 204, description = "Deleted. Its versions stay, and its executions run on")),
)]
pub async fn delete_rule(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<StatusCode, Refusal> {
    let key = tenant.rule(&id)?;
    gateway.definitions.delete_rule(&key).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| no_such_rule(&key))
}

/// List the rules
#[utoipa::path(
    get, path = "/v1/rules", params(Paging),
    responses((status = 200, description = "In the order of their ids", body = Page<Rule>)),
)]
pub async fn list_rules(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Rule>>, Refusal> {
    let found = gateway.definitions.list_rules(tenant.name(), paging.last_name()?, paging.limit()?).await?;
    let rule = |RuleSummary { id, version, description, enabled, created_us }| Rule {
        id,
        version,
        description,
        enabled,
        saved_at: Time(created_us),
        source: None,
        next_ticks: Vec::new(),
    };
    Ok(Json(Page::of(found.items, found.next, rule)))
}

/// List a rule's versions
#[utoipa::path(
    get, path = "/v1/rules/{rule}/versions", params(("rule" = String, Path), Paging),
    responses((status = 200, description = "Newest first, and at most 50 a page", body = Page<Version>)),
)]
pub async fn list_versions(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Version>>, Refusal> {
    let (key, before) = (tenant.rule(&id)?, paging.cursor()?);
    let found = gateway.definitions.list_versions(&key, before, paging.limit()?).await?;
    if found.items.is_empty() && before.is_none() {
        return Err(no_such_rule(&key));
    }
    let version = |VersionSummary { version, created_us }| Version { version, saved_at: Time(created_us) };
    Ok(Json(Page::of(found.items, found.next, version)))
}

/// Read one version of a rule
#[utoipa::path(
    get, path = "/v1/rules/{rule}/versions/{version}", params(("rule" = String, Path), ("version" = u32, Path)),
    responses((status = 200, description = "The rule as it was", body = Rule)),
)]
pub async fn get_version(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath((id, version)): InPath<(String, u32)>,
) -> Result<Json<Rule>, Refusal> {
    let found = gateway.definitions.rule_version(&tenant.rule(&id)?, version).await?;
    let found = found.ok_or_else(|| Refusal::not_found(format_args!("the rule `{id}` has no version {version}")))?;
    Ok(Json(found.as_ref().into()))
}
