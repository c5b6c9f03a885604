//! The constructs around a point in a rule. They decide which steps it can read, and which steps may stand there.

use super::Compiler;
use crate::Name;
use crate::problem::{Complaint, Position};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Construct {
    Switch,
    /// `parallel` or `race`.
    Branches,
    Graph,
    SequentialPass,
    ConcurrentPass,
    While,
    Retry,
    Finally,
    Undo,
}

/// One construct, and the case, branch or node of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Frame {
    pub construct: Construct,
    /// Tells it from the rule's other constructs.
    pub serial: usize,
    pub part: usize,
}

impl Frame {
    pub fn part(self, part: usize) -> Frame {
        Frame { part, ..self }
    }
}

impl Compiler {
    pub(super) fn frame(&mut self, construct: Construct) -> Frame {
        Frame { construct, serial: self.tick(), part: 0 }
    }

    /// Each call gives a greater number.
    pub(super) fn tick(&mut self) -> usize {
        self.ticks += 1;
        self.ticks
    }

    pub(super) fn within<T>(&mut self, frame: Frame, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.frames.push(frame);
        let compiled = compile(self);
        self.frames.pop();
        compiled
    }

    pub(super) fn inside<T>(&mut self, construct: Construct, compile: impl FnOnce(&mut Self) -> T) -> T {
        let frame = self.frame(construct);
        self.within(frame, compile)
    }

    pub(super) fn innermost(&self, among: &[Construct]) -> Option<Construct> {
        self.frames.iter().rev().map(|frame| frame.construct).find(|construct| among.contains(construct))
    }

    /// Runs `compile` with further variables in sight.
    pub(super) fn seeing<T>(&mut self, names: &[&str], compile: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.visible.len();
        for name in names {
            if !self.sees(name) {
                self.visible.push(Name::from(*name));
            }
        }
        let compiled = compile(self);
        self.visible.truncate(before);
        compiled
    }

    pub(super) fn sees(&self, name: &str) -> bool {
        self.visible.iter().any(|visible| visible == name)
    }

    /// Like `seeing`, for `error`, `data`, `current` and `callback`, whose names a loop's variable may bear elsewhere.
    pub(super) fn offering<T>(&mut self, name: &str, at: Position, compile: impl FnOnce(&mut Self) -> T) -> T {
        if let Some((_, declared)) = self.loop_variables.iter().find(|(variable, _)| variable == name) {
            let message = format!("the loop's variable would hide the built-in name `{name}` on line {}", at.line);
            self.report(*declared, Complaint::new(message).help("choose another name"));
        }
        self.seeing(&[name], compile)
    }
}
