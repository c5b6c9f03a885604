//! `stepmill check` and `stepmill schema`, which help to write rules and need no server.

use crate::diagnostic::{Diagnostic, counted, renderer_for_stdout};
use crate::rule_files::{self, Survey};
use serde_json::{Value, json};
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// Rule files, and folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the problems as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let survey = rule_files::survey(&options.paths)?;
    // A check of nothing must not pass for a check of everything.
    anyhow::ensure!(survey.documents + survey.diagnostics.len() > 0, "found no rule in a .yaml, .yml or .json file");
    let report = if options.json { as_json(&survey) } else { as_text(&survey) };
    let printed = writeln!(stdout(), "{report}");
    // A reader that leaves early, as `head` does, must not turn problems into a success.
    if survey.diagnostics.is_empty() { Ok(printed.map(|()| ExitCode::SUCCESS)?) } else { Ok(ExitCode::FAILURE) }
}

fn as_json(survey: &Survey) -> String {
    let problems: Value = survey.diagnostics.iter().map(Diagnostic::to_json).collect();
    let (rules, sources) = (survey.documents - survey.source_documents, survey.source_documents);
    format!("{:#}", json!({ "rules": rules, "sources": sources, "problems": problems }))
}

fn as_text(Survey { documents, source_documents, diagnostics, .. }: &Survey) -> String {
    let renderer = renderer_for_stdout();
    let shown: String = diagnostics.iter().map(|diagnostic| diagnostic.render(&renderer)).collect();
    let mut checked = counted(documents - source_documents, "rule");
    if *source_documents > 0 {
        checked += &format!(" and {}", counted(*source_documents, "source"));
    }
    format!("{shown}checked {checked}: {}", counted(diagnostics.len(), "problem"))
}

pub fn print_schema() -> anyhow::Result<ExitCode> {
    stdout().write_all(stepmill_rule::editor_schema().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
