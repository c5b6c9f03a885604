//! Numbers the steps and links them.
//!
//! The numbering is a stored format. A step comes first, then the steps inside it, then its `Close` if it has one, then
//! its `undo`. Steps inside count in the order of the file, but `try` comes before `catch`, and that before `finally`.

use super::recovery::Supervision;
use super::references::References;
use crate::{
    Case, Expression, ForEach, Link, LoopTest, Name, Node, ParallelBranch, Step, StepIndex, StepKind, Template, Undo,
};
use std::num::NonZeroU32;

/// A step that still holds the steps inside it.
pub(super) struct Draft {
    pub path: Name,
    pub id: Option<Name>,
    pub guard: Option<Expression>,
    pub output: Option<Template>,
    pub undo: Option<UndoDraft>,
    pub body: Body,
}

pub(super) enum Body {
    /// Has no links of its own.
    Single(StepKind),
    Condition(Expression),
    Group(Vec<Draft>),
    Switch(Vec<(Option<Expression>, Vec<Draft>)>),
    Parallel(Vec<(Name, Vec<Draft>)>),
    Race(Vec<(Name, Vec<Draft>)>),
    Graph(Vec<NodeDraft>),
    ForEach(Loop),
    While(LoopTest, Vec<Draft>),
    Try {
        body: Vec<Draft>,
        catch: Option<Vec<Draft>>,
        finally: Option<Vec<Draft>>,
    },
    Supervised(Vec<Draft>, Supervision),
}

pub(super) struct Loop {
    pub items: Template,
    pub variable: Name,
    pub concurrency: NonZeroU32,
    pub steps: Vec<Draft>,
    pub output: Option<Template>,
}

/// A rank is a place among the sorted nodes.
pub(super) struct NodeDraft {
    pub step: Draft,
    pub rank: u32,
    pub needs: Vec<u32>,
    pub needs_any: Vec<u32>,
    pub ancestors: Vec<u32>,
}

/// `None` stands for all of the rule's names.
pub(super) struct UndoDraft {
    pub steps: Vec<Draft>,
    pub vars: Option<Vec<Name>>,
    pub outputs: Option<Vec<Name>>,
}

impl Draft {
    pub fn supervising(path: Name, steps: Vec<Draft>, supervision: Supervision) -> Draft {
        Draft { path, id: None, guard: None, output: None, undo: None, body: Body::Supervised(steps, supervision) }
    }

    pub fn name(&self) -> &Name {
        self.id.as_ref().unwrap_or(&self.path)
    }

    fn needs_close(&self) -> bool {
        matches!(self.body, Body::Group(_) | Body::Switch(_))
            && (self.id.is_some() || self.output.is_some() || self.undo.is_some())
    }

    /// How many numbers it takes, with all that is inside it.
    fn span(&self) -> usize {
        1 + self.body.span() + usize::from(self.needs_close()) + self.undo.as_ref().map_or(0, |undo| span(&undo.steps))
    }
}

impl Body {
    fn span(&self) -> usize {
        match self {
            Body::Single(_) | Body::Condition(_) => 0,
            Body::Group(steps)
            | Body::ForEach(Loop { steps, .. })
            | Body::While(_, steps)
            | Body::Supervised(steps, _) => span(steps),
            Body::Switch(cases) => cases.iter().map(|(_, steps)| span(steps)).sum(),
            Body::Parallel(branches) | Body::Race(branches) => branches.iter().map(|(_, steps)| span(steps)).sum(),
            Body::Graph(nodes) => nodes.iter().map(|node| node.step.span()).sum(),
            Body::Try { body, catch, finally } => span(body) + span(catch.iter().chain(finally).flatten()),
        }
    }
}

fn span<'a>(drafts: impl IntoIterator<Item = &'a Draft>) -> usize {
    drafts.into_iter().map(Draft::span).sum()
}

pub(super) fn link(drafts: Vec<Draft>, references: &References) -> (Link, Vec<Step>) {
    let mut linker = Linker { steps: Vec::new(), references };
    (linker.branch(drafts), linker.steps)
}

struct Linker<'a> {
    steps: Vec<Step>,
    references: &'a References,
}

fn to(index: usize) -> Link {
    Link::Step(index as StepIndex)
}

impl Linker<'_> {
    fn branch(&mut self, drafts: Vec<Draft>) -> Link {
        self.list(drafts, Link::End, Link::Cut)
    }

    /// Gives the link into the list. Its last step leads to `after`, and a false condition in it to `cut`.
    fn list(&mut self, drafts: Vec<Draft>, after: Link, cut: Link) -> Link {
        let first = if drafts.is_empty() { after } else { to(self.steps.len()) };
        let mut drafts = drafts.into_iter().peekable();
        while let Some(draft) = drafts.next() {
            let next = if drafts.peek().is_some() { to(self.steps.len() + draft.span()) } else { after };
            self.step(draft, next, cut);
        }
        first
    }

    fn step(&mut self, draft: Draft, next: Link, cut: Link) {
        let index = self.steps.len();
        let close = draft.needs_close().then(|| index + 1 + draft.body.span());
        let Draft { path, id, guard, output, undo, body } = draft;
        let blank = || Step {
            path: path.clone(),
            id: None,
            guard: None,
            output: None,
            undo: None,
            kind: StepKind::Close,
            next,
        };
        // It takes its number now, and its kind once the steps inside have theirs.
        self.steps.push(Step { guard, ..blank() });
        self.steps[index].kind = self.kind(body, close.map_or(next, to), cut);
        self.steps.extend(close.map(|_| blank()));
        let undo = undo.map(|undo| self.undo(undo));
        let bearer = &mut self.steps[close.unwrap_or(index)];
        (bearer.id, bearer.output, bearer.undo) = (id, output, undo);
    }

    fn kind(&mut self, body: Body, exit: Link, cut: Link) -> StepKind {
        match body {
            Body::Single(kind) => kind,
            Body::Condition(test) => StepKind::Condition { test, otherwise: cut },
            Body::Group(steps) => StepKind::Group { first: self.list(steps, exit, exit) },
            Body::Switch(cases) => {
                let cases = cases.into_iter().map(|(guard, steps)| Case { guard, first: self.list(steps, exit, exit) });
                StepKind::Switch { cases: cases.collect(), otherwise: exit }
            }
            Body::Parallel(branches) => StepKind::Parallel(self.branches(branches)),
            Body::Race(branches) => StepKind::Race(self.branches(branches)),
            Body::Graph(nodes) => StepKind::Graph(self.nodes(nodes)),
            Body::ForEach(Loop { items, variable, concurrency, steps, output }) => {
                StepKind::ForEach(ForEach { items, variable, concurrency, first: self.branch(steps), output })
            }
            Body::While(test, steps) => StepKind::While { test, first: self.branch(steps) },
            Body::Try { body, catch, finally } => StepKind::Try {
                body: self.branch(body),
                catch: catch.map(|steps| self.branch(steps)),
                finally: finally.map(|steps| self.branch(steps)),
            },
            Body::Supervised(steps, Supervision { timeout, retry }) => {
                StepKind::Supervised { first: self.branch(steps), otherwise: cut, timeout, retry }
            }
        }
    }

    fn branches(&mut self, branches: Vec<(Name, Vec<Draft>)>) -> Vec<ParallelBranch> {
        branches.into_iter().map(|(name, steps)| ParallelBranch { name, first: self.branch(steps) }).collect()
    }

    fn nodes(&mut self, drafts: Vec<NodeDraft>) -> Vec<Node> {
        let nodes = drafts.into_iter().map(|NodeDraft { step, rank, needs, needs_any, ancestors }| {
            (rank, Node { name: step.name().clone(), first: self.branch(vec![step]), needs, needs_any, ancestors })
        });
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_unstable_by_key(|(rank, _)| *rank);
        nodes.into_iter().map(|(_, node)| node).collect()
    }

    fn undo(&mut self, UndoDraft { steps, vars, outputs }: UndoDraft) -> Undo {
        Undo {
            first: self.branch(steps),
            vars: vars.unwrap_or_else(|| self.references.vars.iter().cloned().collect()),
            outputs: outputs.unwrap_or_else(|| self.references.step_ids().cloned().collect()),
        }
    }
}
