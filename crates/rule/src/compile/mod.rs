//! From a rule's source to linked steps.
//!
//! Each part reports its problems and carries on, so that an author sees them all at once. A part that gives `None`
//! has reported one, and a rule with any problem is never handed out.

mod action;
mod fields;
mod flow;
mod graph;
mod link;
mod loops;
mod messaging;
mod recovery;
mod references;
mod schemas;
mod steps;
mod surroundings;
#[cfg(test)]
mod tests;
mod triggers;
mod values;
mod webhooks;

use crate::limits::{NAME_BYTES, RULE_BYTES};
use crate::problem::{Complaint, Finding, Position, excerpt};
use crate::yaml::{self, Node};
use crate::{DocumentKind, Name, Problems, Rule, Source, grammar, is_valid_name, normalise};
use indexmap::IndexSet;
use link::Draft;
use references::References;
use std::collections::HashMap;
use surroundings::Frame;

const MOST_PROBLEMS: usize = 100;

/// Compiles one YAML or JSON document. If `id` is given, the document's own must equal it or be left out.
pub fn compile(source: &str, id: Option<&str>) -> Result<Rule, Problems> {
    let source = normalise(source);
    let mut compiler = Compiler::default();
    let root = compiler.document(&source, DocumentKind::Rule);
    let rule = root.and_then(|root| compiler.seeing(&["event", "trigger", "now"], |this| this.rule(&root, id)));
    conclude(rule, compiler.findings, &source)
}

/// Compiles a `source` document. If `name` is given, the document's own must equal it or be left out.
pub fn compile_source(text: &str, name: Option<&str>) -> Result<Source, Problems> {
    let text = normalise(text);
    let mut compiler = Compiler::default();
    let root = compiler.document(&text, DocumentKind::Source);
    let source = root.and_then(|root| compiler.seeing(&["event", "trigger"], |this| this.source(&root, name)));
    conclude(source, compiler.findings, &text)
}

/// Reads another kind of file as strictly as a rule. `source` is normalised, and an empty one gives `read` no node.
pub fn read_file<T>(source: &str, read: impl FnOnce(&mut Compiler, Option<Node>) -> Option<T>) -> Result<T, Problems> {
    let mut compiler = Compiler::default();
    let root = yaml::read(source, &mut compiler.findings).map_err(|finding| compiler.findings.push(finding));
    let made = root.ok().and_then(|root| read(&mut compiler, root));
    conclude(made, compiler.findings, source)
}

fn conclude<T>(made: Option<T>, mut findings: Vec<Finding>, source: &str) -> Result<T, Problems> {
    if let Some(made) = made.filter(|_| findings.is_empty()) {
        return Ok(made);
    }
    // An alias repeats its anchor's problems.
    findings.sort();
    findings.dedup();
    let rest = findings.drain(MOST_PROBLEMS.min(findings.len())..).next();
    let mut problems: Vec<_> = findings.into_iter().map(|finding| finding.locate(source)).collect();
    problems.sort();
    problems.extend(rest.map(|next| Complaint::new("more problems from here on").at(next.at).locate(source)));
    Err(Problems(problems))
}

#[derive(Default)]
pub struct Compiler {
    findings: Vec<Finding>,
    /// The variables that an expression may read at this point.
    visible: Vec<Name>,
    /// The constructs around this point, from the outermost.
    frames: Vec<Frame>,
    loop_variables: Vec<(Name, Position)>,
    /// Lists of steps around this point.
    nesting: usize,
    ticks: usize,
    step_ids: HashMap<Name, Position>,
    references: References,
    undos_reading_all: Vec<Position>,
    /// The names in `vars` so far, in the order of their first writes.
    written: IndexSet<Name>,
    /// How many of those were written outside the innermost concurrent loop.
    written_outside: usize,
}

impl Compiler {
    pub fn refuse<T>(&mut self, at: Position, complaint: Complaint) -> Option<T> {
        self.report(at, complaint);
        None
    }

    pub fn report(&mut self, at: Position, complaint: Complaint) {
        self.findings.push(complaint.at(at));
    }

    fn document(&mut self, source: &str, kind: DocumentKind) -> Option<Node> {
        let (too_long, too_short) = match kind {
            DocumentKind::Rule => ("move a part into another rule, and `call` it", "a rule needs `steps`"),
            DocumentKind::Source => ("keep each rule in a document of its own", "a source needs `verify`"),
        };
        if source.len() > RULE_BYTES {
            let complaint = Complaint::new(format!("the {kind} is over the limit of {} MiB", RULE_BYTES >> 20));
            return self.refuse(Position::START, complaint.help(too_long));
        }
        match yaml::read(source, &mut self.findings) {
            Ok(Some(root)) => Some(root),
            Ok(None) => self.refuse(Position::START, Complaint::new(format!("the {kind} is empty")).help(too_short)),
            Err(finding) => {
                self.findings.push(finding);
                None
            }
        }
    }

    fn rule(&mut self, root: &Node, id: Option<&str>) -> Option<Rule> {
        self.check_keys(root, &grammar::RULE)?;
        let id = self.own_name(root, DocumentKind::Rule, id);
        let description = root.get("description").and_then(|node| self.text(node)).map(str::to_owned);
        let enabled = root.get("enabled").and_then(|node| self.boolean(node)).unwrap_or(true);
        let object = root.get("object").and_then(|node| self.label(node));
        let input = root.get("input").and_then(|node| self.input_schema(node));
        let has_object = root.get("object").is_some();
        let triggers = root.get("triggers").and_then(|node| self.triggers(node, has_object)).unwrap_or_default();
        let flow = self.seeing(&["execution"], |this| this.flow(root));
        let vars = self.seeing(&["execution"], |this| root.get("vars").and_then(|node| this.starting_vars(node)));
        let supervision = self.supervision(root);
        let (drafts, output) = self.seeing(&["execution", "vars", "steps"], |this| {
            let drafts = this.supervised(supervision, |this| this.steps(root.get("steps")?, "steps"));
            (drafts, root.get("output").and_then(|node| this.template(node)))
        });
        self.check_references();
        self.check_undo_names();
        let mut drafts = drafts.filter(|_| self.findings.is_empty())?;
        if !supervision.is_empty() {
            drafts = vec![Draft::supervising("steps".into(), drafts, supervision)];
        }
        let (first, steps) = link::link(drafts, &self.references);
        Some(Rule { id: id?, description, enabled, object, triggers, flow, input, vars, first, steps, output })
    }

    fn own_name(&mut self, root: &Node, kind: DocumentKind, expected: Option<&str>) -> Option<Name> {
        let key = kind.naming_key();
        let (id, at) = match (root.get(key), expected) {
            (Some(node), _) => (self.text(node)?, node.at),
            (None, Some(expected)) => (expected, root.at),
            (None, None) => {
                let complaint = Complaint::new(format!("a {kind} needs `{key}`"));
                return self.refuse(root.at, complaint.help(format!("add `{key}: NAME`")));
            }
        };
        if let Some(expected) = expected.filter(|expected| *expected != id) {
            let message = format!("the {key} is `{}`, but the {kind} is saved as `{}`", excerpt(id), excerpt(expected));
            let help = format!("make the two the same, or leave `{key}` out");
            return self.refuse(at, Complaint::new(message).help(help));
        }
        self.stored_name(id, at)
    }

    /// The name of a rule, a source, a secret or a signal.
    fn stored_name(&mut self, name: &str, at: Position) -> Option<Name> {
        if is_valid_name(name) {
            return Some(name.into());
        }
        let help = format!("use up to {NAME_BYTES} of A-Z, a-z, 0-9, `_`, `.` and `-`, not starting with `.` or `-`");
        self.refuse(at, Complaint::new(format!("`{}` is not a valid name", excerpt(name))).help(help))
    }
}
