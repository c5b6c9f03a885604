//! Executions and their history, as the API shows them.

use crate::Gateway;
use crate::refusal::Refusal;
use crate::time::Time;
use serde::Serialize;
use std::sync::Arc;
use stepmill_core::history::Entry;
use stepmill_core::{ExecutionId, Failure, RuleKey, State, StepStatus, Summary, WaitingFor};
use stepmill_definitions::RuleVersion;
use stepmill_rule::{Name, StepIndex, Value};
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
    waiting: Vec<Waiting>,
    triggered_at: Option<Time>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct Waiting {
    #[schema(value_type = String)]
    step: Name,
    /// The index in each enclosing loop, outermost first.
    pass: Vec<u32>,
    /// `sleep`, `call` or `retry`.
    #[serde(rename = "for")]
    #[schema(value_type = String)]
    what: WaitingFor,
    since: Time,
    until: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct HistoryItem {
    /// The step's id, or its path if it has none.
    #[schema(value_type = String)]
    step: Name,
    /// The index in each enclosing loop, outermost first.
    pass: Vec<u32>,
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

    fn name(&self, step: StepIndex) -> Name {
        self.0.rule.steps[step as usize].name().clone()
    }

    pub fn history_item(&self, entry: Entry) -> HistoryItem {
        let Entry { step, pass, attempt, status, started_us, duration_us, input, output, failure } = entry;
        let (started_at, ended_at) =
            (Time(started_us), (status != StepStatus::Running).then(|| Time(started_us + duration_us)));
        HistoryItem {
            step: self.name(step),
            pass,
            attempt,
            status,
            input,
            output,
            error: failure,
            started_at,
            ended_at,
        }
    }

    fn waiting(&self, waiting: stepmill_core::Waiting) -> Waiting {
        let stepmill_core::Waiting { step, pass, what, since_us, until_us } = waiting;
        let deadline_us = match &self.0.rule.steps[step as usize].kind {
            stepmill_rule::StepKind::Action(action) => Some(since_us.saturating_add(action.timeout.as_micros() as i64)),
            _ => None,
        };
        Waiting { step: self.name(step), pass, what, since: Time(since_us), until: until_us.or(deadline_us).map(Time) }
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
            waiting: Vec::new(),
            triggered_at: None,
            started_at: None,
            ended_at: None,
        }
    }
}
