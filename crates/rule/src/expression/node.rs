//! A parsed expression, with its names resolved.

use super::functions::Function;
use super::macros::MacroKind;
use super::operators::Operator;
use crate::{Name, Value};

#[derive(Debug)]
pub(super) enum Node {
    Constant(Value),
    Variable(Name),
    /// A macro's variable, counted from the outermost macro.
    Local(usize),
    /// An entry of `vars`, `steps` or `secrets`.
    Member(Name, Box<Node>, Access),
    /// A key or an index: `a.b`, `a[b]`.
    Lookup(Box<[Node; 2]>, Access),
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    Operator(Operator, Box<[Node; 2]>),
    /// `||` where `decisive` is true, `&&` where it is false.
    Logic {
        decisive: bool,
        operands: Box<[Node; 2]>,
    },
    /// `a ? b : c`
    Choice(Box<[Node; 3]>),
    /// `a.orValue(b)`, `a.or(b)`
    Fallback(Box<[Node; 2]>),
    Macro(Box<Macro>),
    /// `cel.bind(name, a, b)`
    Bind(Box<[Node; 2]>),
    /// A receiver is the first argument.
    Call(&'static Function, Vec<Node>),
    /// The one function that asks the scope.
    SignalUrl(Vec<Node>),
}

impl Node {
    pub fn as_constant(&self) -> Option<&Value> {
        if let Node::Constant(value) = self { Some(value) } else { None }
    }

    /// In the order of the source.
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Node::Constant(_) | Node::Variable(_) | Node::Local(_) => Vec::new(),
            Node::Member(_, key, _) => vec![key],
            Node::Lookup(operands, _)
            | Node::Operator(_, operands)
            | Node::Logic { operands, .. }
            | Node::Bind(operands)
            | Node::Fallback(operands) => operands.iter().collect(),
            Node::List(elements) => elements.iter().map(|element| &element.value).collect(),
            Node::Map(entries) => entries.iter().flat_map(|(key, element)| [key, &element.value]).collect(),
            Node::Choice(parts) => parts.iter().collect(),
            Node::Macro(call) => [&call.subject].into_iter().chain(&call.filter).chain([&call.body]).collect(),
            Node::Call(_, arguments) | Node::SignalUrl(arguments) => arguments.iter().collect(),
        }
    }

    /// Whether it, or any node inside it, passes the test.
    pub fn contains(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    /// Whether it brings something confidential into an expression.
    pub fn is_confidential_source(&self) -> bool {
        match self {
            Node::Member(root, ..) => root == "secrets",
            Node::Variable(name) => name == "callback",
            Node::SignalUrl(_) => true,
            _ => false,
        }
    }
}

/// What a lookup gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// The value, or an error.
    Required,
    /// The value, or null. Since `.?` treats null as absent, null can stand for CEL's empty optional.
    Optional,
    /// A plain lookup further along an optional chain: optional too, but an error on what has no keys at all.
    Chained,
    /// Whether it is there.
    Presence,
}

#[derive(Debug)]
pub(super) struct Element {
    pub value: Node,
    /// Written with a leading `?`: left out if null.
    pub optional: bool,
}

/// `subject.kind(variables, filter, body)`
#[derive(Debug)]
pub(super) struct Macro {
    pub kind: MacroKind,
    pub subject: Node,
    /// One, for a list's items or a map's keys, or two, for indexes or keys with their values.
    pub variables: usize,
    pub filter: Option<Node>,
    pub body: Node,
}
