//! `for_each`, `while` and `break`.

use super::Compiler;
use super::link::{Body, Loop};
use super::steps::is_identifier;
use super::surroundings::Construct;
use crate::problem::{Complaint, Position, excerpt};
use crate::yaml::Node;
use crate::{LoopTest, StepKind, Value, grammar};
use std::num::NonZeroU32;

const BUILT_IN_VARIABLES: [&str; 9] =
    ["event", "trigger", "execution", "now", "vars", "steps", "secrets", "result", "index"];
const CEL_KEYWORDS: &str = "true false null in as break const continue else for function if import let loop package \
    namespace return var void while";

impl Compiler {
    pub(super) fn for_each(&mut self, node: &Node, path: &str) -> Option<Body> {
        self.check_keys(node, &grammar::FOR_EACH)?;
        let is_list = |value: &Value| match value {
            Value::List(_) => Ok(()),
            other => Err(format!("expected a list, or an expression in `${{{{ }}}}`, found {}", other.type_name())),
        };
        let items = node.get("in").and_then(|node| self.checked_template(node, is_list));
        let named = node.get("as").and_then(|node| Some((self.loop_variable(node)?, node.at)));
        let (variable, declared) = named.unwrap_or(("item", node.at));
        let concurrency = node.get("concurrency").and_then(|node| self.count(node)).unwrap_or(NonZeroU32::MIN);

        self.loop_variables.push((variable.into(), declared));
        let pass = |this: &mut Self| {
            let path = format!("{path}.for_each.steps");
            let steps = node.get("steps").map_or(Some(Vec::new()), |node| this.steps(node, &path));
            (steps, node.get("output").and_then(|node| this.template(node)))
        };
        let (steps, output) = self.seeing(&[variable, "index"], |this| match concurrency.get() {
            1 => this.inside(Construct::SequentialPass, pass),
            _ => this.writing_apart(this.written.len(), |this| this.inside(Construct::ConcurrentPass, pass)),
        });
        self.loop_variables.pop();
        Some(Body::ForEach(Loop { items: items?, variable: variable.into(), concurrency, steps: steps?, output }))
    }

    /// Gives the name even if it is refused, so that its uses raise no further problems.
    fn loop_variable<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        let name = self.text(node)?;
        let is_built_in = BUILT_IN_VARIABLES.contains(&name) || self.sees(name) && !self.is_loop_variable(name);
        if is_built_in || CEL_KEYWORDS.split(' ').any(|keyword| keyword == name) {
            let complaint = Complaint::new(format!("the loop's variable would hide the built-in name `{name}`"));
            self.report(node.at, complaint.help("choose another name"));
        } else if !is_identifier(name) {
            let complaint = Complaint::new(format!("`{}` is not a valid name for a loop's variable", excerpt(name)));
            self.report(node.at, complaint.help("use A-Z, a-z, 0-9 and `_`, not starting with a digit"));
        }
        Some(name)
    }

    pub(super) fn is_loop_variable(&self, name: &str) -> bool {
        self.loop_variables.iter().any(|(variable, _)| variable == name)
    }

    pub(super) fn while_loop(&mut self, node: &Node, path: &str) -> Option<Body> {
        self.check_keys(node, &grammar::WHILE)?;
        self.seeing(&["index"], |this| {
            this.inside(Construct::While, |this| {
                let test = match (node.get("if"), node.get("until")) {
                    (Some(test), None) => this.test(test).map(LoopTest::If),
                    (None, Some(test)) => this.test(test).map(LoopTest::Until),
                    _ => this
                        .refuse(node.at, Complaint::new("`while` needs `if` or `until`").help("give one of the two")),
                };
                let steps = this.steps(node.get("steps")?, &format!("{path}.while.steps"));
                Some(Body::While(test?, steps?))
            })
        })
    }

    pub(super) fn break_step(&mut self, at: Position, test: &Node) -> Option<StepKind> {
        use Construct::*;
        let test = self.test(test);
        let complaint = match self.innermost(&[SequentialPass, While, Finally, Undo]) {
            Some(SequentialPass | While) => return test.map(StepKind::Break),
            Some(Finally) => Complaint::new("`break` cannot leave a `finally`").help("put it after the `try` step"),
            Some(_) => Complaint::new("`break` cannot leave an `undo`").help("use `condition` to end the `undo` early"),
            None => Complaint::new("`break` needs a `while`, or a `for_each` without `concurrency`, around it")
                .help("use `condition` to end a list of steps, or `stop` to end the execution"),
        };
        self.refuse(at, complaint)
    }
}
