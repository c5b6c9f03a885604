//! Finds and checks the rules in files and folders, for `apply` and `serve --rules`.

use crate::text_file;
use anyhow::{bail, ensure};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use stepmill_rule::{Document, Problem, Problems};
use walkdir::{DirEntry, WalkDir};

/// How many rules are saved at a time. In a cluster each save waits out a lease.
pub const CONCURRENT_SAVES: usize = 64;

pub struct RuleSource {
    pub id: String,
    pub source: String,
    /// `file:line`.
    pub place: String,
}

/// Gives all the rules, in the order of their ids, or all their problems.
pub fn load(paths: &[PathBuf]) -> anyhow::Result<Vec<RuleSource>> {
    let mut found = Found::default();
    for file in find_files(paths)? {
        match text_file::read(&file) {
            Ok(text) => found.add_file(&file, &text),
            Err(error) => found.problems.push(format!("{error:#}")),
        }
    }
    match found.problems.len() {
        0 => Ok(found.rules.into_values().collect()),
        1 => bail!("no rule was applied, because of this problem\n{}", found.problems[0]),
        count => bail!("no rule was applied, because of {count} problems\n{}", found.problems.join("\n")),
    }
}

fn find_files(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for path in paths {
        ensure!(path.exists(), "{}: no such file or folder", path.display());
        for entry in
            WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(|e| !is_hidden(e))
        {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let stem = [".yaml", ".yml", ".json"].iter().find_map(|extension| name.strip_suffix(extension));
            // A file that is named outright may have any extension.
            let is_rule = stem.map_or(entry.depth() == 0, |stem| !stem.ends_with(".test"));
            let identity = || entry.path().canonicalize().unwrap_or_else(|_| entry.path().to_owned());
            if is_rule && !entry.file_type().is_dir() && seen.insert(identity()) {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}

#[derive(Default)]
struct Found {
    rules: BTreeMap<String, RuleSource>,
    problems: Vec<String>,
}

impl Found {
    fn add_file(&mut self, file: &Path, text: &str) {
        let documents = match stepmill_rule::split_documents(text) {
            Ok(documents) => documents,
            Err(problems) => return self.add_problems(file, 1, problems),
        };
        // A rule that is alone in its file may take its id from the file's name.
        let stem = file.file_stem().and_then(|stem| stem.to_str());
        let default_id = stem.filter(|stem| documents.len() == 1 && stepmill_rule::is_valid_name(stem));
        for Document { first_line, source, rule_id } in documents {
            match stepmill_rule::compile(&source, default_id.filter(|_| rule_id.is_none())) {
                Ok(rule) => {
                    let place = format!("{}:{first_line}", file.display());
                    self.add_rule(RuleSource { id: rule.id.into(), source, place });
                }
                Err(problems) => self.add_problems(file, first_line, problems),
            }
        }
    }

    fn add_rule(&mut self, rule: RuleSource) {
        if let Some(first) = self.rules.get(&rule.id) {
            self.problems.push(format!("{}:1: the rule `{}` is also defined at {}", rule.place, rule.id, first.place));
        } else {
            self.rules.insert(rule.id.clone(), rule);
        }
    }

    fn add_problems(&mut self, file: &Path, first_line: usize, problems: Problems) {
        self.problems.extend(problems.0.into_iter().map(|Problem { line, column, message, help }| {
            let help = help.map(|help| format!("\n  help: {help}")).unwrap_or_default();
            format!("{}:{}:{column}: {message}{help}", file.display(), first_line + line - 1)
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEPS: &str = "steps:\n  - set: { n: 1 }\n";

    fn load_folder(files: &[(&str, &str)]) -> anyhow::Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap())?;
            std::fs::write(path, text)?;
        }
        let same_folder_twice = [folder.path().to_owned(), folder.path().join(".")];
        Ok(load(&same_folder_twice)?.into_iter().map(|rule| rule.id).collect())
    }

    #[test]
    fn a_folder_gives_its_rules_and_nothing_else() {
        let stream = format!("id: a\n{STEPS}---\nid: b\n{STEPS}");
        let others = [("c.test.yaml", "tests: []"), ("notes.md", "# Notes"), (".hidden/d.yaml", "[")];
        let ids = load_folder(&[&[("two.yaml", stream.as_str()), ("deeper/c.yml", STEPS)], &others[..]].concat());
        assert_eq!(ids.unwrap(), ["a", "b", "c"]);
    }

    #[test]
    fn problems_are_placed_in_the_file_and_not_in_the_document() {
        let stream = format!("id: a\n{STEPS}---\nid: b\n{STEPS}colour: red\n");
        let message = load_folder(&[("a.yaml", STEPS), ("two.yaml", &stream)]).unwrap_err().to_string();
        assert!(message.contains("two.yaml:1:1: the rule `a` is also defined at"), "{message}");
        assert!(message.contains("two.yaml:8:1: "), "{message}");
    }
}
