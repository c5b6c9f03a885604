//! The macros, which bind names to items, and the arguments that each takes.

use crate::problem::Complaint;
use cel::common::ast::{Expr, IdedExpr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MacroKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    SortBy,
    OptMap,
    TransformList,
    TransformMap,
    TransformMapEntry,
}

pub(super) const MACROS: [(&str, MacroKind); 12] = [
    ("all", MacroKind::All),
    ("exists", MacroKind::Exists),
    ("exists_one", MacroKind::ExistsOne),
    ("existsOne", MacroKind::ExistsOne),
    ("filter", MacroKind::Filter),
    ("map", MacroKind::Map),
    ("sortBy", MacroKind::SortBy),
    ("optMap", MacroKind::OptMap),
    ("optFlatMap", MacroKind::OptMap),
    ("transformList", MacroKind::TransformList),
    ("transformMap", MacroKind::TransformMap),
    ("transformMapEntry", MacroKind::TransformMapEntry),
];

pub(super) struct Arguments<'a> {
    pub variables: Vec<&'a str>,
    pub filter: Option<&'a IdedExpr>,
    pub body: &'a IdedExpr,
}

impl MacroKind {
    pub fn arguments<'a>(self, name: &str, trees: &'a [IdedExpr]) -> Result<Arguments<'a>, Complaint> {
        use MacroKind::{All, Exists, ExistsOne, Map, TransformList, TransformMap, TransformMapEntry};
        let is_transform = matches!(self, TransformList | TransformMap | TransformMapEntry);
        let is_pair = is_transform || matches!(self, All | Exists | ExistsOne) && trees.len() == 3;
        let misuse = || {
            Complaint::new(match is_pair {
                true => format!("`{name}` takes two different names and an expression: `.{name}(key, value, ...)`"),
                false => format!("`{name}` takes a name and an expression: `.{name}(x, ...)`"),
            })
        };
        let (variables, rest) = trees.split_at_checked(1 + usize::from(is_pair)).ok_or_else(misuse)?;
        let variables: Vec<_> = variables.iter().map(identifier).collect::<Option<_>>().ok_or_else(misuse)?;
        match rest {
            _ if is_pair && variables[0] == variables[1] => Err(misuse()),
            [body] => Ok(Arguments { variables, filter: None, body }),
            [filter, body] if is_transform || self == Map => Ok(Arguments { variables, filter: Some(filter), body }),
            _ => Err(misuse()),
        }
    }
}

pub(super) fn identifier(tree: &IdedExpr) -> Option<&str> {
    if let Expr::Ident(name) = &tree.expr { Some(name) } else { None }
}
