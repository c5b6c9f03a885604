//! `stepmill test`: runs rules' tests, without a server.

use crate::diagnostic::{Diagnostic, renderer_for_stdout};
use crate::rule_files::{self, FileKind, Survey};
use crate::text_file;
use annotate_snippets::Renderer;
use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use stepmill_rule::Problem;
use stepmill_rule_tests::{NO_VALID_RULE, Rules, Suite};

#[derive(clap::Args)]
pub struct Options {
    /// NAME.test.yaml files, the rule files beside them, and folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let paths = Vec::from_iter(options.paths.iter().map(|path| tests_beside(path).unwrap_or_else(|| path.clone())));
    let mut folders = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
    for file in rule_files::find_files(&paths, FileKind::Test, usize::MAX)? {
        folders.entry(Path::new(".").join(&file).with_file_name("")).or_default().push(file);
    }
    anyhow::ensure!(!folders.is_empty(), "found no test: a rule's tests are in NAME.test.yaml, beside it");

    let mut report = Report { renderer: renderer_for_stdout(), passed: 0, failed: 0, unread: 0, lacks_rule: false };
    for (folder, files) in folders {
        let Survey { rules, diagnostics, .. } =
            rule_files::survey_files(&rule_files::find_files(&[folder], FileKind::Rule, 1)?);
        let compiled = rules.iter().map(|rule| stepmill_rule::compile(&rule.source, Some(&rule.id)));
        let rules = compiled.map(|rule| rule.map(|rule| (rule.id.clone(), rule))).collect::<Result<_, _>>()?;
        files.iter().for_each(|file| report.run_file(file, &rules));
        // The folder may hold files that are no rules, so its problems matter only when a rule is missed.
        if std::mem::take(&mut report.lacks_rule) {
            diagnostics.iter().for_each(|diagnostic| report.show(diagnostic));
        }
    }
    let Report { passed, failed, unread, .. } = report;
    let unread_note = if unread > 0 { format!(", and {unread} of the files could not run") } else { String::new() };
    say(&format!("{passed} passed, {failed} failed{unread_note}\n"));
    Ok(if failed + unread == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn tests_beside(rule_file: &Path) -> Option<PathBuf> {
    let candidates = ["test.yaml", "test.yml", "test.json"].map(|extension| rule_file.with_extension(extension));
    candidates.into_iter().find(|tests| rule_file.is_file() && tests.is_file())
}

/// A reader that leaves early, as `head` does, must not change the verdict.
fn say(text: &str) {
    _ = stdout().write_all(text.as_bytes());
}

struct Report {
    renderer: Renderer,
    passed: usize,
    failed: usize,
    /// Files whose tests did not run.
    unread: usize,
    lacks_rule: bool,
}

impl Report {
    fn run_file(&mut self, file: &Path, rules: &Rules) {
        say(&format!("{}\n", file.display()));
        let name = file.file_stem().map(Path::new).and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
        let suite = match text_file::read(file).map(|source| Suite::read(&source, &name, rules)) {
            Ok(Ok(suite)) => suite,
            Ok(Err(problems)) => {
                self.unread += 1;
                return problems.0.into_iter().for_each(|problem| self.show_problem(file, problem));
            }
            Err(error) => {
                self.unread += 1;
                return self.show(&Diagnostic::unreadable(file, &error));
            }
        };
        for (name, result) in suite.run() {
            let Err(failed) = result else {
                self.passed += 1;
                say(&format!("  ok      {name}\n"));
                continue;
            };
            self.failed += 1;
            say(&format!("  FAILED  {name}\n\n"));
            self.show_problem(file, failed.problem);
            say(&(failed.details + "\n"));
        }
    }

    fn show_problem(&mut self, file: &Path, problem: Problem) {
        self.lacks_rule |= problem.message.contains(NO_VALID_RULE);
        self.show(&Diagnostic::new(file, problem));
    }

    fn show(&self, diagnostic: &Diagnostic) {
        say(&diagnostic.render(&self.renderer));
    }
}
