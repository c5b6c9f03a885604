//! The world as `expect` sees it.

use crate::world::{MadeCall, Run, World};
use stepmill_core::{Failure, Waiting};
use stepmill_rule::{StepKind, Value};

pub const SIGNAL_ACTION: &str = "stepmill.signal";
pub const EMIT_ACTION: &str = "stepmill.emit";

pub fn of(world: &World, refusal: Option<String>, lists_executions: bool) -> Value {
    let executions = match lists_executions {
        true => Vec::from_iter(world.started.iter().map(|place| Value::map(execution(&world.runs[*place])))).into(),
        false => (world.started.len() as i64).into(),
    };
    let of_test = [
        ("calls", Vec::from_iter(world.calls.iter().map(|made| call(world, made))).into()),
        ("executions", executions),
        ("refused", or_null(refusal)),
    ];
    let newest = world.started.last().map(|place| execution(&world.runs[*place]));
    Value::map(newest.into_iter().flatten().chain(of_test))
}

fn execution(run: &Run) -> [(&'static str, Value); 8] {
    let summary = run.execution.summary();
    [
        ("state", summary.state.as_str().into()),
        ("output", summary.output),
        ("error", or_null(summary.failure.as_ref().map(Failure::to_value))),
        ("reason", or_null(summary.reason)),
        ("object", or_null(summary.object)),
        ("event_id", summary.event_id.into()),
        ("resumes", i64::from(summary.resumes).into()),
        ("waiting", Vec::from_iter(summary.waiting.iter().map(|wait| waiting(run, wait))).into()),
    ]
}

fn waiting(run: &Run, wait: &Waiting) -> Value {
    Value::map([
        ("step", or_null(wait.step.map(|step| run.step(step).name().as_str()))),
        // Each is one word.
        ("for", format!("{:?}", wait.what).to_lowercase().into()),
        ("signal", or_null(wait.signal.as_deref())),
        ("until", or_null(wait.until_us.map(Value::time))),
        ("since", Value::time(wait.since_us)),
        ("pass", pass(&wait.pass)),
    ])
}

fn call(world: &World, made: &MadeCall) -> Value {
    let run = &world.runs[made.run];
    let step = run.step(made.entry.step);
    let action = match &step.kind {
        StepKind::Action(action) => action.name.as_str(),
        StepKind::Signal(_) => SIGNAL_ACTION,
        StepKind::Emit(_) => EMIT_ACTION,
        _ => "call",
    };
    Value::map([
        ("step", step.name().as_str().into()),
        ("with", made.input.clone()),
        ("action", action.into()),
        ("attempt", i64::from(made.entry.attempt).into()),
        ("pass", pass(&made.entry.pass)),
        ("at", Value::time(made.at_us)),
        ("rule", run.rule.id.as_str().into()),
    ])
}

pub fn pass(indexes: &[u32]) -> Value {
    Vec::from_iter(indexes.iter().map(|index| Value::Int((*index).into()))).into()
}

fn or_null(value: Option<impl Into<Value>>) -> Value {
    value.map(Into::into).unwrap_or_default()
}
