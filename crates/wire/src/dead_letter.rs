use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub tenant: Option<String>,
    pub rule: Option<String>,
    pub reason: String,
    pub message: String,
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub time_us: i64,
    pub record: Bytes,
}

crate::avro::schema!(DeadLetter, "dead-letter.avsc");
