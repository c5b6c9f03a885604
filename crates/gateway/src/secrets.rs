//! `/v1/secrets`. No answer holds a secret's value, not even a refusal of it.

use crate::Gateway;
use crate::auth::Tenant;
use crate::extract::{InPath, InQuery, check_name};
use crate::page::{Page, Paging};
use crate::refusal::Refusal;
use crate::triggers::decode_text;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::ToSchema;

const VALUE_BYTES: usize = 64 << 10;

/// Room for the longest value with every character escaped.
const BODY_BYTES: usize = 8 * VALUE_BYTES;

#[derive(Serialize, ToSchema)]
pub struct Secret {
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretValue {
    value: String,
}

/// Set a secret
#[utoipa::path(
    put, path = "/v1/secrets/{name}", params(("name" = String, Path)), request_body = SecretValue,
    responses((status = 200, description = "Set. It cannot be read back", body = Secret)),
)]
pub async fn put_secret(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(name): InPath<String>,
    body: Body,
) -> Result<Json<Secret>, Refusal> {
    check_name("secret", &name)?;
    let body = gateway.bodies.read(body, "the secret's body", BODY_BYTES).await?;
    let SecretValue { value } =
        serde_json::from_str(&decode_text(&body.bytes, encoding_rs::UTF_8)?).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            Refusal::bad_request(format_args!(
                r#"the body must be {{"value": "TEXT"}}: see line {line} column {column}"#
            ))
        })?;
    if value.len() > VALUE_BYTES {
        return Err(Refusal::too_large("the secret", VALUE_BYTES));
    }
    gateway.definitions.put_secret(tenant.name(), &name, &value).await?;
    Ok(Json(Secret { name }))
}

/// Delete a secret
#[utoipa::path(
    delete, path = "/v1/secrets/{name}", params(("name" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
pub async fn delete_secret(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InPath(name): InPath<String>,
) -> Result<StatusCode, Refusal> {
    let existed = gateway.definitions.delete_secret(tenant.name(), check_name("secret", &name)?).await?;
    let missing = || Refusal::not_found(format_args!("the tenant `{}` has no secret `{name}`", tenant.name()));
    existed.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}

/// List the secrets' names
#[utoipa::path(
    get, path = "/v1/secrets", params(Paging),
    responses((status = 200, description = "In the order of their names", body = Page<Secret>)),
)]
pub async fn list_secrets(
    State(gateway): State<Arc<Gateway>>,
    tenant: Tenant,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Secret>>, Refusal> {
    let found = gateway.definitions.list_secrets(tenant.name(), paging.last_name()?, paging.limit()?).await?;
    Ok(Json(Page::of(found.items, found.next, |name| Secret { name })))
}
