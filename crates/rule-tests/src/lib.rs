//! Runs a rule's tests: the real core, on a clock that only the test moves, with mocks in place of all I/O.
//!
//! `file` reads a test file into scripts, `world` stands in for the gateway and the engine, and `comparison` holds what
//! a script expects against what the world shows.

mod comparison;
mod file;
mod script;
mod story;
#[cfg(test)]
mod tests;
mod view;
mod world;

use file::{Test, TestFile};
use std::collections::BTreeMap;
use stepmill_rule::{Name, Problem, Problems, Rule, normalise};

/// The rules of one folder, by id.
pub type Rules = BTreeMap<Name, Rule>;

/// In the message of a problem that a rule which does not compile may explain.
pub const NO_VALID_RULE: &str = "no valid rule";

/// The tests of one file.
pub struct Suite<'a> {
    source: String,
    file: TestFile<'a>,
}

pub struct Failed {
    /// At the place in the test file that did not hold.
    pub problem: Problem,
    /// Lines for people: what was expected beside what was found, and the history that led there.
    pub details: String,
}

impl<'a> Suite<'a> {
    /// `default_rule` is tested unless the file names another.
    pub fn read(source: &str, default_rule: &str, rules: &'a Rules) -> Result<Self, Problems> {
        let source = normalise(source);
        Ok(Self { file: TestFile::read(&source, default_rule, rules)?, source })
    }

    /// Runs each test as its result is asked for, and gives its name with it.
    pub fn run(&self) -> impl Iterator<Item = (&str, Result<(), Box<Failed>>)> {
        self.file.tests.iter().map(|test| (test.name.as_str(), self.run_test(test)))
    }

    fn run_test(&self, test: &Test) -> Result<(), Box<Failed>> {
        let mut world = world::World::new(&self.file, test);
        script::play(&mut world, &test.script).map_err(|script::Miss { finding, table }| {
            let details = table.into_iter().chain(story::tell(&world)).collect::<Vec<_>>().join("\n");
            Box::new(Failed { problem: finding.locate(&self.source), details })
        })
    }
}
