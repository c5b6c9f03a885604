//! Walks a [`Node`] tree.

use super::node::{Access, Element, Macro, MacroKind, Node};
use super::operators::{as_integer, as_key, truth};
use super::{Budget, EvalErrorKind, Fault, functions, lists, within_limits};
use crate::{Map, Name, Scope, Value};
use std::borrow::Cow;

/// Making an error's message takes far longer than an operation.
const OPERATIONS_PER_IGNORED_ERROR: usize = 20;

pub(super) fn evaluate(root: &Node, scope: &dyn Scope, budget: &mut Budget) -> Result<Value, Fault> {
    Evaluation { scope, budget, locals: Vec::new() }.value(root)
}

struct Evaluation<'a> {
    scope: &'a dyn Scope,
    budget: &'a mut Budget,
    locals: Vec<Value>,
}

impl Evaluation<'_> {
    fn value(&mut self, node: &Node) -> Result<Value, Fault> {
        self.budget.spend(1)?;
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Local(place) => Ok(self.locals[*place].clone()),
            Node::Variable(name) => self.variable(name),
            Node::Member(root, key, access) => self.member(root, key, *access),
            Node::Lookup(operands, access) => self.lookup(&operands[0], &operands[1], *access),
            Node::List(elements) => self.list(elements),
            Node::Map(entries) => self.map(entries),
            Node::Operator(operator, operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                operator.apply(&left, &right, self.budget)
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
            Node::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>, _>>()?;
                functions::call(function, &arguments, self.budget)
            }
        }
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
        if container.is_null() && access == Access::Optional {
            return Ok(Value::Null);
        }
        let key = self.key(key_node)?;
        let found = match &container {
            Value::Map(_) if key.is_null() => None,
            Value::Map(map) => map.get(&as_key(&key)?),
            Value::List(list) => as_integer(&key).and_then(|place| list.get(usize::try_from(place).ok()?)),
            _ => None,
        };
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

    fn value_with(&mut self, local: &Value, node: &Node) -> Result<Value, Fault> {
        self.locals.push(local.clone());
        let value = self.value(node);
        self.locals.pop();
        value
    }

    fn test_with(&mut self, local: &Value, node: &Node) -> Result<bool, Fault> {
        truth(&self.value_with(local, node)?)
    }

    /// The items that pass, which is all of them without a test.
    fn select<'v>(&mut self, items: &'v [Value], test: Option<&Node>) -> Result<Cow<'v, [Value]>, Fault> {
        let Some(test) = test else { return Ok(items.into()) };
        let mut passed = Vec::new();
        for item in items {
            if self.test_with(item, test)? {
                passed.push(item.clone());
            }
        }
        Ok(passed.into())
    }

    fn transform(&mut self, items: &[Value], body: &Node) -> Result<Vec<Value>, Fault> {
        items.iter().map(|item| self.value_with(item, body)).collect()
    }

    /// What a macro runs over: a list's items or a map's keys.
    fn items<'v>(&mut self, subject: &'v Value) -> Result<Cow<'v, [Value]>, Fault> {
        match subject {
            Value::List(list) => Ok(Cow::Borrowed(list)),
            Value::Map(map) => {
                self.budget.spend(map.len())?;
                self.budget.spend_bytes(map.iter().map(|(key, _)| key.len()).sum())?;
                Ok(map.iter().map(|(key, _)| key.as_str().into()).collect())
            }
            other => Err(Fault::other(format!("expected a list or a map, found {}", other.type_name()))),
        }
    }

    fn run_macro(&mut self, Macro { kind, subject, filter, body }: &Macro) -> Result<Value, Fault> {
        let subject = self.value(subject)?;
        let items = if *kind == MacroKind::OptMap { Cow::default() } else { self.items(&subject)? };
        match kind {
            MacroKind::OptMap if subject.is_null() => Ok(Value::Null),
            MacroKind::OptMap => self.value_with(&subject, body),
            MacroKind::All | MacroKind::Exists => {
                self.decide(*kind == MacroKind::Exists, items.iter(), |this, item| this.test_with(item, body))
            }
            MacroKind::ExistsOne => Ok((self.select(&items, Some(body))?.len() == 1).into()),
            MacroKind::Filter => Ok(self.select(&items, Some(body))?.into_owned().into()),
            MacroKind::Map => {
                let selected = self.select(&items, filter.as_ref())?;
                within_limits(self.transform(&selected, body)?.into())
            }
            MacroKind::SortBy => {
                let keys = self.transform(&items, body)?;
                lists::sort_by(&items, &keys, self.budget)
            }
        }
    }
}

fn deliver(found: Option<Value>, access: Access, missing: impl FnOnce() -> Fault) -> Result<Value, Fault> {
    match access {
        Access::Required => found.ok_or_else(missing),
        Access::Optional => Ok(found.unwrap_or_default()),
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
