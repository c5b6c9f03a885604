//! A throttle keeps arrivals in order by setting them a microsecond apart. A test's clock stands still between its
//! lines, so here all the turns of one millisecond come at its start, in the order of the executions.

use stepmill_core::{Execution, Gate, State, Transition, WaitingFor};

const MILLISECOND_US: i64 = 1000;

pub fn instant_of(turn_us: i64) -> i64 {
    turn_us - turn_us % MILLISECOND_US
}

pub fn is_throttled(transition: &Transition) -> bool {
    matches!(transition, Transition::Gated(gated) if gated.passage.gate == Gate::Throttle)
}

pub fn throttled_until(execution: &Execution) -> Option<i64> {
    let waits = (execution.state == State::Queued).then(|| execution.summary().waiting)?;
    waits.first().filter(|wait| wait.what == WaitingFor::Throttle)?.until_us
}
