//! Which entries of a variable an expression reads.

use super::node::{Access, Node};
use super::operators::{Operator, as_key};
use crate::Name;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Members {
    /// Each `root.X` and `root["X"]`, in the order of the source, so a name may come more than once.
    pub reads: Vec<MemberRead>,
    /// The variable is used as a whole or with a computed key, so any entry may be read.
    pub is_whole: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct MemberRead {
    pub name: Name,
    /// Written with `has()`, `.?`, `[?]` or `in`, so the entry may be missing.
    pub is_guarded: bool,
}

impl Members {
    pub(super) fn gather(&mut self, root: &str, node: &Node) {
        let is_root = |node: &Node| matches!(node, Node::Variable(name) if name == root);
        let (key, access) = match node {
            Node::Member(name, key, access) if name == root => (&**key, *access),
            Node::Lookup(operands, access) if is_root(&operands[0]) => (&operands[1], *access),
            Node::Operator(Operator::In, operands) if is_root(&operands[1]) => (&operands[0], Access::Presence),
            _ => {
                self.is_whole |= is_root(node);
                return node.children().into_iter().for_each(|child| self.gather(root, child));
            }
        };
        match key.as_constant().and_then(|key| as_key(key).ok()) {
            Some(name) => self.reads.push(MemberRead { name: name.into(), is_guarded: access != Access::Required }),
            None => {
                self.is_whole = true;
                self.gather(root, key);
            }
        }
    }
}
