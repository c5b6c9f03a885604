use serde::{Deserialize, Serialize};
use stepmill_rule::{Name, Value};

/// How an execution was started: `trigger` in expressions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub kind: Name,
    /// The event id.
    pub id: String,
    pub time_us: i64,
    pub headers: Vec<Field>,
    pub query: Vec<Field>,
}

/// A header or a query parameter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: Name,
    pub value: Name,
}

impl Origin {
    pub fn to_value(&self) -> Value {
        let fields =
            |fields: &[Field]| Value::map(fields.iter().map(|field| (field.name.clone(), field.value.as_str().into())));
        Value::map([
            ("kind", self.kind.as_str().into()),
            ("id", self.id.as_str().into()),
            ("time", Value::time(self.time_us)),
            ("headers", fields(&self.headers)),
            ("query", fields(&self.query)),
        ])
    }

    pub fn size(&self) -> usize {
        let fields = self.headers.iter().chain(&self.query);
        self.id.len() + fields.map(|field| size_of::<Field>() + field.name.len() + field.value.len()).sum::<usize>()
    }
}
