//! `/openapi.json`. Each handler describes itself, and what they share is added here.

use crate::refusal::{MEDIA_TYPE, Problem};
use crate::{control, dead_letters, executions, health, links, misses, rules, secrets, sources, triggers};
use axum::Json;
use serde_json::{Value, json};
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(
    paths(
        triggers::webhook::deliver,
        triggers::source::deliver_to_source,
        triggers::run::run,
        triggers::cloud_events::send_events,
        rules::list_rules,
        rules::put_rule,
        rules::get_rule,
        rules::delete_rule,
        rules::list_versions,
        rules::get_version,
        misses::list_misses,
        dead_letters::list_dead_letters,
        dead_letters::get_dead_letter,
        dead_letters::replay_dead_letter,
        executions::list_executions,
        executions::get_execution,
        executions::get_history,
        executions::get_event,
        control::one::kill,
        control::one::resume,
        control::one::restart,
        control::one::signal,
        control::many::kill_many,
        control::many::resume_many,
        control::many::restart_many,
        links::callback::call_back,
        links::signal::show_link,
        links::signal::follow_link,
        sources::list_sources,
        sources::put_source,
        sources::get_source,
        sources::delete_source,
        secrets::list_secrets,
        secrets::put_secret,
        secrets::delete_secret,
        health::alive,
        health::ready,
        health::metrics,
        describe,
    ),
    components(schemas(Problem))
)]
struct Api;

/// This description
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, description = "OpenAPI 3.1")))]
pub async fn describe() -> Json<Value> {
    let mut api = json!(Api::openapi());
    api["info"] = json!({ "title": "Stepmill", "version": env!("CARGO_PKG_VERSION") });
    api["components"]["securitySchemes"] = json!({ "key": { "type": "http", "scheme": "bearer" } });
    let tenant =
        json!({ "name": "Stepmill-Tenant", "in": "header", "schema": { "type": "string", "default": "default" } });
    let problem = json!({ "schema": { "$ref": "#/components/schemas/Problem" } });
    for (path, item) in api["paths"].as_object_mut().into_iter().flatten() {
        let resource = path.strip_prefix("/v1/").and_then(|rest| rest.split('/').next());
        for (_, operation) in item.as_object_mut().into_iter().flatten() {
            operation["responses"]["default"] =
                json!({ "description": "A refusal", "content": { MEDIA_TYPE: problem } });
            operation["tags"] = json!([resource.unwrap_or("public")]);
            if resource.is_some() {
                operation["security"] = json!([{ "key": [] }]);
            }
        }
        if resource.is_some() {
            item["parameters"] = json!([tenant]);
        }
    }
    Json(api)
}
