//! Reads the parts of a rule that may hold expressions.

use super::Compiler;
use crate::limits::{NAME_BYTES, OBJECT_BYTES, VALUE_DEPTH};
use crate::problem::{Complaint, Position, excerpt};
use crate::template::unwrap_expression;
use crate::yaml::{Content, Entry, Node};
use crate::{Expression, Name, Template, Value};

impl Compiler {
    /// An expression that needs no `${{ }}` around it.
    fn bare(&mut self, node: &Node) -> Option<Expression> {
        let source = match node.as_scalar() {
            Some(value @ (Value::Text(_) | Value::Bool(_))) => value.to_text(),
            _ => return self.expected(node, "an expression"),
        };
        if source.trim().is_empty() {
            return self
                .refuse(node.at, Complaint::new("the expression is empty").help("write one, or remove the key"));
        }
        let source = unwrap_expression(&source).map_err(|complaint| self.report(node.at, complaint)).ok()?;
        let parsed = Expression::parse(source, &self.visible);
        let expression = parsed.map_err(|complaint| self.report_in(source, node.at, complaint)).ok()?;
        self.admit(&expression, node.at);
        Some(expression)
    }

    /// Flow control's `key`, or a source's `type`.
    pub(super) fn bare_label(&mut self, node: &Node) -> Option<Template> {
        let expression = self.bare(node)?;
        let is_constant = expression.as_constant().is_some();
        let template = Template::whole(expression);
        match is_constant.then(|| template.render_label(&[], OBJECT_BYTES)) {
            Some(Err(error)) => self.refuse(node.at, Complaint::new(error.message)),
            _ => Some(template),
        }
    }

    /// An `if` or a `condition`.
    pub(super) fn test(&mut self, node: &Node) -> Option<Expression> {
        let expression = self.bare(node)?;
        match expression.as_constant() {
            Some(Value::Bool(_)) | None => Some(expression),
            Some(other) => {
                let message = format!("expected true or false, but the expression is {}", other.type_name());
                self.refuse(
                    node.at,
                    Complaint::new(message).help("compare it with something, as in `event.kind == \"a\"`"),
                )
            }
        }
    }

    /// Points at the expression, and within it at the word that the message quotes first.
    fn report_in(&mut self, source: &str, at: Position, complaint: Complaint) {
        let word = complaint.message.split('`').nth(1).unwrap_or(source).to_owned();
        self.findings.push(complaint.at(at).about(source.trim()).about(word));
    }

    fn admit(&mut self, expression: &Expression, at: Position) {
        self.note_reads(expression, at);
        // A link lets anybody signal, so it may be made only where secrets are kept out of the record.
        if !self.sees("secrets") && expression.calls_signal_url() {
            let complaint = Complaint::new("`signal_url` is not available here");
            let help = "it can be called only inside the `with` of an action that sends the link out";
            self.findings.push(complaint.help(help).at(at).about("signal_url"));
        }
    }

    pub(super) fn template(&mut self, node: &Node) -> Option<Template> {
        self.template_at_depth(node, 1)
    }

    fn template_at_depth(&mut self, node: &Node, depth: usize) -> Option<Template> {
        match &node.content {
            Content::Refused => None,
            Content::Scalar(Value::Text(text)) => self.text_template(text, node.at),
            Content::Scalar(value) => Some(Template::constant(value.clone())),
            _ if depth >= VALUE_DEPTH => {
                let message = format!("the value is nested deeper than the limit of {VALUE_DEPTH} levels");
                self.refuse(node.at, Complaint::new(message))
            }
            Content::List(items) => {
                self.each(items.iter(), |this, item| this.template_at_depth(item, depth + 1)).map(Template::list)
            }
            Content::Map(entries) => {
                let entries = self.each(entries.iter(), |this, entry| {
                    this.text_template(&entry.key, entry.at).zip(this.template_at_depth(&entry.value, depth + 1))
                });
                entries.map(Template::map)
            }
        }
    }

    fn text_template(&mut self, text: &str, at: Position) -> Option<Template> {
        match Template::parse(text, &self.visible) {
            Ok(template) => {
                template.expressions().into_iter().for_each(|expression| self.admit(expression, at));
                Some(template)
            }
            Err(refusals) => {
                refusals.into_iter().for_each(|(source, complaint)| self.report_in(source, at, complaint));
                None
            }
        }
    }

    /// Goes on after an item that fails, to find the problems of the rest.
    pub fn each<I, T>(
        &mut self,
        items: impl Iterator<Item = I>,
        mut compile: impl FnMut(&mut Self, I) -> Option<T>,
    ) -> Option<Vec<T>> {
        let compiled: Vec<Option<T>> = items.map(|item| compile(self, item)).collect();
        compiled.into_iter().collect()
    }

    /// A template whose value, if it is known already, must pass `check`.
    pub(super) fn checked_template<T>(
        &mut self,
        node: &Node,
        check: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Option<Template> {
        let template = self.template(node)?;
        match template.as_constant().map(check) {
            Some(Err(message)) => self.refuse(node.at, Complaint::new(message)),
            _ => Some(template),
        }
    }

    /// An `object`, a trigger's `id` or a state's `key`.
    pub(super) fn label(&mut self, node: &Node) -> Option<Template> {
        match node.as_scalar() {
            None | Some(Value::Null) => self.expected(node, "text"),
            Some(Value::Text(text)) if text.is_empty() => self.refuse(node.at, Complaint::new("the text is empty")),
            Some(_) => self.template(node),
        }
    }

    pub(super) fn starting_vars(&mut self, node: &Node) -> Option<Template> {
        let writes = self.writes(node)?.into_iter();
        Some(Template::map(writes.map(|(name, value)| (Template::constant(name.as_str().into()), value)).collect()))
    }

    /// The entries of a `set`, or of the rule's `vars`.
    pub(super) fn writes(&mut self, node: &Node) -> Option<Vec<(Name, Template)>> {
        let entries = self.entries(node)?;
        self.each(entries.iter(), |this, entry| this.written_name(entry).zip(this.template(&entry.value)))
    }

    /// For steps whose writes end with them. They may not write the first `forbidden` of the names written so far.
    pub(super) fn writing_apart<T>(&mut self, forbidden: usize, compile: impl FnOnce(&mut Self) -> T) -> T {
        let (written, outside) = (self.written.len(), std::mem::replace(&mut self.written_outside, forbidden));
        let compiled = compile(self);
        self.written.truncate(written);
        self.written_outside = outside;
        compiled
    }

    fn written_name(&mut self, Entry { key, at, .. }: &Entry) -> Option<Name> {
        self.references.vars.insert(key.into());
        if !(1..=NAME_BYTES).contains(&key.len()) || !key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            let complaint = Complaint::new(format!("`{}` is not a valid name for a variable", excerpt(key)));
            return self.refuse(*at, complaint.help(format!("use up to {NAME_BYTES} letters, digits, `_` and `-`")));
        }
        let (place, _) = self.written.insert_full(key.into());
        if place < self.written_outside {
            let message = format!("a concurrent pass cannot write `{key}`, which is set outside its loop");
            let help = "collect the passes' results with the loop's `output`, or remove `concurrency`";
            return self.refuse(*at, Complaint::new(message).help(help));
        }
        Some(key.into())
    }
}
