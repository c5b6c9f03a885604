//! Types. JSON has no such values, so `type(x)` and a type's name both give text.

use super::macros::identifier;
use crate::Value;
use cel::common::ast::{Expr, IdedExpr};

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null_type",
        Value::Bool(_) => "bool",
        Value::Int(_) | Value::UInt(_) => "int",
        Value::Float(_) => "double",
        Value::Text(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        Value::Time(_) => "timestamp",
        Value::Duration(_) => "duration",
    }
}

/// What [`type_of`] gives for the type that `tree` names.
pub(super) fn named_by(tree: &IdedExpr) -> Option<&str> {
    match &tree.expr {
        Expr::Ident(name) => match name.as_str() {
            "bool" | "bytes" | "double" | "int" | "list" | "map" | "null_type" | "string" => Some(name),
            "uint" => Some("int"),
            _ => None,
        },
        Expr::Select(name) => {
            let Expr::Select(package) = &name.operand.expr else { return None };
            match (identifier(&package.operand)?, package.field.as_str(), name.field.as_str()) {
                ("google", "protobuf", "Timestamp") => Some("timestamp"),
                ("google", "protobuf", "Duration") => Some("duration"),
                _ => None,
            }
        }
        _ => None,
    }
}
