//! A compiled rule: linked steps.
//!
//! Stored executions name steps by [`StepIndex`], and a stored rule is compiled again from its source. So the same
//! source must give the same numbering in every release that reads rule format 1.

use crate::{Expression, Name, Template};
use std::num::NonZeroU32;
use std::time::Duration;

/// A step's place in [`Rule::steps`].
pub type StepIndex = u32;

#[derive(Debug)]
pub struct Rule {
    pub id: Name,
    pub description: Option<String>,
    pub enabled: bool,
    pub object: Option<Template>,
    pub triggers: Vec<Trigger>,
    /// Starting values. Gives a map, and may read `event`, `trigger`, `execution` and `now`.
    pub vars: Option<Template>,
    pub first: Link,
    pub steps: Vec<Step>,
    pub output: Option<Template>,
}

#[derive(Debug)]
pub struct Trigger {
    pub source: TriggerSource,
    pub guard: Option<Expression>,
    pub object: Option<Template>,
    pub event_id: Option<Template>,
}

#[derive(Debug)]
pub enum TriggerSource {
    Webhook(Verify),
}

/// How a webhook's sender proves itself. `secret` is a secret's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verify {
    None,
    Token { secret: Name },
    Github { secret: Name },
}

/// Where a branch goes next. The rule's own list of steps is a branch too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Step(StepIndex),
    /// The branch ran to its end.
    End,
    /// A false `condition` that stands directly in the branch's list ended it.
    Cut,
}

#[derive(Debug)]
pub struct Step {
    /// Where the step stands in the file, such as `steps[2].parallel.tell[0]`.
    pub path: Name,
    pub id: Option<Name>,
    /// The step's `if`.
    pub guard: Option<Expression>,
    /// Replaces the step's result, which it sees as `result`.
    pub output: Option<Template>,
    pub kind: StepKind,
    /// What follows the whole step, whether it ran or was skipped.
    pub next: Link,
}

impl Step {
    /// What history and errors call this step.
    pub fn name(&self) -> &Name {
        self.id.as_ref().unwrap_or(&self.path)
    }
}

#[derive(Debug)]
pub enum StepKind {
    Set(Vec<(Name, Template)>),
    Action(Action),
    /// `otherwise` is what follows the list that the condition stands in.
    Condition {
        test: Expression,
        otherwise: Link,
    },
    /// A `steps` group. Its last step links to what follows the group, so it needs no state while it runs.
    Group {
        first: Link,
    },
    /// Linked like a group. `otherwise` is taken when no case matches.
    Switch {
        cases: Vec<Case>,
        otherwise: Link,
    },
    /// Ends a group or switch that has an `id` or an `output`, and bears both in its place, under the same path.
    Close,
    /// Each branch's last step links to [`Link::End`].
    Parallel(Vec<ParallelBranch>),
    ForEach(ForEach),
    Sleep(Sleep),
    Fail(Template),
}

#[derive(Debug)]
pub struct Case {
    /// Absent in the default case.
    pub guard: Option<Expression>,
    pub first: Link,
}

#[derive(Debug)]
pub struct ParallelBranch {
    pub name: Name,
    pub first: Link,
}

#[derive(Debug)]
pub struct ForEach {
    pub items: Template,
    pub variable: Name,
    pub concurrency: NonZeroU32,
    pub first: Link,
    /// Evaluated at the end of each pass, in that pass's scope.
    pub output: Option<Template>,
}

/// Read the values with [`crate::Value::to_duration`] and [`crate::Value::to_time`].
#[derive(Debug)]
pub enum Sleep {
    For(Template),
    Until(Template),
}

#[derive(Debug)]
pub struct Action {
    pub name: Name,
    /// The step's `with`. Gives a map.
    pub input: Template,
    /// The secrets that `input` reads.
    pub secrets: Vec<Name>,
    pub timeout: Duration,
    pub retry: Retry,
    pub repeat: Repeat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retry {
    /// The first counts.
    pub attempts: u32,
    pub backoff: Duration,
    pub max_backoff: Duration,
}

/// Whether a call that may have taken effect is made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// Only where the action itself knows that a repeat is harmless, or after a crash.
    IfHarmless,
    /// The step has `retry` or `idempotent: true`.
    Always,
    /// The step has `once: true`, which wins over the others.
    Never,
}
