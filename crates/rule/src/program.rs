//! A compiled rule: linked steps.
//!
//! Stored executions name steps by [`StepIndex`], and a stored rule is compiled again from its source. So the same
//! source must give the same numbering in every release that reads rule format 1.

use crate::{Expression, Flow, InputSchema, Name, Template, Trigger};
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
    pub flow: Flow,
    /// What the event of an API run or a call must look like.
    pub input: Option<InputSchema>,
    /// Starting values. Gives a map, and may read `event`, `trigger`, `execution` and `now`.
    pub vars: Option<Template>,
    pub first: Link,
    pub steps: Vec<Step>,
    pub output: Option<Template>,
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
    pub undo: Option<Undo>,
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

/// The steps that take a step's effect back, and what must be kept for them.
#[derive(Debug)]
pub struct Undo {
    /// A branch.
    pub first: Link,
    /// The `vars.X` that its steps read: all of the rule's, if they use `vars` whole.
    pub vars: Vec<Name>,
    /// Likewise for `steps.X`.
    pub outputs: Vec<Name>,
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
    /// Ends a group or switch that has an `id`, `output` or `undo`, and bears them in its place, under the same path.
    Close,
    /// Each branch's last step links to [`Link::End`].
    Parallel(Vec<ParallelBranch>),
    ForEach(ForEach),
    Sleep(Sleep),
    Fail(Template),
    Stop(Template),
    Break(Expression),
    Race(Vec<ParallelBranch>),
    /// `first` is a branch. It and the test see `index`.
    While {
        test: LoopTest,
        first: Link,
    },
    /// A node comes after all that it needs, and otherwise in the order of the file.
    Graph(Vec<Node>),
    Wait(Wait),
    Call(ChildCall),
    State(StateAccess),
    /// The action `stepmill.signal`. Gives a map of `rule`, `object`, `name` and perhaps `data`.
    Signal(Template),
    /// The action `stepmill.emit`. Gives a map of `type` and perhaps `data`.
    Emit(Template),
    /// Three branches.
    Try {
        body: Link,
        catch: Option<Link>,
        finally: Option<Link>,
    },
    /// A `timeout` or `retry` on the rule, or on a step that is not an action. It bears the step's `if`, and its path is
    /// the step's name, or `steps` for the rule.
    Supervised {
        /// A branch that holds just the step, or the rule's whole list.
        first: Link,
        /// Followed when that branch is cut.
        otherwise: Link,
        timeout: Option<Duration>,
        retry: Option<Retry>,
    },
}

/// One step of a graph. The numbers are places in the graph's list of nodes.
#[derive(Debug)]
pub struct Node {
    /// The step's name.
    pub name: Name,
    /// A branch that holds the one step.
    pub first: Link,
    pub needs: Vec<u32>,
    pub needs_any: Vec<u32>,
    /// All that it needs, directly or not, in descending order.
    pub ancestors: Vec<u32>,
}

#[derive(Debug)]
pub struct Wait {
    /// Gives the signal's name.
    pub signal: Template,
    /// Sees the signal's `data`.
    pub guard: Option<Expression>,
    pub deadline: Option<Sleep>,
}

#[derive(Debug)]
pub struct ChildCall {
    pub rule: Template,
    pub input: Option<Template>,
    pub wait: bool,
}

#[derive(Debug)]
pub struct StateAccess {
    pub key: Template,
    pub default: Option<Template>,
    /// Sees `current`.
    pub set: Option<Template>,
    pub ttl: Option<Duration>,
}

#[derive(Debug)]
pub enum LoopTest {
    /// Before each pass.
    If(Expression),
    /// After each pass.
    Until(Expression),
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
    pub callback: Option<Callback>,
    /// Whether `input` reads a secret or `callback`, or calls `signal_url`.
    pub is_confidential: bool,
}

/// How long a worker that answers later may take, in all and between signs of life.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Callback {
    pub timeout: Option<Duration>,
    pub heartbeat: Option<Duration>,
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
