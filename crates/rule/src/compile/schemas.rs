//! Where a rule meets JSON Schema: its own `input`, and the `with` of its actions.

use super::Compiler;
use crate::InputSchema;
use crate::catalog::ActionSpec;
use crate::json_schema::{BadSchema, Misfit, Reason, Segment};
use crate::problem::{Complaint, closest, suggest};
use crate::template::OPENER;
use crate::yaml::{Content, Entry, Node};

impl Compiler {
    pub(super) fn input_schema(&mut self, node: &Node) -> Option<InputSchema> {
        let misfits = match InputSchema::compile(node.to_json()) {
            Ok(schema) => return Some(schema),
            Err(BadSchema::Misfits(misfits)) => misfits,
            Err(BadSchema::Other { complaint, subject }) => {
                self.findings.push(complaint.at(node.at).about(subject));
                return None;
            }
        };
        for misfit in misfits {
            let part = follow(node, &misfit.path);
            if !matches!(part.content, Content::Refused) {
                let complaint = Complaint::new(misfit.describe("input"));
                self.report(
                    part.at,
                    complaint.help("`input` is a JSON Schema, such as `{ type: object, required: [id] }`"),
                );
            }
        }
        None
    }

    /// What an expression will give is not known yet, so such a value passes.
    pub(super) fn check_action_input(&mut self, with: &Entry, spec: &ActionSpec) {
        self.check_exclusive(&with.value, spec.exclusive, spec.name);
        let properties = &spec.input["properties"];
        let inputs = || properties.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let about = |key: &str| properties[key]["description"].as_str().map(str::to_owned);
        let misfits = spec.input_schema().misfits(&with.value.to_json());
        let is_misspelt = |key: &str| {
            let mut reasons = misfits.iter().map(|misfit| &misfit.reason);
            reasons.any(|reason| matches!(reason, Reason::Unknown(stray) if closest(stray, inputs()) == Some(key)))
        };
        for misfit @ Misfit { path, reason } in &misfits {
            let part = follow(&with.value, path);
            let (at, help) = match (reason, path.first()) {
                _ if is_unknown(part) => continue,
                (Reason::Missing(key), _) if is_misspelt(key) => continue,
                (Reason::Missing(key), _) => (with.at, about(key)),
                (Reason::Unknown(key), _) => {
                    (part.entry(key).map_or(part.at, |entry| entry.at), Some(suggest(key, "inputs", inputs())))
                }
                // The description says it better than the pattern.
                (Reason::Pattern(_), Some(Segment::Key(key))) => {
                    self.report(part.at, Complaint { message: format!("`with.{key}` is not valid"), help: about(key) });
                    continue;
                }
                (_, Some(Segment::Key(key))) => (part.at, about(key)),
                _ => (part.at, None),
            };
            self.report(at, Complaint { message: misfit.describe("with"), help });
        }
    }
}

fn is_unknown(node: &Node) -> bool {
    match &node.content {
        Content::Scalar(value) => value.as_str().is_some_and(|text| text.contains(OPENER)),
        content => matches!(content, Content::Refused),
    }
}

/// As far as the path leads.
fn follow<'n>(node: &'n Node, path: &[Segment]) -> &'n Node {
    let inner = match (path.first(), &node.content) {
        (Some(Segment::Key(key)), _) => node.get(key),
        (Some(Segment::Index(index)), Content::List(items)) => items.get(*index),
        _ => None,
    };
    inner.map_or(node, |inner| follow(inner, &path[1..]))
}
