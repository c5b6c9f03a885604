//! `signal_url(name)` and `signal_url(name, data)`: a signed link that sends a signal to the execution.

use super::{Budget, Fault};
use crate::limits::NAME_BYTES;
use crate::{Scope, Value, is_valid_name};

pub(super) const FUNCTION: &str = "signal_url";

/// The data travels inside the link.
const DATA_BYTES: usize = 4096;
/// Signing takes far longer than an operation.
const OPERATIONS_PER_LINK: usize = 500;

pub(super) fn call(arguments: &[Value], scope: &dyn Scope, budget: &mut Budget) -> Result<Value, Fault> {
    let name = signal_name(&arguments[0])?;
    let data = arguments.get(1).unwrap_or(&Value::Null);
    if data.size() > DATA_BYTES {
        return Err(Fault::limit(format!("the data of a link is over the limit of {} KiB", DATA_BYTES >> 10)));
    }
    budget.spend(OPERATIONS_PER_LINK + data.size())?;
    let url = scope.signal_url(name, data);
    url.map(Value::from).ok_or_else(|| Fault::other("`signal_url` works only inside an action's `with`"))
}

pub(super) fn signal_name(name: &Value) -> Result<&str, Fault> {
    name.as_str().filter(|name| is_valid_name(name)).ok_or_else(|| {
        Fault::other(format!(
            "a signal's name is 1 to {NAME_BYTES} letters, digits, `_`, `.` and `-`, and does not start with `.` or `-`"
        ))
    })
}
