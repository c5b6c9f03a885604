//! Reads a test's `script`.

use super::expectations::Expectation;
use super::grammar;
use super::parts::{Names, Parts};
use std::time::Duration;
use stepmill_core::{Report, Signal};
use stepmill_rule::reading::{Complaint, Content, Entry, Keys, Node, Position, Reader, excerpt};
use stepmill_rule::{Name, Step, StepKind, Value, is_valid_name};

pub enum Line {
    Order(Position, Order),
    Expect(Expectation),
}

pub enum Order {
    Webhook(Request),
    Run { request: Request, object: Option<String> },
    Event { request: Request, kind: String },
    Record { request: Request, topic: Option<String> },
    Advance(Duration),
    Signal(Signal),
    Callback { step: Name, pass: Option<Value>, report: Report },
    Kill { force: bool },
    Resume,
}

pub struct Request {
    pub event: Value,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub query: Vec<(String, String)>,
}

pub(super) fn script(reader: &mut Reader, node: &Node, names: &Names) -> Option<Vec<Line>> {
    let items = reader.filled_list(node, "`send` and an `expect`")?;
    let lines = reader.each(items.iter(), |reader, item| line(reader, item, names))?;
    if !lines.iter().any(|line| matches!(line, Line::Expect(_))) {
        let complaint = Complaint::new("the script expects nothing");
        return reader.refuse(node.at, complaint.help("end it with `- expect: { state: COMPLETED }`, or the like"));
    }
    Some(lines)
}

fn line(reader: &mut Reader, node: &Node, names: &Names) -> Option<Line> {
    if node.as_scalar().is_some_and(|word| word.as_str().is_some()) {
        let place = reader.word(node, "one-word line", ["kill", "resume"].into_iter())?;
        return Some(Line::Order(node.at, if place == 0 { Order::Kill { force: false } } else { Order::Resume }));
    }
    let Entry { key, value, .. } = reader.choice(node, &grammar::LINE, &Vec::from_iter(grammar::LINE.names()))?;
    let order = match key.as_str() {
        "expect" => return Expectation::read(reader, value, names).map(Line::Expect),
        "send" => send(reader, value)?,
        "advance" => Order::Advance(reader.duration(value)?),
        "signal" => Order::Signal(signal(reader, value)?),
        "callback" => callback(reader, value, names)?,
        "kill" => {
            check_options(reader, value, &grammar::KILL);
            Order::Kill { force: value.get("force").map_or(Some(false), |node| reader.boolean(node))? }
        }
        _ => {
            check_options(reader, value, &grammar::RESUME);
            Order::Resume
        }
    };
    Some(Line::Order(node.at, order))
}

/// `kill:` and `kill: true` are `kill: {}`.
fn check_options(reader: &mut Reader, node: &Node, keys: &Keys) {
    if !matches!(node.as_scalar(), Some(Value::Null | Value::Bool(true))) {
        reader.check_keys(node, keys);
    }
}

fn send(reader: &mut Reader, node: &Node) -> Option<Order> {
    let Entry { key, value, .. } = reader.choice(node, &grammar::SEND, &["webhook", "run", "event", "kafka"])?;
    let [mut headers, query] = ["headers", "query"].map(|key| {
        let entries = node.get(key).and_then(|node| reader.entries(node)).unwrap_or_default();
        Vec::from_iter(entries.iter().filter_map(|entry| Some((entry.key.clone(), label(reader, &entry.value)?))))
    });
    headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
    let data = if key == "event" { node.get("data") } else { Some(value) };
    let request = Request { event: data.map_or(Some(Value::Null), |node| reader.value(node))?, headers, query };
    Some(match key.as_str() {
        "webhook" => Order::Webhook(request),
        "run" => Order::Run { request, object: node.get("object").and_then(|node| label(reader, node)) },
        "kafka" => Order::Record { request, topic: node.get("topic").and_then(|node| label(reader, node)) },
        _ => Order::Event { request, kind: reader.text(value)?.to_owned() },
    })
}

fn label(reader: &mut Reader, node: &Node) -> Option<String> {
    let scalar = node.as_scalar().filter(|value| !value.is_null());
    scalar.map(Value::to_text).or_else(|| reader.expected(node, "text or a number"))
}

fn signal(reader: &mut Reader, node: &Node) -> Option<Signal> {
    reader.check_keys(node, &grammar::SIGNAL)?;
    let data = node.get("data").map_or(Some(Value::Null), |node| reader.value(node));
    let node = node.get("name")?;
    let name = reader.text(node)?;
    if !is_valid_name(name) {
        let complaint = Complaint::new(format!("`{}` is not a valid name for a signal", excerpt(name)));
        return reader.refuse(node.at, complaint.help("use A-Z, a-z, 0-9, `_`, `.` and `-`"));
    }
    Some(Signal { name: name.into(), data: data?, key: None })
}

fn callback(reader: &mut Reader, node: &Node, names: &Names) -> Option<Order> {
    let chosen = reader.choice(node, &grammar::CALLBACK, &["output", "error", "heartbeat"]);
    let report = chosen.and_then(|entry| report(reader, entry));
    let pass = node.get("pass").and_then(|node| reader.list(node).and_then(|_| reader.value(node)));
    let has_callback = |step: &&Step| matches!(&step.kind, StepKind::Action(action) if action.callback.is_some());
    let mut steps = names.steps().filter(has_callback).map(|step| step.name().as_str());
    let place = reader.word(node.get("step")?, "step with `callback`", steps.clone())?;
    Some(Order::Callback { step: steps.nth(place)?.into(), pass, report: report? })
}

fn report(reader: &mut Reader, Entry { key, value, .. }: &Entry) -> Option<Report> {
    match (key.as_str(), &value.content) {
        ("output", _) => Some(Report::Output { output: reader.value(value)? }),
        ("error", _) => {
            reader.check_keys(value, &grammar::WORKER_ERROR)?;
            let retry = value.get("retry").map_or(Some(false), |node| reader.boolean(node));
            Some(Report::Error { message: reader.text(value.get("message")?)?.to_owned(), retry: retry? })
        }
        (_, Content::Scalar(Value::Bool(true))) => Some(Report::Alive),
        _ => reader.refuse(value.at, Complaint::new("`heartbeat` can only be true").help("write `heartbeat: true`")),
    }
}
