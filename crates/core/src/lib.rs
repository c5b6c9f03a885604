//! What a rule means, with no I/O and no clock.
//!
//! [`Execution::decide`] evaluates the next step and gives a [`Transition`], changing nothing that is stored.
//! [`Execution::apply`] folds a transition into the execution, evaluating nothing. Replaying the same transitions
//! therefore gives the same execution, whatever the rule's expressions would give today.

mod apply;
mod call;
mod decide;
mod execution;
mod failure;
pub mod history;
mod ids;
mod origin;
mod packed;
mod summary;
mod transition;

pub use call::{Call, CallFailure, CallResult, Caller, Verdict};
pub use decide::{PendingCall, Start};
pub use execution::{BranchId, Execution, Held, Join, JoinState};
pub use failure::{ErrorKind, Failure};
pub use ids::{ExecutionId, MalformedId, RuleKey};
pub use origin::{Field, Origin};
pub use summary::{State, Summary, UnknownState, Waiting, WaitingFor};
pub use transition::{
    Attempted, BranchJoin, Branches, Ended, Forked, Next, NextStep, Passes, Paused, Spread, Started, StepFailed,
    StepStatus, Transition, Variable,
};
