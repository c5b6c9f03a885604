//! `POST /callbacks/{token}`: a worker's report on a step that waits for it.

use super::bad_link;
use crate::Gateway;
use crate::control::send_order;
use crate::executions::lookup::may_take;
use crate::extract::InPath;
use crate::refusal::Refusal;
use crate::triggers::{Accepted, Event};
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::HeaderMap;
use std::sync::Arc;
use stepmill_actions::Redactor;
use stepmill_core::{Report, SignedLink};
use stepmill_rule::Value;
use stepmill_rule::limits::STATE_BYTES;
use stepmill_wire::Order;

/// Report to a step that has `callback`
#[utoipa::path(
    post, path = "/callbacks/{token}", params(("token" = String, Path, description = "The end of `callback.url`")),
    request_body(
        content = Object,
        description = r#"`{"output": ANY}`, `{"error": {"message": TEXT, "retry": BOOLEAN}}`, or `{}` for a heartbeat"#,
    ),
    responses((status = 202, description = "The report is durable", body = Accepted)),
)]
pub async fn call_back(
    State(gateway): State<Arc<Gateway>>,
    InPath(token): InPath<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    take_report(&gateway, &token, &headers, body).await.map_err(Refusal::for_outsiders)
}

async fn take_report(gateway: &Gateway, token: &str, headers: &HeaderMap, body: Body) -> Result<Response, Refusal> {
    let Some(SignedLink::Callback { tenant, execution: id, ticket, secrets }) = gateway.signer.open(token) else {
        return Err(bad_link());
    };
    if !may_take(gateway, id, |execution| execution.takes_callback(&ticket)).await? {
        return Err(Refusal::gone("the step is over: it has had its result, or has timed out or been cancelled"));
    }
    let mut body = gateway.bodies.read(body, "the report", STATE_BYTES).await?;
    body.unpack(headers).await?;
    let report = parse_report(&body.examine(|bytes| Event::from_run(headers, bytes))?.value).ok_or_else(|| {
        Refusal::bad_request(
            r#"the body must be {"output": ANY}, {"error": {"message": TEXT, "retry": BOOLEAN}} or {}"#,
        )
    })?;
    body.end_turn();
    let mut confidential = Vec::new();
    for name in &secrets {
        confidential.extend(gateway.definitions.secret(&tenant, name).await?.map(|secret| secret.to_string()));
    }
    let report = if confidential.is_empty() { report } else { redact(report, &Redactor::new(&confidential)) };
    send_order(gateway, &tenant, id, Order::Callback { ticket, report }).await?;
    Ok(gateway.accepted(id))
}

/// A worker may echo the secrets that it was sent.
fn redact(report: Report, redactor: &Redactor<'_>) -> Report {
    match report {
        Report::Output { output } => {
            let json = redactor.redact_json(&output.to_json()).into_owned();
            Report::Output { output: Value::from_json(&json).unwrap_or_else(|_| json.into()) }
        }
        Report::Error { message, retry } => Report::Error { message: redactor.redact(&message).into_owned(), retry },
        Report::Alive => Report::Alive,
    }
}

/// Strict, or a result under a misspelt key would pass for a heartbeat and be lost.
fn parse_report(body: &Value) -> Option<Report> {
    match (body.as_map()?.len(), body.get("output"), body.get("error")) {
        (0, ..) => Some(Report::Alive),
        (1, Some(output), _) => Some(Report::Output { output: output.clone() }),
        (1, _, Some(error)) => {
            let retry = match (error.as_map()?.len(), error.get("retry")) {
                (1, None) => false,
                (2, Some(retry)) => retry.as_bool()?,
                _ => return None,
            };
            Some(Report::Error { message: error.get("message")?.as_str()?.to_owned(), retry })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_a_worker_echoes_is_masked() {
        let secrets = ["hunter2".to_owned()];
        let mask =
            |json: &str| redact(parse_report(&Value::from_json(json).unwrap()).unwrap(), &Redactor::new(&secrets));
        assert_eq!(mask(r#"{"output": ["a hunter2"]}"#), Report::Output { output: vec!["a ***".into()].into() });
        assert_eq!(
            mask(r#"{"error": {"message": "bad hunter2"}}"#),
            Report::Error { message: "bad ***".into(), retry: false }
        );
    }

    #[test]
    fn a_report_has_one_of_three_shapes() {
        let parse = |json: &str| parse_report(&Value::from_json(json).unwrap());
        let error = |retry| Some(Report::Error { message: "no".into(), retry });
        assert_eq!(parse("{}"), Some(Report::Alive));
        assert_eq!(parse(r#"{"output": null}"#), Some(Report::Output { output: Value::Null }));
        assert_eq!(parse(r#"{"error": {"message": "no"}}"#), error(false));
        assert_eq!(parse(r#"{"error": {"retry": true, "message": "no"}}"#), error(true));
        let others = [
            "null",
            "[]",
            r#"{"result": 1}"#,
            r#"{"output": 1, "error": {"message": "no"}}"#,
            r#"{"error": "no"}"#,
            r#"{"error": {"retry": true}}"#,
            r#"{"error": {"message": 7}}"#,
            r#"{"error": {"message": "no", "retry": "yes"}}"#,
            r#"{"error": {"message": "no", "rety": true}}"#,
        ];
        for json in others {
            assert_eq!(parse(json), None, "{json}");
        }
    }
}
