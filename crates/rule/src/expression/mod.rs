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
mod macros;
mod members;
mod node;
mod operators;
mod parse;
mod patterns;
mod signal_url;
mod taint;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use budget::{Budget, check_size, within_limits};
pub(crate) use error::Fault;
pub use error::{EvalError, EvalErrorKind};
pub(crate) use members::Members;
pub(crate) use operators::as_key;
pub(crate) use parse::Visible;

use crate::problem::{Complaint, excerpt};
use crate::{Name, Scope, Value};
use node::Node;
use taint::Taint;

#[derive(Debug)]
pub struct Expression {
    /// The start of the source, for messages.
    excerpt: Box<str>,
    root: Node,
    secrets: Box<[Name]>,
    is_confidential: bool,
}

impl Expression {
    pub(crate) fn parse(source: &str, visible: Visible<'_>) -> Result<Expression, Complaint> {
        let source = source.trim();
        let excerpt = excerpt(source);
        match parse::parse(source, visible) {
            Ok((root, secrets)) => {
                let is_confidential = root.contains(&Node::is_confidential_source);
                Ok(Expression { excerpt: excerpt.into(), root, secrets: secrets.into(), is_confidential })
            }
            Err(complaint) => Err(Complaint { message: format!("{}, in `{excerpt}`", complaint.message), ..complaint }),
        }
    }

    /// The start of the source, for messages.
    pub fn excerpt(&self) -> &str {
        &self.excerpt
    }

    /// Anything but a boolean is an error.
    pub fn test(&self, scope: &dyn Scope) -> Result<bool, EvalError> {
        let value = self.evaluate(scope, &mut Budget::default())?;
        operators::truth(&value).map_err(|fault| self.explain(fault))
    }

    pub(crate) fn evaluate(&self, scope: &dyn Scope, budget: &mut Budget) -> Result<Value, EvalError> {
        evaluate::evaluate(&self.root, scope, budget, None).map_err(|fault| self.explain(fault))
    }

    /// For `Template::render_confidential`, on an expression that is confidential. Adds what has to be masked to
    /// `texts`: a result that is text, or those texts inside a list or a map that came from something confidential.
    pub(crate) fn evaluate_confidential(
        &self,
        scope: &dyn Scope,
        budget: &mut Budget,
        texts: &mut Vec<String>,
    ) -> Result<Value, EvalError> {
        let mut taint = Taint::default();
        let value = evaluate::evaluate(&self.root, scope, budget, Some(&mut taint)).and_then(|value| {
            if taint::is_text(&value) {
                taint.mark(&value, budget)?;
            }
            texts.extend(taint.found_in(&value, budget)?);
            Ok(value)
        });
        value.map_err(|fault| self.explain(fault))
    }

    /// It reads `secrets` or `callback`, or calls `signal_url`. Its errors then show no values.
    pub(crate) fn is_confidential(&self) -> bool {
        self.is_confidential
    }

    pub(crate) fn calls_signal_url(&self) -> bool {
        self.root.contains(&|node| matches!(node, Node::SignalUrl(_)))
    }

    /// What it reads of the variable `root`, such as `vars` or `steps`.
    pub(crate) fn members(&self, root: &str) -> Members {
        let mut members = Members::default();
        members.gather(root, &self.root);
        members
    }

    /// The names of the secrets that it reads.
    pub(crate) fn secrets(&self) -> &[Name] {
        &self.secrets
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        self.root.as_constant()
    }

    pub(crate) fn explain(&self, fault: Fault) -> EvalError {
        let fault = if self.is_confidential() { fault.without_data() } else { fault };
        EvalError { kind: fault.kind(), message: format!("{fault}, in `{}`", self.excerpt) }
    }
}
