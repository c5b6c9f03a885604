//! Reads `mocks`.

use super::grammar;
use super::parts::{Names, Parts};
use crate::view::{EMIT_ACTION, SIGNAL_ACTION};
use std::collections::BTreeMap;
use stepmill_actions::mocked_http::{Fate, Reply};
use stepmill_core::{ErrorKind, Failure};
use stepmill_rule::reading::{Complaint, Content, Entry, Node, Reader};
use stepmill_rule::{Name, Step, StepKind, Value};

/// Each list has an item for every attempt, and is not empty.
#[derive(Default)]
pub struct Mocks {
    /// By step id or action name. Only the latter has a dot.
    pub actions: BTreeMap<Name, Vec<HttpMock>>,
    /// The endings of the children of `call` steps, by step id.
    pub children: BTreeMap<Name, Vec<Result<Value, Failure>>>,
}

pub struct HttpMock {
    pub fate: Fate,
    pub message: Option<String>,
}

impl Mocks {
    pub(super) fn read(reader: &mut Reader, node: &Node, names: &Names) -> Self {
        let mut mocks = Self::default();
        for Entry { key, at, value } in reader.entries(node).unwrap_or_default() {
            let named = names.steps().find(|step| mock_names(step).any(|name| name == key));
            match named.map(|step| &step.kind) {
                Some(StepKind::Call(_)) => {
                    mocks.children.extend(attempts(reader, value, child_mock).map(|items| (key.into(), items)));
                }
                Some(_) => mocks.actions.extend(attempts(reader, value, http_mock).map(|items| (key.into(), items))),
                None if key == SIGNAL_ACTION || key == EMIT_ACTION || names.steps().any(|step| step.name() == key) => {
                    let complaint = Complaint::new(format!("`{key}` calls nothing outside, so it takes no mock"));
                    reader.report(*at, complaint.help("remove the mock: the step runs as it would on a server"));
                }
                None => _ = reader.known(key, *at, "step or action", names.steps().flat_map(mock_names)),
            }
        }
        mocks
    }
}

/// The keys under which a mock answers this step.
fn mock_names(step: &Step) -> impl Iterator<Item = &str> + Clone {
    let names = match &step.kind {
        StepKind::Action(action) => [step.id.as_deref(), Some(action.name.as_str())],
        StepKind::Call(_) => [step.id.as_deref(), None],
        _ => [None, None],
    };
    names.into_iter().flatten()
}

fn attempts<T>(reader: &mut Reader, node: &Node, read: fn(&mut Reader, &Entry) -> Option<T>) -> Option<Vec<T>> {
    let items = match node.content {
        Content::List(_) => reader.filled_list(node, "mock")?,
        _ => std::slice::from_ref(node),
    };
    reader.each(items.iter(), |reader, item| {
        let chosen = reader.choice(item, &grammar::MOCK, &["output", "error"])?;
        if chosen.key == "error" {
            reader.check_keys(&chosen.value, &grammar::MOCK_ERROR)?;
        }
        read(reader, chosen)
    })
}

fn http_mock(reader: &mut Reader, Entry { key, value, .. }: &Entry) -> Option<HttpMock> {
    if key == "output" {
        return Some(HttpMock { fate: Fate::Answered(reply(reader, value, 200)?), message: None });
    }
    let message = value.get("message").and_then(|node| reader.text(node)).map(str::to_owned);
    let kinds = [
        (ErrorKind::Http, None),
        (ErrorKind::Connect, Some(Fate::Unreachable)),
        (ErrorKind::Timeout, Some(Fate::TimedOut)),
        (ErrorKind::Egress, Some(Fate::Forbidden)),
        (ErrorKind::Limit, Some(Fate::TooLarge)),
    ];
    let words = kinds.iter().map(|(kind, _)| kind.as_str());
    let place = value.get("kind").map_or(Some(0), |node| reader.word(node, "kind for http.request", words))?;
    let fate = match (kinds.into_iter().nth(place)?.1, value.entry("response")) {
        (Some(fate), None) => fate,
        (Some(_), Some(response)) => {
            let complaint = Complaint::new("only a failure of kind `http` has a response");
            return reader.refuse(response.at, complaint.help("remove it, or write `kind: http`"));
        }
        (None, None) => Fate::Answered(Reply::new(500, None, &Value::Null).ok()?),
        (None, Some(Entry { value: response, .. })) => {
            let status = response.get("status").filter(|node| matches!(node.as_scalar(), Some(Value::Int(200..300))));
            if let Some(status) = status {
                let complaint = Complaint::new("a status from 200 to 299 is no error");
                return reader.refuse(status.at, complaint.help("give another, or move the reply to `output`"));
            }
            Fate::Answered(reply(reader, response, 500)?)
        }
    };
    Some(HttpMock { fate, message })
}

fn reply(reader: &mut Reader, node: &Node, default_status: i64) -> Option<Reply> {
    reader.check_keys(node, &grammar::RESPONSE)?;
    let status = node.get("status").map_or(Some(default_status), |node| {
        node.as_scalar().and_then(Value::as_i64).or_else(|| reader.expected(node, "a whole number"))
    })?;
    let result = reader.value(node)?;
    let reply = Reply::new(status, result.get("headers"), result.get("body").unwrap_or(&Value::Null));
    reply.map_err(|message| reader.report(node.at, Complaint::new(message))).ok()
}

fn child_mock(reader: &mut Reader, Entry { key, value, .. }: &Entry) -> Option<Result<Value, Failure>> {
    if key == "output" {
        return reader.value(value).map(Ok);
    }
    let message = value.get("message").map_or(Some("the mock says so"), |node| reader.text(node));
    let response = value.get("response").map_or(Some(Value::Null), |node| reader.value(node));
    let kind = value.get("kind").map_or(Some(ErrorKind::Fail), |node| error_kind(reader, node));
    Some(Err(Failure { step: "mock".into(), kind: kind?, message: message?.into(), response: response? }))
}

pub(super) fn error_kind(reader: &mut Reader, node: &Node) -> Option<ErrorKind> {
    use ErrorKind::*;
    let kinds = [Http, Connect, Timeout, Expression, Egress, Limit, Conflict, InDoubt, Worker, Child, Fail];
    reader.word(node, "kind", kinds.iter().map(|kind| kind.as_str())).map(|place| kinds[place])
}
