//! What a rule means, with no I/O and no clock.
//!
//! [`Execution::decide`] evaluates the next step and gives a [`Transition`], changing nothing that is stored.
//! [`Execution::apply`] folds a transition into the execution, evaluating nothing, and gives the [`Effect`]s that the
//! caller carries out once the transition is durable. Replaying the same transitions gives the same execution.

mod apply;
mod call;
pub mod candidate;
mod decide;
mod execution;
mod failure;
mod gate;
pub mod history;
mod ids;
mod inputs;
mod origin;
mod packed;
mod summary;
mod transition;

pub use apply::Effect;
pub use call::{Call, CallFailure, CallResult, Caller, Verdict};
pub use decide::{Cell, PendingCall, SignalsFull, Start, Surroundings};
pub use execution::{BranchId, Execution, Held, Join, JoinState};
pub use failure::{ErrorKind, Failure};
pub use gate::{FlowKeys, Gate, Gated, Nudge, Nudged, Passage};
pub use ids::{ExecutionId, MalformedId, RuleKey};
pub use inputs::{ChildEnding, Parent, Report, Signal, SignedLink, Signer, Ticket};
pub use origin::{Field, Origin};
pub use summary::{State, Summary, UnknownState, Waiting, WaitingFor};
pub use transition::*;
