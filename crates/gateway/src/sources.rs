//! `/v1/sources`.

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{InPath, InQuery, check_name};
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
use stepmill_definitions::{Saved, VersionSummary};
use stepmill_rule::limits::RULE_BYTES;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct SavedSource {
    id: String,
    version: u32,
    /// False if the source already had this document.
    changed: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Source {
    id: String,
    version: u32,
    saved_at: Time,
    /// The document. Absent in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

fn no_such_source(tenant: &Tenant, name: &str) -> Refusal {
    Refusal::not_found(format_args!("the tenant `{}` has no source `{name}`", tenant.name()))
}

/// Save a source
#[utoipa::path(
    put, path = "/v1/sources/{name}", params(("name" = String, Path)),
    request_body(content((String = "application/yaml"), (Object = "application/json"))),
    responses((status = 200, description = "The next delivery meets this version", body = SavedSource)),
)]
pub async fn put_source(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<SavedSource>, Refusal> {
    check_name("source", &id)?;
    let mut body = gateway.bodies.read(body, "the source", RULE_BYTES).await?;
    body.unpack(&headers).await?;
    body.end_turn();
    let text = decode_text(&body.bytes, encoding_rs::UTF_8)?;
    let Saved { version, changed } = gateway.definitions.put_source(tenant.name(), &id, &text).await?;
    Ok(Json(SavedSource { id, version, changed }))
}

/// Read a source
#[utoipa::path(
    get, path = "/v1/sources/{name}", params(("name" = String, Path)),
    responses((status = 200, description = "The source", body = Source)),
)]
pub async fn get_source(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<Json<Source>, Refusal> {
    let found = gateway.definitions.source(tenant.name(), check_name("source", &id)?).await?;
    let found = found.ok_or_else(|| no_such_source(&tenant, &id))?;
    Ok(Json(Source { id, version: found.version, saved_at: Time(found.created_us), source: Some(found.text.clone()) }))
}

/// Delete a source
#[utoipa::path(
    delete, path = "/v1/sources/{name}", params(("name" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
pub async fn delete_source(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(id): InPath<String>,
) -> Result<StatusCode, Refusal> {
    let existed = gateway.definitions.delete_source(tenant.name(), check_name("source", &id)?).await?;
    existed.then_some(StatusCode::NO_CONTENT).ok_or_else(|| no_such_source(&tenant, &id))
}

/// List the sources
#[utoipa::path(
    get, path = "/v1/sources", params(Paging),
    responses((status = 200, description = "In the order of their names", body = Page<Source>)),
)]
pub async fn list_sources(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Source>>, Refusal> {
    let found = gateway.definitions.list_sources(tenant.name(), paging.last_name()?, paging.limit()?).await?;
    let source =
        |(id, VersionSummary { version, created_us })| Source { id, version, saved_at: Time(created_us), source: None };
    Ok(Json(Page::of(found.items, found.next, source)))
}
