//! Which handler answers which request.

use crate::refusal::Refusal;
use crate::{
    Gateway, Health, control, dead_letters, executions, health, links, misses, openapi, rules, secrets, sources,
    triggers,
};
use axum::Router;
use axum::routing::{MethodRouter, get, post, put};
use http::{Method, StatusCode, Uri};
use std::sync::Arc;

type Routes<State> = Vec<(&'static str, MethodRouter<Arc<State>>)>;

fn health_routes() -> Routes<Health> {
    vec![("/healthz", get(health::alive)), ("/readyz", get(health::ready)), ("/metrics", get(health::metrics))]
}

fn gateway_routes() -> Routes<Gateway> {
    vec![
        ("/hooks/{tenant}/{rule}", post(triggers::webhook::deliver)),
        ("/sources/{tenant}/{source}", post(triggers::source::deliver_to_source)),
        ("/callbacks/{token}", post(links::callback::call_back)),
        ("/signals/{token}", get(links::signal::show_link).post(links::signal::follow_link)),
        ("/v1/rules", get(rules::list_rules)),
        ("/v1/rules/{rule}", put(rules::put_rule).get(rules::get_rule).delete(rules::delete_rule)),
        ("/v1/rules/{rule}/runs", post(triggers::run::run)),
        ("/v1/rules/{rule}/misses", get(misses::list_misses)),
        ("/v1/rules/{rule}/versions", get(rules::list_versions)),
        ("/v1/rules/{rule}/versions/{version}", get(rules::get_version)),
        ("/v1/executions", get(executions::list_executions)),
        ("/v1/executions/kill", post(control::many::kill_many)),
        ("/v1/executions/resume", post(control::many::resume_many)),
        ("/v1/executions/restart", post(control::many::restart_many)),
        ("/v1/executions/{id}", get(executions::get_execution)),
        ("/v1/executions/{id}/history", get(executions::get_history)),
        ("/v1/executions/{id}/event", get(executions::get_event)),
        ("/v1/executions/{id}/kill", post(control::one::kill)),
        ("/v1/executions/{id}/resume", post(control::one::resume)),
        ("/v1/executions/{id}/restart", post(control::one::restart)),
        ("/v1/executions/{id}/signals/{name}", post(control::one::signal)),
        ("/v1/events", post(triggers::cloud_events::send_events)),
        ("/v1/dead-letters", get(dead_letters::list_dead_letters)),
        ("/v1/dead-letters/{id}", get(dead_letters::get_dead_letter)),
        ("/v1/dead-letters/{id}/replay", post(dead_letters::replay_dead_letter)),
        ("/v1/sources", get(sources::list_sources)),
        ("/v1/sources/{name}", put(sources::put_source).get(sources::get_source).delete(sources::delete_source)),
        ("/v1/secrets", get(secrets::list_secrets)),
        ("/v1/secrets/{name}", put(secrets::put_secret).delete(secrets::delete_secret)),
        ("/openapi.json", get(openapi::describe)),
    ]
}

/// Without a gateway, as in a process that is only an engine, it serves health and metrics.
pub fn router(health: Health, gateway: Option<Gateway>) -> Router {
    let router = bind(health_routes(), health);
    let router = match gateway {
        Some(gateway) => router.merge(bind(gateway_routes(), gateway)).fallback(async |uri: Uri| {
            Refusal::not_found(format_args!("nothing is at {:.200}: /openapi.json lists the routes", uri.path()))
        }),
        None => router.fallback(async || Refusal::not_found("this process is only an engine: ask a gateway")),
    };
    router.with_state(())
}

fn bind<State: Send + Sync + 'static>(routes: Routes<State>, state: State) -> Router {
    let wrong_method = async |method: Method| {
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("{method} is not allowed here: see the Allow header"))
    };
    let router = routes.into_iter().fold(Router::new(), |router, (path, methods)| router.route(path, methods));
    router.method_not_allowed_fallback(wrong_method).with_state(Arc::new(state))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::TestGateway;
    use std::collections::BTreeSet;

    #[tokio::test(flavor = "multi_thread")]
    async fn the_description_and_the_router_agree_and_the_api_needs_the_key() {
        let mut gateway = TestGateway::new();
        let described = &gateway.send("GET", "/openapi.json", "").await.1["paths"];
        let health_paths = health_routes().into_iter().map(|(path, _)| path);
        let paths = BTreeSet::from_iter(health_paths.chain(gateway_routes().into_iter().map(|(path, _)| path)));
        assert_eq!(paths, described.as_object().unwrap().keys().map(String::as_str).collect());

        gateway.key = "not the key";
        for path in paths {
            for method in ["GET", "PUT", "POST", "DELETE", "PATCH"] {
                let (status, _) = gateway.send(method, &path.replace(['{', '}'], ""), "").await;
                let operation = &described[path][method.to_lowercase()];
                assert_eq!(status != 405, operation.is_object(), "{method} {path}");
                assert_eq!(status == 401, operation["security"].is_array(), "{method} {path}");
            }
        }
    }
}
