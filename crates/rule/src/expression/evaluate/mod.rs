//! Walks a [`Node`] tree.

mod locals;

use super::node::{Access, Element, Node};
use super::operators::{as_integer, as_key, truth};
use super::{Budget, EvalErrorKind, Fault, Taint, functions, signal_url, within_limits};
use crate::{Map, Name, Scope, Value};
use std::borrow::Cow;

/// Making an error's message takes far longer than an operation.
const OPERATIONS_PER_IGNORED_ERROR: usize = 20;

pub(super) fn evaluate(
    root: &Node,
    scope: &dyn Scope,
    budget: &mut Budget,
    taint: Option<&mut Taint>,
) -> Result<Value, Fault> {
    Evaluation { scope, budget, taint, locals: Vec::new() }.value(root)
}

struct Evaluation<'a> {
    scope: &'a dyn Scope,
    budget: &'a mut Budget,
    taint: Option<&'a mut Taint>,
    /// What `cel.bind` could not compute fails only the expression that reads it.
    locals: Vec<Result<Value, Fault>>,
}

impl Evaluation<'_> {
    fn value(&mut self, node: &Node) -> Result<Value, Fault> {
        self.budget.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Local(place) => self.locals[*place].clone(),
            Node::Variable(name) => self.variable(name).and_then(|value| self.admit(node, value)),
            Node::Member(root, key, access) => {
                self.member(root, key, *access).and_then(|value| self.admit(node, value))
            }
            Node::Lookup(operands, access) => self.lookup(&operands[0], &operands[1], *access),
            Node::List(elements) => self.list(elements),
            Node::Map(entries) => self.map(entries),
            Node::Operator(operator, operands) => {
                let operands = [self.value(&operands[0])?, self.value(&operands[1])?];
                let result = operator.apply(&operands[0], &operands[1], self.budget)?;
                self.derive(&operands, result)
            }
            Node::Logic { decisive, operands } => self.decide(*decisive, operands.iter(), Self::test),
            Node::Choice(parts) => {
                let chosen = if self.test(&parts[0])? { &parts[1] } else { &parts[2] };
                self.value(chosen)
            }
            Node::Fallback(operands) => match self.value(&operands[0])? {
                Value::Null => self.value(&operands[1]),
                present => Ok(present),
            },
            Node::Macro(call) => self.run_macro(call),
            Node::Bind(operands) => self.bind(&operands[0], &operands[1]),
            Node::Call(function, arguments) => {
                let arguments = self.values(arguments)?;
                let result = functions::call(function, &arguments, self.budget)?;
                self.derive(&arguments, result)
            }
            Node::SignalUrl(arguments) => {
                let url = signal_url::call(&self.values(arguments)?, self.scope, self.budget)?;
                self.admit(node, url)
            }
        }
    }

    fn values(&mut self, nodes: &[Node]) -> Result<Vec<Value>, Fault> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    /// For a value that `node` got from the scope.
    fn admit(&mut self, node: &Node, value: Value) -> Result<Value, Fault> {
        if let Some(taint) = self.taint.as_mut().filter(|_| node.is_confidential_source()) {
            taint.mark(&value, self.budget)?;
        }
        Ok(value)
    }

    /// For a value that was computed from others.
    fn derive(&mut self, operands: &[Value], result: Value) -> Result<Value, Fault> {
        if let Some(taint) = &mut self.taint {
            taint.follow(operands, &result, self.budget)?;
        }
        Ok(result)
    }

    fn test(&mut self, node: &Node) -> Result<bool, Fault> {
        truth(&self.value(node)?)
    }

    fn variable(&mut self, name: &str) -> Result<Value, Fault> {
        let value = self.scope.get(name).ok_or_else(|| Fault::missing(format!("`{name}` has no value here")))?;
        if let ("vars" | "steps", Value::Map(built)) = (name, &value) {
            self.budget.spend(built.len())?;
        }
        Ok(value)
    }

    /// Spares the copy of a field's name.
    fn key<'n>(&mut self, node: &'n Node) -> Result<Cow<'n, Value>, Fault> {
        if let Node::Constant(key) = node {
            return Ok(Cow::Borrowed(key));
        }
        let key = self.value(node)?;
        self.budget.spend_bytes(key.as_str().map_or(0, str::len))?;
        Ok(Cow::Owned(key))
    }

    fn member(&mut self, root: &str, key_node: &Node, access: Access) -> Result<Value, Fault> {
        let key = self.key(key_node)?;
        let found = self.scope.member(root, &as_key(&key)?);
        deliver(found, access, || missing_key(&format!("`{root}` has no key"), &key, key_node))
    }

    fn lookup(&mut self, operand: &Node, key_node: &Node, access: Access) -> Result<Value, Fault> {
        let container = self.value(operand)?;
        if container.is_null() && matches!(access, Access::Optional | Access::Chained) {
            return Ok(Value::Null);
        }
        let key = self.key(key_node)?;
        let found = match &container {
            Value::Map(_) if key.is_null() => None,
            Value::Map(map) => map.get(&as_key(&key)?),
            Value::List(list) => as_integer(&key).and_then(|place| list.get(usize::try_from(place).ok()?)),
            _ => None,
        };
        let has_keys = matches!(container, Value::Map(_) | Value::List(_));
        let access = if access == Access::Chained && !has_keys { Access::Required } else { access };
        deliver(found.cloned(), access, || match &container {
            Value::Map(_) => missing_key("no such key", &key, key_node),
            Value::List(_) if as_integer(&key).is_some() => missing_key("the list has no index", &key, key_node),
            other => missing_key(&format!("{} has no key", other.type_name()), &key, key_node),
        })
    }

    fn element(&mut self, element: &Element) -> Result<Option<Value>, Fault> {
        Ok(Some(self.value(&element.value)?).filter(|value| !(element.optional && value.is_null())))
    }

    fn list(&mut self, elements: &[Element]) -> Result<Value, Fault> {
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            items.extend(self.element(element)?);
        }
        within_limits(items.into())
    }

    fn map(&mut self, entries: &[(Node, Element)]) -> Result<Value, Fault> {
        let mut pairs = Vec::with_capacity(entries.len());
        for (key, element) in entries {
            let key = Name::from(as_key(&*self.key(key)?)?);
            self.budget.spend_bytes(key.len())?;
            pairs.extend(self.element(element)?.map(|value| (key, value)));
        }
        within_limits(Value::Map(Map::distinct(pairs).ok_or_else(Fault::repeated_key)?))
    }

    /// CEL's `||`, `&&`, `exists` and `all`: a decisive answer anywhere outweighs an error before it.
    fn decide<T>(
        &mut self,
        decisive: bool,
        candidates: impl Iterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Result<bool, Fault>,
    ) -> Result<Value, Fault> {
        let mut first_fault = None;
        for candidate in candidates {
            match test(self, candidate) {
                Ok(answer) if answer == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(fault) if fault.kind() == EvalErrorKind::Limit => return Err(fault),
                Err(fault) => {
                    self.budget.spend(OPERATIONS_PER_IGNORED_ERROR)?;
                    first_fault.get_or_insert(fault);
                }
            }
        }
        first_fault.map_or(Ok((!decisive).into()), Err)
    }
}

fn deliver(found: Option<Value>, access: Access, missing: impl FnOnce() -> Fault) -> Result<Value, Fault> {
    match access {
        Access::Required => found.ok_or_else(missing),
        Access::Optional | Access::Chained => Ok(found.unwrap_or_default()),
        Access::Presence => Ok(found.is_some().into()),
    }
}

fn missing_key(message: &str, key: &Value, key_node: &Node) -> Fault {
    match (key, key_node) {
        (Value::List(_) | Value::Map(_), _) => Fault::other(format!("{} cannot be a key", key.type_name())),
        (_, Node::Constant(_)) => Fault::missing(format!("{message} `{}`", key.to_text())),
        _ => Fault::missing(message).with_data(format_args!("`{}`", key.to_text())),
    }
}
