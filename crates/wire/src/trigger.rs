use serde::{Deserialize, Serialize};
use stepmill_core::{Field, Parent};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub tenant: String,
    pub rule: String,
    pub id: String,
    pub payload: String,
    pub kind: String,
    pub time_us: i64,
    pub object: Option<String>,
    pub version: Option<i32>,
    pub minted: bool,
    pub headers: Vec<Field>,
    pub query: Vec<Field>,
    pub signal: Option<String>,
    pub ticks_from_us: Option<i64>,
    pub depth: i32,
    pub parent: Option<Parent>,
}

crate::avro::schema!(Trigger, "trigger.avsc");
