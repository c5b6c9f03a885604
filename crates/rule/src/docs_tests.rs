//! Holds the manual's examples against the code.

use crate::expression::Budget;
use crate::grammar::*;
use crate::{Document, Expression, Problems, Value, compile, split_documents};
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Every complete rule in the manual and among the examples, with its file.
pub(crate) fn published_rules() -> Vec<(PathBuf, Document)> {
    let folders = ["", "docs", "examples", "examples/rules"].map(|folder| repository().join(folder));
    let mut rules = Vec::new();
    for path in folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path()) {
        let name = path.to_str().unwrap();
        let texts: Vec<String> = if name.ends_with(".md") {
            let page = fs::read_to_string(&path).unwrap();
            let is_rule =
                |block: &&str| block.lines().any(|line| line.starts_with("steps:") || line.starts_with("source:"));
            code_blocks(&page, "yaml").filter(is_rule).map(str::to_owned).collect()
        } else if name.ends_with(".yaml") && !name.ends_with(".test.yaml") && name.contains("examples/rules") {
            vec![fs::read_to_string(&path).unwrap()]
        } else {
            continue;
        };
        rules.extend(texts.iter().flat_map(|text| split_documents(text)).map(|document| (path.clone(), document)));
    }
    assert!(rules.len() >= 15, "found only {} rules", rules.len());
    rules
}

#[test]
fn every_complete_rule_compiles() {
    for (path, document) in published_rules() {
        let problems = Problems(document.problems(Some("example")));
        assert!(problems.0.is_empty(), "{}, {} {:?}:\n{problems}", path.display(), document.kind, document.name);
    }
}

#[test]
fn the_manual_names_every_key() {
    let of_steps = [NODE, RETRY, CALLBACK, FOR_EACH, WAIT, CALL, STATE];
    let pages = [
        ("rules", &[RULE, TRIGGER, WEBHOOK, KAFKA, SCHEDULE, SOURCE][..]),
        ("rules", &of_steps),
        ("flow-control", &[DEBOUNCE, THROTTLE, CONCURRENCY]),
    ];
    for (name, tables) in pages {
        let page = fs::read_to_string(repository().join(format!("docs/{name}.md"))).unwrap();
        let words: Vec<_> = page.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        tables.iter().flat_map(Keys::names).for_each(|key| assert!(words.contains(&key), "{key} in {name}"));
    }
}

#[test]
fn every_expression_gives_its_stated_result() {
    let page = fs::read_to_string(repository().join("docs/expressions.md")).unwrap();
    let event = Value::from_json(code_blocks(&page, "json").next().unwrap()).unwrap();
    let now = Value::time(Value::from("2027-03-01T09:30:00Z").to_time().unwrap());
    let scope = [("event", event), ("now", now)];
    let examples: Vec<_> = code_blocks(&page, "cel").flat_map(str::lines).collect();
    assert!(examples.len() > 50);
    for example in examples {
        let (source, stated) = example.split_once(" // ").unwrap();
        let expression = Expression::parse(source, &["event".into(), "now".into()]).unwrap();
        match expression.evaluate(&scope, &mut Budget::default()) {
            Ok(value) => assert_eq!(value.to_json(), stated, "{source}"),
            Err(error) => assert!(format!("error: {error}").starts_with(stated), "{source}: {error}"),
        }
    }
}

#[test]
fn the_table_of_yaml_traps_is_true() {
    let page = fs::read_to_string(repository().join("docs/rules.md")).unwrap();
    let table = page.split_once("| Refused | Why | Write |\n|---|---|---|\n").unwrap().1.split("\n\n").next().unwrap();
    let rule = |line: &str| compile(&format!("steps: []\noutput:\n  {line}\n"), Some("example"));
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split('`').collect()).collect();
    assert!(rows.len() >= 6);
    for cells in rows {
        let help = rule(cells[1]).expect_err(cells[1]).0.remove(0).help;
        assert!(help.is_some_and(|help| help.contains("quotes")), "{}", cells[1]);
        rule(cells[cells.len() - 2]).unwrap();
    }
}
