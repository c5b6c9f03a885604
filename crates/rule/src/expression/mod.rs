//! CEL expressions.
//!
//! The `cel` crate gives the grammar (`parse`) and most library functions (`cel_library`), and no other file knows
//! it. Operators, lookups and macros run here, straight on [`Value`]: that is where rules differ from plain CEL
//! (one kind of number, ordered maps, null as absent) and where every operation is charged to a budget.

mod budget;
mod cel_library;
mod error;
mod evaluate;
mod functions;
mod lists;
mod node;
mod operators;
mod parse;
mod patterns;
#[cfg(test)]
mod tests;

pub(crate) use budget::{Budget, check_size, within_limits};
pub(crate) use error::Fault;
pub use error::{EvalError, EvalErrorKind};
pub(crate) use operators::as_key;
pub(crate) use parse::Visible;

use crate::problem::{Complaint, excerpt};
use crate::{Name, Scope, Value};
use node::Node;

#[derive(Debug)]
pub struct Expression {
    /// The start of the source, for messages.
    excerpt: Box<str>,
    root: Node,
    secrets: Box<[Name]>,
}

impl Expression {
    pub(crate) fn parse(source: &str, visible: Visible<'_>) -> Result<Expression, Complaint> {
        let source = source.trim();
        let excerpt = excerpt(source);
        match parse::parse(source, visible) {
            Ok((root, secrets)) => Ok(Expression { excerpt: excerpt.into(), root, secrets: secrets.into() }),
            Err(complaint) => Err(Complaint { message: format!("{}, in `{excerpt}`", complaint.message), ..complaint }),
        }
    }

    /// Anything but a boolean is an error.
    pub fn test(&self, scope: &dyn Scope) -> Result<bool, EvalError> {
        let value = self.evaluate(scope, &mut Budget::default())?;
        operators::truth(&value).map_err(|fault| self.explain(fault))
    }

    pub(crate) fn evaluate(&self, scope: &dyn Scope, budget: &mut Budget) -> Result<Value, EvalError> {
        evaluate::evaluate(&self.root, scope, budget).map_err(|fault| self.explain(fault))
    }

    /// The names of the secrets that it reads.
    pub(crate) fn secrets(&self) -> &[Name] {
        &self.secrets
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        self.root.as_constant()
    }

    pub(crate) fn explain(&self, fault: Fault) -> EvalError {
        let fault = if self.secrets.is_empty() { fault } else { fault.without_data() };
        EvalError { kind: fault.kind(), message: format!("{fault}, in `{}`", self.excerpt) }
    }
}
