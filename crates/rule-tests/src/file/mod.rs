//! Reads a test file. As with a rule, each part reports its problems and carries on, and gives `None` only after one.

mod expectations;
mod grammar;
mod lines;
mod mocks;
mod parts;

pub use expectations::Expectation;
pub use lines::{Line, Order, Request};
pub use mocks::{HttpMock, Mocks};

use crate::{NO_VALID_RULE, Rules};
use parts::{Names, Parts};
use std::collections::{BTreeMap, HashSet};
use stepmill_rule::reading::{Complaint, Node, Position, Reader, excerpt, read_file, suggest};
use stepmill_rule::{Name, Problems, Rule, Value};

pub struct TestFile<'a> {
    pub rule: &'a Rule,
    pub enabled: bool,
    /// Those that it can `call` and signal, and itself.
    pub rules: &'a Rules,
    pub setting: Setting,
    pub tests: Vec<Test>,
}

pub struct Test {
    pub name: String,
    /// Wins over the file's, entry by entry.
    pub setting: Setting,
    pub script: Vec<Line>,
}

pub struct Setting {
    pub now_us: Option<i64>,
    pub secrets: BTreeMap<Name, String>,
    pub mocks: Mocks,
}

impl<'a> TestFile<'a> {
    pub fn read(source: &str, default_rule: &str, rules: &'a Rules) -> Result<Self, Problems> {
        read_file(source, |reader, root| {
            let empty = Complaint::new("the test file is empty").help("a test file needs `tests`");
            let root = root.or_else(|| reader.refuse(Position::START, empty))?;
            reader.check_keys(&root, &grammar::FILE)?;
            let rule = tested_rule(reader, &root, default_rule, rules)?;
            let enabled = root.get("enabled").and_then(|node| reader.boolean(node)).unwrap_or(rule.enabled);
            let names = Names::around(rule, rules);
            let setting = setting(reader, &root, &names);
            let mut taken = HashSet::new();
            let tests = reader.filled_list(root.get("tests")?, "test")?;
            let tests = reader.each(tests.iter(), |reader, node| test(reader, node, &names, &mut taken))?;
            Some(Self { rule, enabled, rules, setting, tests })
        })
    }
}

fn tested_rule<'a>(reader: &mut Reader, root: &Node, default: &str, rules: &'a Rules) -> Option<&'a Rule> {
    let (id, at) = match root.get("rule") {
        Some(node) => (reader.text(node)?, node.at),
        None => (default, root.at),
    };
    rules.get(id).or_else(|| {
        let complaint = Complaint::new(format!("there is {NO_VALID_RULE} `{}` in this file's folder", excerpt(id)));
        let known = suggest(id, "rules", rules.keys().map(Name::as_str));
        reader.refuse(at, complaint.help(format!("put the file beside its rule, and name that in `rule`; {known}")))
    })
}

fn test<'n>(reader: &mut Reader, node: &'n Node, names: &Names, taken: &mut HashSet<&'n str>) -> Option<Test> {
    reader.check_keys(node, &grammar::TEST)?;
    let name = node.get("name").and_then(|node| {
        let name = reader.text(node)?;
        let repeat = Complaint::new("an earlier test has this name").help("say what sets this one apart");
        taken.insert(name).then_some(name).or_else(|| reader.refuse(node.at, repeat))
    });
    let setting = setting(reader, node, names);
    let script = lines::script(reader, node.get("script")?, names);
    Some(Test { name: name?.to_owned(), setting, script: script? })
}

fn setting(reader: &mut Reader, owner: &Node, names: &Names) -> Setting {
    let now_us = owner.get("now").and_then(|node| match Value::from(reader.text(node)?).to_time() {
        Ok(now_us @ 0..) => Some(now_us),
        Ok(_) => reader.refuse(node.at, Complaint::new("the time is before 1970").help("give a later one")),
        Err(message) => reader.refuse(node.at, Complaint::new(message)),
    });
    let secrets = owner.get("secrets").and_then(|node| reader.entries(node)).unwrap_or_default();
    let secrets = secrets.iter().filter_map(|secret| {
        reader.known(&secret.key, secret.at, "secret", names.secrets());
        Some((secret.key.as_str().into(), reader.text(&secret.value)?.to_owned()))
    });
    let secrets = secrets.collect();
    let mocks = owner.get("mocks").map(|node| Mocks::read(reader, node, names)).unwrap_or_default();
    Setting { now_us, secrets, mocks }
}
