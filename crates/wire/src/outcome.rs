use crate::DecodeError;
use serde::{Deserialize, Serialize};
use stepmill_core::{Failure, RuleKey, Summary};
use stepmill_rule::Value;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub execution: String,
    pub tenant: String,
    pub rule: String,
    pub version: i32,
    pub object: Option<String>,
    pub event_id: String,
    pub state: String,
    pub output: String,
    pub error: Option<String>,
    pub reason: Option<String>,
    pub resumes: i32,
    pub parent: Option<String>,
    pub triggered_us: i64,
    pub started_us: i64,
    pub ended_us: i64,
}

crate::avro::schema!(Outcome, "outcome.avsc");

impl From<Summary> for Outcome {
    fn from(summary: Summary) -> Self {
        Self {
            execution: summary.id.to_string(),
            tenant: summary.key.tenant().into(),
            rule: summary.key.rule().into(),
            version: summary.version as i32,
            object: summary.object,
            event_id: summary.event_id,
            state: summary.state.as_str().into(),
            output: summary.output.to_json(),
            error: summary.failure.map(|failure| serde_json::to_string(&failure).expect("a failure is JSON")),
            reason: summary.reason,
            resumes: summary.resumes as i32,
            parent: summary.parent.map(|parent| parent.to_string()),
            triggered_us: summary.triggered_us,
            started_us: summary.started_us,
            ended_us: summary.ended_us.unwrap_or_default(),
        }
    }
}

impl Outcome {
    pub fn into_summary(self) -> Result<Summary, DecodeError> {
        fn malformed(error: impl ToString) -> DecodeError {
            DecodeError::Malformed { file: "outcome.avsc", message: error.to_string() }
        }
        Ok(Summary {
            id: self.execution.parse().map_err(malformed)?,
            key: RuleKey::new(&self.tenant, &self.rule),
            version: self.version as u32,
            object: self.object,
            event_id: self.event_id,
            state: self.state.parse().map_err(malformed)?,
            output: Value::from_json(&self.output).map_err(malformed)?,
            failure: self.error.as_deref().map(serde_json::from_str::<Failure>).transpose().map_err(malformed)?,
            reason: self.reason,
            resumes: self.resumes as u32,
            parent: self.parent.map(|parent| parent.parse()).transpose().map_err(malformed)?,
            waiting: Vec::new(),
            triggered_us: self.triggered_us,
            started_us: self.started_us,
            ended_us: Some(self.ended_us),
        })
    }
}
