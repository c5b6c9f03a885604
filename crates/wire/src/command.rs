use serde::{Deserialize, Serialize};
use stepmill_core::ExecutionId;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub execution: ExecutionId,
    pub tenant: String,
    pub triggers_end: i64,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Kill,
}

crate::avro::schema!(Command, "command.avsc");
