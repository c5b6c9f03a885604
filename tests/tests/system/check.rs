//! `stepmill check` and `stepmill schema`, and the same problems from `apply` and the API.

use crate::harness::{Backend, on_both_backends, project_file, stepmill};
use serde_json::{Value, json};
use std::fs::{read_to_string, write};
use std::process::Output;
use tempfile::TempDir;

on_both_backends!(apply_and_the_api_report_what_check_does);

const MISSPELT: &str = "\
steps:
  - id: fetch
    action: http.request
    with: { url: 'https://shop.example' }
output: ${{ steps.fetsh.body }}
";

fn folder_of(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| write(folder.path().join(name), bytes).unwrap());
    folder
}

#[track_caller]
fn printed(code: i32, folder: &TempDir, arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = stepmill().args(arguments).current_dir(folder).output().unwrap();
    assert_eq!(status.code(), Some(code), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn apply_and_the_api_report_what_check_does(backend: Backend) {
    let (tenant, folder) = (backend.tenant(), folder_of(&[("greet.yaml", MISSPELT.as_bytes())]));
    let report = printed(1, &folder, &["check", "greet.yaml"]);
    let shown = report.strip_suffix("\nchecked 1 rule: 1 problem\n").unwrap();
    assert!(
        read_to_string(project_file("docs/rules.md")).unwrap().contains(&format!("```text\n{shown}```")),
        "{shown}"
    );

    let applied = tenant.command(&["apply", "greet.yaml"]).current_dir(&folder).output().unwrap();
    assert!(String::from_utf8(applied.stderr).unwrap().ends_with(shown));

    let mut refusal = tenant.try_put_rule("greet", MISSPELT).refused(422, "fetsh");
    assert_eq!(refusal["problems"][0]["excerpt"], "output: ${{ steps.fetsh.body }}");
    refusal["problems"][0]["file"] = "greet.yaml".into();
    let report: Value = serde_json::from_str(&printed(1, &folder, &["check", "--json", "greet.yaml"])).unwrap();
    assert_eq!(report, json!({ "rules": 1, "sources": 0, "problems": refusal["problems"] }));
}

#[test]
fn no_problem_hides_another() {
    let folder = folder_of(&[
        ("a.yaml", b"steps: []\n"),
        ("a.test.yaml", b"tests: []\n"),
        ("latin.yaml", b"description: caf\xe9\n"),
        ("many.yaml", b"id: b\nx: y: z\n---\nid: a\nsteps: [{slep: 1s}, {sleep: soon}]\n"),
    ]);
    let report: Value = serde_json::from_str(&printed(1, &folder, &["check", "--json", "."])).unwrap();
    let places = report["problems"].as_array().unwrap().iter().map(|at| json!([at["file"], at["line"], at["column"]]));
    let many = "./many.yaml";
    let expected = json!([["./latin.yaml", null, null], [many, 2, 5], [many, 4, 5], [many, 5, 10], [many, 5, 29]]);
    assert_eq!(places.collect::<Value>(), expected);
    assert_eq!(printed(0, &folder, &["check", "a.yaml", "a.test.yaml"]), "checked 1 rule: 0 problems\n");
    printed(1, &folder, &["check", "a.test.yaml"]);
}

#[test]
fn a_problem_far_along_a_line_keeps_its_column() {
    let rule = format!(r#"{{"description": "{}", "steps": [], "colour": 1}}"#, "é".repeat(5000));
    let report = printed(1, &folder_of(&[("long.json", rule.as_bytes())]), &["check", "long.json"]);
    assert!(report.contains("long.json:1:5034\n") && report.contains("^^^^^^^^") && report.len() < 1000, "{report}");
}

#[test]
fn schema_prints_the_committed_file() {
    let committed = read_to_string(project_file("schemas/rule.schema.json")).unwrap();
    assert_eq!(printed(0, &folder_of(&[]), &["schema"]), committed);
}
