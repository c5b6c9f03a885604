//! Bounds on the time and memory of one evaluation. They count work, not time, so a result never depends on load.

use super::Fault;
use super::patterns::Patterns;
use crate::Value;
use crate::limits::{EXPRESSION_OPERATIONS, STATE_BYTES, VALUE_DEPTH};

/// Scanning or copying this many bytes counts as one operation.
const BYTES_PER_OPERATION: usize = 16;

/// All the expressions of a template share one.
#[derive(Default)]
pub(crate) struct Budget {
    spent: usize,
    /// Already paid for.
    pub(super) patterns: Patterns,
}

impl Budget {
    pub fn spend(&mut self, operations: usize) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(operations);
        if self.spent > EXPRESSION_OPERATIONS {
            return Err(Fault::limit(format!("the work is over the limit of {EXPRESSION_OPERATIONS} operations")));
        }
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / BYTES_PER_OPERATION)
    }

    /// To be called before a value of this size is built.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        check_size(bytes)?;
        self.spend_bytes(bytes)
    }
}

/// Shared parts make a huge value cheap to build, so each list and map is checked as soon as it exists.
pub(crate) fn within_limits(value: Value) -> Result<Value, Fault> {
    check_size(value.size())?;
    if value.depth() > VALUE_DEPTH {
        return Err(Fault::limit(format!("a value is nested deeper than the limit of {VALUE_DEPTH} levels")));
    }
    Ok(value)
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Fault> {
    if bytes > STATE_BYTES {
        return Err(Fault::limit(format!("a value is over the limit of {} MiB", STATE_BYTES >> 20)));
    }
    Ok(())
}
