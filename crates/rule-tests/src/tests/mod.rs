mod files;
mod reports;
mod scripts;
mod starting;

use crate::{Failed, Rules, Suite};

const NOTIFY: &str = "
id: it
steps:
  - id: post
    action: http.request
    with: { url: https://chat.example/hook, json: '${{ event }}' }
output: ${{ steps.post }}
";

fn rules(sources: &[&str]) -> Rules {
    let compiled = sources.iter().map(|source| stepmill_rule::compile(source, None).unwrap());
    compiled.map(|rule| (rule.id.clone(), rule)).collect()
}

/// Runs one test of the rule `it`. Its script starts on line 5.
fn outcome(sources: &[&str], mocks: &str, script: &[&str]) -> Result<(), Box<Failed>> {
    let lines: String = script.iter().map(|line| format!("      - {line}\n")).collect();
    let file = format!("mocks: {{ {mocks} }}\ntests:\n  - name: one\n    script:\n{lines}");
    let rules = rules(sources);
    let suite = Suite::read(&file, "it", &rules).unwrap_or_else(|problems| panic!("{problems}"));
    suite.run().next().unwrap().1
}

#[track_caller]
fn passes(sources: &[&str], mocks: &str, script: &[&str]) {
    if let Err(failed) = outcome(sources, mocks, script) {
        panic!("{}\n{}", failed.problem, failed.details);
    }
}

#[track_caller]
fn fails(sources: &[&str], mocks: &str, script: &[&str], message: &str) -> Box<Failed> {
    let failed = outcome(sources, mocks, script).expect_err("the test passed");
    assert!(failed.problem.message.contains(message), "{}", failed.problem);
    failed
}
