//! Holds the manual's examples against the code.

use crate::expression::Budget;
use crate::{Expression, Value, compile, split_documents};
use std::fs;
use std::path::{Path, PathBuf};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_complete_rule_compiles() {
    let pages = [repository(), repository().join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut compiled = 0;
    for path in pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "md"))
    {
        let page = fs::read_to_string(&path).unwrap();
        for block in code_blocks(&page, "yaml").filter(|block| block.lines().any(|line| line.starts_with("steps:"))) {
            for document in split_documents(block).unwrap() {
                let id = document.rule_id.as_deref().unwrap_or("example");
                if let Err(problems) = compile(&document.source, Some(id)) {
                    panic!("{}, rule {id}:\n{problems}", path.display());
                }
                compiled += 1;
            }
        }
    }
    assert!(compiled >= 5, "found only {compiled} rules");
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
