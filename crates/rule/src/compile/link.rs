//! Numbers the steps and links them.
//!
//! The numbering is a stored format: steps are counted in the order of the file, each before the steps inside it, and a
//! `Close` after the steps of its group or switch.

use crate::{Case, Expression, ForEach, Link, Name, ParallelBranch, Step, StepIndex, StepKind, Template};
use std::num::NonZeroU32;

/// A step that still holds the steps inside it.
pub(super) struct Draft {
    pub path: Name,
    pub id: Option<Name>,
    pub guard: Option<Expression>,
    pub output: Option<Template>,
    pub body: Body,
}

pub(super) enum Body {
    /// Has no links of its own.
    Single(StepKind),
    Condition(Expression),
    Group(Vec<Draft>),
    Switch(Vec<(Option<Expression>, Vec<Draft>)>),
    Parallel(Vec<(Name, Vec<Draft>)>),
    ForEach(Loop),
}

pub(super) struct Loop {
    pub items: Template,
    pub variable: Name,
    pub concurrency: NonZeroU32,
    pub steps: Vec<Draft>,
    pub output: Option<Template>,
}

impl Draft {
    fn needs_close(&self) -> bool {
        matches!(self.body, Body::Group(_) | Body::Switch(_)) && (self.id.is_some() || self.output.is_some())
    }

    /// How many numbers it takes, with all that is inside it.
    fn span(&self) -> usize {
        let total = |drafts: &[Draft]| drafts.iter().map(Draft::span).sum::<usize>();
        let inside = match &self.body {
            Body::Single(_) | Body::Condition(_) => 0,
            Body::Group(steps) | Body::ForEach(Loop { steps, .. }) => total(steps),
            Body::Switch(cases) => cases.iter().map(|(_, steps)| total(steps)).sum(),
            Body::Parallel(branches) => branches.iter().map(|(_, steps)| total(steps)).sum(),
        };
        1 + inside + usize::from(self.needs_close())
    }
}

pub(super) fn link(drafts: Vec<Draft>) -> (Link, Vec<Step>) {
    let mut linker = Linker { steps: Vec::new() };
    (linker.branch(drafts), linker.steps)
}

struct Linker {
    steps: Vec<Step>,
}

fn to(index: usize) -> Link {
    Link::Step(index as StepIndex)
}

impl Linker {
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
        let (index, needs_close) = (self.steps.len(), draft.needs_close());
        let exit = if needs_close { to(index + draft.span() - 1) } else { next };
        let Draft { path, mut id, guard, mut output, body } = draft;
        let close = needs_close.then(|| Step {
            path: path.clone(),
            id: id.take(),
            guard: None,
            output: output.take(),
            kind: StepKind::Close,
            next,
        });
        // It takes its number now, and its kind once the steps inside have theirs.
        self.steps.push(Step { path, id, guard, output, kind: StepKind::Close, next });
        self.steps[index].kind = match body {
            Body::Single(kind) => kind,
            Body::Condition(test) => StepKind::Condition { test, otherwise: cut },
            Body::Group(steps) => StepKind::Group { first: self.list(steps, exit, exit) },
            Body::Switch(cases) => {
                let cases = cases.into_iter().map(|(guard, steps)| Case { guard, first: self.list(steps, exit, exit) });
                StepKind::Switch { cases: cases.collect(), otherwise: exit }
            }
            Body::Parallel(branches) => StepKind::Parallel(
                branches.into_iter().map(|(name, steps)| ParallelBranch { name, first: self.branch(steps) }).collect(),
            ),
            Body::ForEach(Loop { items, variable, concurrency, steps, output }) => {
                StepKind::ForEach(ForEach { items, variable, concurrency, first: self.branch(steps), output })
            }
        };
        self.steps.extend(close);
    }
}
