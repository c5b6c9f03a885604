//! A parsed expression, with its names resolved.

use super::functions::Function;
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
    /// A receiver is the first argument.
    Call(&'static Function, Vec<Node>),
}

impl Node {
    pub fn as_constant(&self) -> Option<&Value> {
        if let Node::Constant(value) = self { Some(value) } else { None }
    }
}

/// What a lookup gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// The value, or an error.
    Required,
    /// The value, or null. Since `.?` treats null as absent, null can stand for CEL's empty optional.
    Optional,
    /// Whether it is there.
    Presence,
}

#[derive(Debug)]
pub(super) struct Element {
    pub value: Node,
    /// Written with a leading `?`: left out if null.
    pub optional: bool,
}

/// `subject.kind(variable, filter, body)`
#[derive(Debug)]
pub(super) struct Macro {
    pub kind: MacroKind,
    pub subject: Node,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MacroKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    SortBy,
    OptMap,
}
