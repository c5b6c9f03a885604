//! `/signals/{token}`: a link for people. Mail scanners and previews fetch links, so only a POST signals.

use super::bad_link;
use super::page::Page;
use crate::Gateway;
use crate::control::send_order;
use crate::executions::lookup::may_take;
use crate::extract::InPath;
use crate::refusal::Refusal;
use axum::extract::State;
use std::sync::Arc;
use stepmill_core::{ExecutionId, Signal, SignedLink};
use stepmill_rule::Name;
use stepmill_wire::Order;

/// Show a signal link's button
#[utoipa::path(
    get, path = "/signals/{token}", params(("token" = String, Path, description = "The end of a `signal_url`")),
    responses(
        (status = 200, description = "A page with a button. Nothing changes", content_type = "text/html"),
        (status = 404, description = "The link is not valid", content_type = "text/html"),
        (status = 410, description = "The execution has ended", content_type = "text/html"),
    ),
)]
pub async fn show_link(State(gateway): State<Arc<Gateway>>, InPath(token): InPath<String>) -> Result<Page, Page> {
    let (_, _, signal) = open(&gateway, &token).await?;
    Ok(Page::asking(&signal))
}

/// Send a signal link's signal, once
#[utoipa::path(
    post, path = "/signals/{token}", params(("token" = String, Path, description = "The end of a `signal_url`")),
    responses(
        (status = 202, description = "The signal is durable", content_type = "text/html"),
        (status = 404, description = "The link is not valid", content_type = "text/html"),
        (status = 410, description = "The execution has ended", content_type = "text/html"),
    ),
)]
pub async fn follow_link(State(gateway): State<Arc<Gateway>>, InPath(token): InPath<String>) -> Result<Page, Page> {
    let (tenant, id, signal) = open(&gateway, &token).await?;
    let sent = Page::sent(&signal);
    send_order(&gateway, &tenant, id, Order::Signal(signal)).await?;
    Ok(sent)
}

async fn open(gateway: &Gateway, token: &str) -> Result<(Name, ExecutionId, Signal), Refusal> {
    let Some(SignedLink::Signal { tenant, execution: id, name, data, key }) = gateway.signer.open(token) else {
        return Err(bad_link());
    };
    if !may_take(gateway, id, |execution| !execution.state.has_ended()).await? {
        return Err(Refusal::gone("the workflow that sent this link has ended, so it takes no more answers"));
    }
    Ok((tenant, id, Signal { name, data, key: Some(key) }))
}
