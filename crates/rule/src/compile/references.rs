//! Checks each `steps.X` and `vars.X`, once the whole rule is known. Only a read that could never succeed is refused.

use super::Compiler;
use super::surroundings::{Construct, Frame};
use crate::problem::{Complaint, Position, excerpt, suggest};
use crate::yaml::{Content, Node};
use crate::{Expression, Name};
use indexmap::{IndexMap, IndexSet};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Root {
    Vars,
    Steps,
}

impl Root {
    fn name(self) -> &'static str {
        match self {
            Root::Vars => "vars",
            Root::Steps => "steps",
        }
    }
}

/// A point in the rule.
#[derive(Clone)]
struct Place {
    at: Position,
    frames: Rc<[Frame]>,
    tick: usize,
}

struct Read {
    root: Root,
    /// Absent if the root is used whole.
    name: Option<Name>,
    is_guarded: bool,
    place: Place,
}

#[derive(Default)]
pub(super) struct References {
    reads: Vec<Read>,
    /// Where each step's result comes into being.
    results: IndexMap<Name, Place>,
    pub vars: IndexSet<Name>,
    /// For each graph's frame and each of its nodes, the node's ancestors in ascending order. All count as in the file.
    pub ancestors: HashMap<usize, Vec<Vec<usize>>>,
    /// What a refused part may have meant to define. Reading it is no further problem.
    excused: HashSet<Name>,
}

impl References {
    pub fn step_ids(&self) -> impl Iterator<Item = &Name> + Clone {
        self.results.keys()
    }

    pub fn read_count(&self) -> usize {
        self.reads.len()
    }

    /// The names read since there were `count` reads, or `None` if any may have been.
    pub fn read_since(&self, count: usize, root: Root) -> Option<Vec<Name>> {
        let names = self.reads[count..].iter().filter(|read| read.root == root).map(|read| read.name.clone());
        names.collect::<Option<IndexSet<_>>>().map(Vec::from_iter)
    }

    pub fn excuse(&mut self, node: &Node) {
        match &node.content {
            Content::Scalar(value) => self.excused.extend(value.as_str().map(Name::from)),
            Content::List(items) => items.iter().for_each(|item| self.excuse(item)),
            Content::Map(entries) => entries.iter().for_each(|entry| {
                self.excused.insert(entry.key.as_str().into());
                self.excuse(&entry.value);
            }),
            Content::Refused => {}
        }
    }

    fn objection(&self, read: &Read, name: &str) -> Option<Complaint> {
        let shown = excerpt(name);
        match (read.root, self.results.get(name)) {
            (Root::Vars, _) if self.vars.contains(name) => None,
            (Root::Steps, Some(_)) if read.is_guarded => None,
            (Root::Steps, Some(result)) => {
                let (why, help) = self.out_of_sight(&read.place, result)?;
                Some(Complaint::new(format!("the step `{name}` on line {} {why}", result.at.line)).help(help))
            }
            _ if self.excused.contains(name) => None,
            (Root::Vars, result) => {
                let help = match result {
                    Some(_) => format!("did you mean `steps.{name}`?"),
                    None => suggest(name, "variables", self.vars.iter().map(Name::as_str)),
                };
                Some(Complaint::new(format!("nothing sets `vars.{shown}`")).help(help))
            }
            (Root::Steps, None) => {
                let help = match self.vars.contains(name) {
                    true => format!("did you mean `vars.{name}`?"),
                    false => suggest(name, "step ids", self.step_ids().map(Name::as_str)),
                };
                Some(Complaint::new(format!("no step has the id `{shown}`")).help(help))
            }
        }
    }

    /// Why a read cannot see a result, and what to do about it.
    fn out_of_sight(&self, read: &Place, result: &Place) -> Option<(&'static str, &'static str)> {
        use Construct::*;
        let shared = read.frames.iter().zip(&*result.frames).take_while(|(a, b)| a == b).count();
        let keeps_results = |frame: &&Frame| matches!(frame.construct, SequentialPass | ConcurrentPass | Undo);
        match result.frames[shared..].iter().find(keeps_results).map(|frame| frame.construct) {
            Some(Undo) => return Some(("is in an `undo`, and only that can read it", "read it inside that `undo`")),
            Some(_) => {
                let help = "hand it out in the loop's `output`, and read the loop by its `id`";
                return Some(("is in a `for_each`, and only its own pass can read it", help));
            }
            None => {}
        }
        // An earlier pass or attempt may have left it.
        let mut around = result.frames[..shared].iter().rev().take_while(|frame| !keeps_results(frame));
        if around.any(|frame| matches!(frame.construct, While | Retry)) {
            return None;
        }
        match read.frames.get(shared).zip(result.frames.get(shared)).filter(|(a, b)| a.serial == b.serial) {
            Some((Frame { construct: Switch, .. }, _)) => {
                Some(("is in another case, so it has not run", "read it in its own case, or after the `switch`"))
            }
            Some((Frame { construct: Graph, serial, part }, other)) => {
                // A graph whose `needs` were refused has no known order.
                let ancestors = &self.ancestors.get(serial)?[*part];
                let help = "add the step of the graph that holds it to this one's `needs`";
                ancestors
                    .binary_search(&other.part)
                    .is_err()
                    .then_some(("is not among those that this one needs", help))
            }
            Some(_) => Some(("is in another branch", "read it after the join, or use a `graph` with `needs`")),
            None => (result.tick > read.tick).then_some((
                "has not ended at this point",
                "read it in a later step; a step's own `output` sees it as `result`",
            )),
        }
    }
}

impl Compiler {
    fn place(&mut self, at: Position) -> Place {
        Place { at, frames: self.frames.as_slice().into(), tick: self.tick() }
    }

    pub(super) fn note_reads(&mut self, expression: &Expression, at: Position) {
        for root in [Root::Vars, Root::Steps] {
            let members = expression.members(root.name());
            if members.reads.is_empty() && !members.is_whole {
                continue;
            }
            let place = self.place(at);
            // In `has(steps.a) && steps.a.ok`, the first read guards the second.
            let mut names = IndexMap::<_, bool>::new();
            members.reads.into_iter().for_each(|read| *names.entry(Some(read.name)).or_default() |= read.is_guarded);
            names.extend(members.is_whole.then_some((None, true)));
            let reads =
                names.into_iter().map(|(name, is_guarded)| Read { root, name, is_guarded, place: place.clone() });
            self.references.reads.extend(reads);
        }
    }

    /// From here on, the step with this id has a result.
    pub(super) fn note_result(&mut self, id: &Name, at: Position) {
        let place = self.place(at);
        self.references.results.insert(id.clone(), place);
    }

    pub(super) fn check_references(&mut self) {
        let objections = self.references.reads.iter().filter_map(|read| {
            let name = read.name.as_deref()?;
            let finding = self.references.objection(read, name)?.at(read.place.at);
            Some(finding.about(format!("{}.{name}", read.root.name())).about(name))
        });
        // No more are shown, and looking for a likely name is costly.
        self.findings.extend(objections.take(super::MOST_PROBLEMS + 1));
    }
}
