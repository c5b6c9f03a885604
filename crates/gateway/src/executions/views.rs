//! Executions and their history, as the API shows them.

use crate::Gateway;
use crate::refusal::Refusal;
use crate::time::Time;
use serde::Serialize;
use std::sync::Arc;
use stepmill_core::history::Entry;
use stepmill_core::{ExecutionId, Failure, RuleKey, State, StepStatus, Summary, WaitingFor};
use stepmill_definitions::RuleVersion;
use stepmill_rule::{Link, Name, Step, StepIndex, StepKind, Value};
use utoipa::ToSchema;

/// While it is `QUEUED`, only its id is known.
#[derive(Serialize, ToSchema)]
pub struct Execution {
    #[schema(value_type = String)]
    id: ExecutionId,
    rule: Option<String>,
    version: Option<u32>,
    object: Option<String>,
    event_id: Option<String>,
    /// `QUEUED`, `PROCESSING`, `COMPLETED`, `FAILED`, `KILLED` or `SKIPPED`.
    #[schema(value_type = String)]
    state: State,
    #[schema(value_type = serde_json::Value)]
    output: Value,
    /// `step`, `kind`, `message` and `response`.
    #[schema(value_type = Option<Object>)]
    error: Option<Failure>,
    /// What a `stop` gave, or which `undo` failed.
    reason: Option<String>,
    /// How often it has been resumed.
    resumes: u32,
    /// The execution whose `call` started it.
    #[schema(value_type = Option<String>)]
    parent: Option<ExecutionId>,
    waiting: Vec<Waiting>,
    triggered_at: Option<Time>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct Place {
    /// The step's id, or its path if it has none.
    #[schema(value_type = String)]
    step: Name,
    /// Where the step stands in the rule, such as `steps[2].parallel.tell[0]`.
    #[schema(value_type = String)]
    path: Name,
    /// The index in each enclosing loop, outermost first.
    pass: Vec<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Waiting {
    /// Absent while flow control holds the execution back.
    #[serde(flatten)]
    place: Option<Place>,
    /// `sleep`, `call`, `retry`, `signal`, `callback`, `child`, `debounce`, `throttle` or `concurrency`.
    #[serde(rename = "for")]
    #[schema(value_type = String)]
    what: WaitingFor,
    /// The name of the signal that it waits for.
    #[schema(value_type = Option<String>)]
    signal: Option<Name>,
    /// The execution that it waits for.
    #[schema(value_type = Option<String>)]
    child: Option<ExecutionId>,
    since: Time,
    until: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct HistoryItem {
    #[serde(flatten)]
    place: Place,
    /// The step's key in the rule, such as `set` or `for_each`. `end` closes a group or a switch, and `retry` or
    /// `timeout` is that of a step other than an action, or of the rule.
    #[serde(rename = "type")]
    kind: &'static str,
    /// The action's name, such as `http.request`.
    #[schema(value_type = Option<String>)]
    action: Option<Name>,
    attempt: u32,
    /// `COMPLETED`, `SKIPPED`, `FAILED`, `CANCELLED`, `INTERRUPTED` or `RUNNING`.
    #[schema(value_type = String)]
    status: StepStatus,
    #[schema(value_type = serde_json::Value)]
    input: Value,
    #[schema(value_type = serde_json::Value)]
    output: Value,
    #[schema(value_type = Option<Object>)]
    error: Option<Failure>,
    started_at: Time,
    ended_at: Option<Time>,
}

/// Rows name steps by number, and the execution's version of the rule knows what the numbers mean.
pub struct Steps(Arc<RuleVersion>);

impl Steps {
    pub async fn of(gateway: &Gateway, key: &RuleKey, version: u32) -> Result<Self, Refusal> {
        let found = gateway.definitions.rule_version(key, version).await?;
        found.map(Self).ok_or_else(|| Refusal::unreadable(format_args!("version {version} of {key} is missing")))
    }

    fn step(&self, index: StepIndex) -> &Step {
        &self.0.rule.steps[index as usize]
    }

    fn place(&self, step: &Step, pass: Vec<u32>) -> Place {
        let path = match step.kind {
            // It bears its step's name as its path. The rule's own is called `steps`, and comes first.
            StepKind::Supervised { first: Link::Step(inner), .. } if !self.wraps_rule(step) => {
                return Place { step: step.name().clone(), ..self.place(self.step(inner), pass) };
            }
            _ => step.path.clone(),
        };
        Place { step: step.name().clone(), path, pass }
    }

    fn wraps_rule(&self, step: &Step) -> bool {
        step.path == "steps" && matches!(self.0.rule.first, Link::Step(first) if std::ptr::eq(self.step(first), step))
    }

    pub fn history_item(&self, entry: Entry) -> HistoryItem {
        let Entry { step, pass, attempt, status, started_us, duration_us, input, output, failure } = entry;
        let step = self.step(step);
        HistoryItem {
            place: self.place(step, pass),
            kind: type_name(&step.kind),
            action: match &step.kind {
                StepKind::Action(action) => Some(action.name.clone()),
                StepKind::Signal(_) => Some("stepmill.signal".into()),
                StepKind::Emit(_) => Some("stepmill.emit".into()),
                _ => None,
            },
            attempt,
            status,
            input,
            output,
            error: failure,
            started_at: Time(started_us),
            ended_at: (status != StepStatus::Running).then(|| Time(started_us + duration_us)),
        }
    }

    fn waiting(&self, waiting: stepmill_core::Waiting) -> Waiting {
        let stepmill_core::Waiting { step, pass, what, since_us, until_us, signal, child } = waiting;
        let step = step.map(|step| self.step(step));
        let call_deadline_us = match (step.map(|step| &step.kind), what) {
            (Some(StepKind::Action(action)), WaitingFor::Call) => {
                Some(since_us.saturating_add(action.timeout.as_micros() as i64))
            }
            _ => None,
        };
        let (since, until) = (Time(since_us), until_us.into_iter().chain(call_deadline_us).min().map(Time));
        Waiting { place: step.map(|step| self.place(step, pass)), what, signal, child, since, until }
    }
}

fn type_name(kind: &StepKind) -> &'static str {
    match kind {
        StepKind::Set(_) => "set",
        StepKind::Action(_) | StepKind::Signal(_) | StepKind::Emit(_) => "action",
        StepKind::Condition { .. } => "condition",
        StepKind::Group { .. } => "steps",
        StepKind::Switch { .. } => "switch",
        StepKind::Close => "end",
        StepKind::Parallel(_) => "parallel",
        StepKind::ForEach(_) => "for_each",
        StepKind::Sleep(_) => "sleep",
        StepKind::Fail(_) => "fail",
        StepKind::Stop(_) => "stop",
        StepKind::Break(_) => "break",
        StepKind::Race(_) => "race",
        StepKind::While { .. } => "while",
        StepKind::Graph(_) => "graph",
        StepKind::Wait(_) => "wait",
        StepKind::Call(_) => "call",
        StepKind::State(_) => "state",
        StepKind::Try { .. } => "try",
        StepKind::Supervised { retry: Some(_), .. } => "retry",
        StepKind::Supervised { .. } => "timeout",
    }
}

impl Execution {
    pub async fn of(gateway: &Gateway, mut summary: Summary) -> Result<Self, Refusal> {
        if summary.waiting.is_empty() {
            return Ok(Self::without_waits(summary));
        }
        let steps = Steps::of(gateway, &summary.key, summary.version).await?;
        let waiting = summary.waiting.drain(..).map(|waiting| steps.waiting(waiting)).collect();
        Ok(Self { waiting, ..Self::without_waits(summary) })
    }

    fn without_waits(summary: Summary) -> Self {
        Self {
            id: summary.id,
            rule: Some(summary.key.rule().to_owned()),
            version: Some(summary.version),
            object: summary.object,
            event_id: Some(summary.event_id),
            state: summary.state,
            output: summary.output,
            error: summary.failure,
            reason: summary.reason,
            resumes: summary.resumes,
            parent: summary.parent,
            waiting: Vec::new(),
            triggered_at: Some(Time(summary.triggered_us)),
            started_at: Some(Time(summary.started_us)),
            ended_at: summary.ended_us.map(Time),
        }
    }

    pub fn queued(id: ExecutionId) -> Self {
        Self {
            id,
            rule: None,
            version: None,
            object: None,
            event_id: None,
            state: State::Queued,
            output: Value::Null,
            error: None,
            reason: None,
            resumes: 0,
            parent: None,
            waiting: Vec::new(),
            triggered_at: None,
            started_at: None,
            ended_at: None,
        }
    }
}
