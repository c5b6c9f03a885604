//! From source, through the `cel` crate's syntax tree, to [`Node`]s. Refuses what could never be evaluated.

use super::functions::{self, Style};
use super::macros::{Arguments, MACROS, MacroKind, identifier};
use super::node::{Access, Element, Macro, Node};
use super::operators::Operator;
use super::types;
use crate::limits::{EXPRESSION_BYTES, EXPRESSION_NESTING};
use crate::problem::{Complaint, did_you_mean, excerpt};
use crate::{Name, Value, is_valid_name};
use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators as symbols};
use std::sync::LazyLock;

/// The variables that an expression may read where it stands.
pub(crate) type Visible<'a> = &'a [Name];

/// Knows no macros, so the parser leaves them as calls.
static GRAMMAR: LazyLock<cel::Env> = LazyLock::new(cel::Env::default);

/// Also gives the names of the secrets that the expression reads.
pub(super) fn parse(source: &str, visible: Visible<'_>) -> Result<(Node, Vec<Name>), Complaint> {
    if source.len() > EXPRESSION_BYTES {
        return Err(Complaint::new(format!("the expression is over the limit of {EXPRESSION_BYTES} bytes")));
    }
    let parser = GRAMMAR.parser().enable_ident_escape_syntax(true).max_recursion_depth(EXPRESSION_NESTING as u16);
    let tree = parser.error_recovery_limit(1).parse(source).map_err(syntax_error)?;
    let mut resolver = Resolver { visible, ..Resolver::default() };
    let root = resolver.node(&tree)?;
    match resolver.type_name_as_mistake {
        Some(complaint) if !resolver.calls_type => Err(complaint),
        _ => Ok((root, resolver.secrets)),
    }
}

fn syntax_error(errors: cel::ParseErrors) -> Complaint {
    if errors.errors.iter().any(|error| error.msg.contains("Recursion limit")) {
        return too_deep();
    }
    let Some(error) = errors.errors.first() else { return Complaint::new("syntax error") };
    let cause = error.msg.trim_start_matches("Syntax error: ");
    // The list of every token that could have come helps nobody.
    let cause = cause.split_once(" expecting {").map_or(cause, |(cause, _)| cause);
    let cause = cause.replace("mismatched input", "unexpected").replace("'<EOF>'", "end");
    let cause = cause.replace("token recognition error at:", "cannot read");
    let help = cause.contains("int literal").then(|| "integers have 64 bits, and from 2^63 on end in `u`".to_owned());
    Complaint { message: format!("syntax error at character {}: {}", error.pos.1.max(1), excerpt(&cause)), help }
}

fn too_deep() -> Complaint {
    Complaint::new(format!("the expression is nested deeper than the limit of {EXPRESSION_NESTING} levels"))
        .help("compute a part of it in a `set` step")
}

#[derive(Default)]
struct Resolver<'a> {
    visible: Visible<'a>,
    locals: Vec<&'a str>,
    secrets: Vec<Name>,
    depth: usize,
    calls_type: bool,
    /// Beside a call of `type`, words such as `list` name types. Elsewhere they are likelier to be mistakes.
    type_name_as_mistake: Option<Complaint>,
}

impl<'a> Resolver<'a> {
    fn node(&mut self, tree: &'a IdedExpr) -> Result<Node, Complaint> {
        if self.depth > EXPRESSION_NESTING {
            return Err(too_deep());
        }
        self.depth += 1;
        let node = match &tree.expr {
            Expr::Literal(literal) => constant(literal).map(Node::Constant),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.lookup(&select.operand, field(&select.field), Access::Required),
            Expr::Call(call) => self.call(call),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => {
                map.entries.iter().map(|entry| self.entry(&entry.expr)).collect::<Result<_, _>>().map(Node::Map)
            }
            _ => Err(no_messages()),
        };
        self.depth -= 1;
        node.or_else(|complaint| {
            let Some(name) = types::named_by(tree) else { return Err(complaint) };
            self.type_name_as_mistake.get_or_insert(complaint);
            Ok(Node::Constant(name.into()))
        })
    }

    fn nodes<const N: usize>(&mut self, trees: [&'a IdedExpr; N]) -> Result<Box<[Node; N]>, Complaint> {
        let nodes: Box<[Node]> = trees.into_iter().map(|tree| self.node(tree)).collect::<Result<_, _>>()?;
        Ok(nodes.try_into().expect("each tree gives one node"))
    }

    fn list(&mut self, list: &'a cel::common::ast::ListExpr) -> Result<Node, Complaint> {
        let mut elements = Vec::new();
        for (place, tree) in list.elements.iter().enumerate() {
            elements.push(Element { value: self.node(tree)?, optional: list.optional_indices.contains(&place) });
        }
        let constants: Option<Vec<Value>> =
            elements.iter().map(|element| element.value.as_constant().filter(|_| !element.optional).cloned()).collect();
        Ok(constants.map_or(Node::List(elements), |items| Node::Constant(items.into())))
    }

    fn entry(&mut self, entry: &'a EntryExpr) -> Result<(Node, Element), Complaint> {
        let EntryExpr::MapEntry(entry) = entry else { return Err(no_messages()) };
        Ok((self.node(&entry.key)?, Element { value: self.node(&entry.value)?, optional: entry.optional }))
    }

    fn variable(&self, name: &str) -> Result<Node, Complaint> {
        if let Some(place) = self.locals.iter().rposition(|local| *local == name) {
            return Ok(Node::Local(place));
        }
        match (self.visible.iter().any(|visible| visible == name), name) {
            (true, "secrets") => Err(misused_secrets()),
            (true, _) => Ok(Node::Variable(name.into())),
            _ => Err(self.unknown_variable(name)),
        }
    }

    fn unknown_variable(&self, name: &str) -> Complaint {
        let available = || format!("available here: {}", self.visible.join(", "));
        let misplaced = |help: String| Complaint::new(format!("`{name}` is not available here")).help(help);
        match name {
            "secrets" => misplaced("secrets can be read only inside an action's `with`".into()),
            "result" => misplaced("`result` exists only in a step's `output`".into()),
            "index" => misplaced("`index` exists only inside a `for_each` or a `while`".into()),
            "callback" => misplaced("`callback` exists only in the `with` of an action that has `callback`".into()),
            "error" => misplaced("`error` exists only in a `catch`".into()),
            "data" => misplaced("`data` exists only in the `if` of a `wait`".into()),
            "current" => misplaced("`current` exists only in the `set` of a `state`".into()),
            "vars" | "steps" | "execution" => misplaced(available()),
            _ => {
                let known = self.visible.iter().map(Name::as_str).chain(self.locals.iter().copied());
                Complaint::new(format!("unknown variable `{name}`"))
                    .help(did_you_mean(name, known).unwrap_or_else(available))
            }
        }
    }

    /// The variable's name, if it is one whose entries the scope gives one by one.
    fn member_root(&self, tree: &'a IdedExpr) -> Option<&'a str> {
        let root = identifier(tree)?;
        let is_root = matches!(root, "vars" | "steps" | "secrets")
            && !self.locals.contains(&root)
            && self.visible.iter().any(|visible| visible == root);
        is_root.then_some(root)
    }

    fn lookup(&mut self, operand: &'a IdedExpr, key: Node, access: Access) -> Result<Node, Complaint> {
        if let Some(root) = self.member_root(operand) {
            if root == "secrets" {
                // The engine fetches a step's secrets before it evaluates anything, so their names must be plain to see.
                let name = key.as_constant().and_then(Value::as_str).filter(|name| is_valid_name(name));
                self.secrets.push(name.filter(|_| access == Access::Required).ok_or_else(misused_secrets)?.into());
            }
            return Ok(Node::Member(root.into(), Box::new(key), access));
        }
        let access = if access == Access::Required && is_optional(operand) { Access::Chained } else { access };
        Ok(Node::Lookup(Box::new([self.node(operand)?, key]), access))
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Node, Complaint> {
        let name = call.func_name.as_str();
        match (name, call.target.as_deref(), call.args.as_slice()) {
            (symbols::CONDITIONAL, _, [test, yes, no]) => self.nodes([test, yes, no]).map(Node::Choice),
            (symbols::LOGICAL_OR | symbols::LOGICAL_AND, _, [left, right]) => {
                Ok(Node::Logic { decisive: name == symbols::LOGICAL_OR, operands: self.nodes([left, right])? })
            }
            (symbols::INDEX | symbols::OPT_INDEX | symbols::OPT_SELECT, _, [operand, key]) => {
                let key = self.node(key)?;
                self.lookup(operand, key, if name == symbols::INDEX { Access::Required } else { Access::Optional })
            }
            ("has", None, [IdedExpr { expr: Expr::Select(select), .. }]) => {
                self.lookup(&select.operand, field(&select.field), Access::Presence)
            }
            ("has", None, _) => Err(Complaint::new("`has` takes one field, as in `has(event.name)`")
                .help("for other keys, write `\"some-key\" in event`")),
            ("or" | "orValue", Some(first), [second]) => self.nodes([first, second]).map(Node::Fallback),
            ("bind", Some(prefix), arguments) if identifier(prefix) == Some("cel") => self.bind(arguments),
            // As `has(vars.x)`, so that the whole map is not built.
            (symbols::IN, _, [IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }, root])
                if self.member_root(root).is_some() =>
            {
                self.lookup(root, field(key.inner()), Access::Presence)
            }
            (_, None, arguments) => match (Operator::named(name), arguments) {
                (Some(operator), [left, right]) => Ok(Node::Operator(operator, self.nodes([left, right])?)),
                _ => self.function(call),
            },
            (_, Some(subject), arguments) => match MACROS.iter().find(|(word, _)| *word == name) {
                Some((_, kind)) => self.expand(name, *kind, subject, arguments),
                None => self.function(call),
            },
        }
    }

    fn expand(
        &mut self,
        name: &str,
        kind: MacroKind,
        subject: &'a IdedExpr,
        arguments: &'a [IdedExpr],
    ) -> Result<Node, Complaint> {
        let Arguments { variables, filter, body } = kind.arguments(name, arguments)?;
        let subject = self.node(subject)?;
        let filter = filter.map(|filter| self.node_with(&variables, filter)).transpose()?;
        let body = self.node_with(&variables, body)?;
        Ok(Node::Macro(Box::new(Macro { kind, subject, variables: variables.len(), filter, body })))
    }

    fn bind(&mut self, arguments: &'a [IdedExpr]) -> Result<Node, Complaint> {
        let [IdedExpr { expr: Expr::Ident(variable), .. }, value, body] = arguments else {
            return Err(Complaint::new("`cel.bind` takes a name, its value and an expression: `cel.bind(x, 1, ...)`"));
        };
        Ok(Node::Bind(Box::new([self.node(value)?, self.node_with(&[variable], body)?])))
    }

    fn node_with(&mut self, locals: &[&'a str], tree: &'a IdedExpr) -> Result<Node, Complaint> {
        self.locals.extend(locals);
        let node = self.node(tree);
        self.locals.truncate(self.locals.len() - locals.len());
        node
    }

    fn function(&mut self, call: &'a CallExpr) -> Result<Node, Complaint> {
        let mut name = call.func_name.clone();
        let mut receiver = call.target.as_deref();
        if let Some(IdedExpr { expr: Expr::Ident(prefix), .. }) = receiver {
            // A variable may be called `url` and still leave `url.encode` within reach.
            let qualified = format!("{prefix}.{name}");
            if functions::exists(&qualified) || functions::is_namespace(prefix) && self.variable(prefix).is_err() {
                (name, receiver) = (qualified, None);
            }
        }
        let style = if receiver.is_some() { Style::Method } else { Style::Global };
        let function = functions::find(&name, style, call.args.len())?;
        self.calls_type |= name == "type";
        let arguments = receiver.into_iter().chain(&call.args).map(|tree| self.node(tree)).collect::<Result<_, _>>()?;
        functions::prepare(function, arguments)
    }
}

/// After a `.?`, a `[?` or anything else that gives an optional, the rest of the chain is optional too.
fn is_optional(mut tree: &IdedExpr) -> bool {
    loop {
        tree = match &tree.expr {
            Expr::Select(select) => &select.operand,
            Expr::Call(call) => match (call.func_name.as_str(), call.args.first()) {
                (symbols::INDEX, Some(operand)) => operand,
                ("of" | "none" | "ofNonZeroValue", _) => {
                    return call.target.as_deref().and_then(identifier) == Some("optional");
                }
                (name, _) => {
                    return [symbols::OPT_SELECT, symbols::OPT_INDEX, "or", "optMap", "optFlatMap"].contains(&name);
                }
            },
            _ => return false,
        };
    }
}

fn field(name: &str) -> Node {
    Node::Constant(name.into())
}

fn constant(literal: &LiteralValue) -> Result<Value, Complaint> {
    Ok(match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(truth) => (*truth.inner()).into(),
        LiteralValue::Int(number) => (*number.inner()).into(),
        LiteralValue::UInt(number) => (*number.inner()).into(),
        LiteralValue::Double(number) if number.inner().is_finite() => Value::Float(*number.inner()),
        LiteralValue::Double(_) => return Err(Complaint::new("a number is too large")),
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    })
}

fn misused_secrets() -> Complaint {
    Complaint::new("a secret must be named outright").help("write `secrets.NAME` or `secrets[\"NAME\"]`")
}

fn no_messages() -> Complaint {
    Complaint::new("typed messages are not supported").help("write a map: `{\"key\": value}`")
}
