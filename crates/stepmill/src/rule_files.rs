//! Finds and checks the rules in files and folders, for `check`, `test`, `apply` and `serve --rules`.

use crate::diagnostic::{Diagnostic, counted};
use crate::text_file;
use annotate_snippets::Renderer;
use anyhow::ensure;
use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use stepmill_rule::{Document, DocumentKind, Problem};
use walkdir::{DirEntry, WalkDir};

/// How many rules are saved at a time. In a cluster each save waits out a lease.
pub const CONCURRENT_SAVES: usize = 64;

/// The text of a rule, or of a `source` document.
pub struct RuleSource {
    pub kind: DocumentKind,
    pub id: String,
    pub source: String,
    /// `file:line`.
    pub place: String,
}

pub struct Survey {
    /// The good ones, in the order of their ids.
    pub rules: Vec<RuleSource>,
    /// The good `source` documents, in the order of the files.
    pub sources: Vec<RuleSource>,
    /// How many rules and sources there were, good or bad.
    pub documents: usize,
    /// How many of those were sources.
    pub source_documents: usize,
    pub diagnostics: Vec<Diagnostic>,
}

/// Gives all the rules, in the order of their ids, and then the sources; or else all their problems.
pub fn load(paths: &[PathBuf]) -> anyhow::Result<Vec<RuleSource>> {
    let Survey { rules, sources, diagnostics, .. } = survey(paths)?;
    let shown: String = diagnostics.iter().map(|diagnostic| diagnostic.render(&Renderer::plain())).collect();
    let problems = counted(diagnostics.len(), "problem");
    ensure!(diagnostics.is_empty(), "no rule was applied, because of {problems}\n\n{}", shown.trim_end());
    Ok(rules.into_iter().chain(sources).collect())
}

pub fn survey(paths: &[PathBuf]) -> anyhow::Result<Survey> {
    Ok(survey_files(&find_files(paths, FileKind::Rule, usize::MAX)?))
}

pub fn survey_files(files: &[PathBuf]) -> Survey {
    let (mut candidates, mut diagnostics) = (Vec::new(), Vec::new());
    for (file, found) in files.iter().zip(on_all_cores(files, |file| Candidate::all_in(file))) {
        match found {
            Ok(found) => candidates.extend(found),
            Err(error) => diagnostics.push(Diagnostic::unreadable(file, &error)),
        }
    }
    let source_documents = candidates.iter().filter(|found| found.document.kind == DocumentKind::Source).count();
    let (documents, verdicts) = (candidates.len(), on_all_cores(&candidates, Candidate::problems));
    let (mut rules, mut sources, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for (Candidate { file, document, id }, mut problems) in candidates.into_iter().zip(verdicts) {
        if let Some(id) = id {
            let kind = document.kind;
            if let Some(first) = places.get(&(kind, id.clone())) {
                let message = format!("the {kind} `{id}` is also defined at {first}");
                let help = format!("give one of them another `{}`", kind.naming_key());
                problems.push(document.problem_with_name(message, &help));
                problems.sort();
            } else {
                let place = format!("{}:{}", file.display(), document.first_line);
                places.insert((kind, id.clone()), place.clone());
                let good = if kind == DocumentKind::Source { &mut sources } else { &mut rules };
                good.extend(problems.is_empty().then_some(RuleSource { kind, id, source: document.source, place }));
            }
        }
        diagnostics.extend(problems.into_iter().map(|problem| Diagnostic::new(file, problem)));
    }
    rules.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    Survey { rules, sources, documents, source_documents, diagnostics }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Rule,
    Test,
}

/// Searches folders `depth` levels down.
pub fn find_files(paths: &[PathBuf], wanted: FileKind, depth: usize) -> anyhow::Result<Vec<PathBuf>> {
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for path in paths {
        ensure!(path.exists(), "{}: no such file or folder", path.display());
        for entry in WalkDir::new(path)
            .max_depth(depth)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|e| !is_hidden(e))
        {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let stem = [".yaml", ".yml", ".json"].iter().find_map(|extension| name.strip_suffix(extension));
            // A file that is named outright may have any extension.
            let kind = match stem {
                Some(stem) if stem.ends_with(".test") => Some(FileKind::Test),
                _ => (stem.is_some() || entry.depth() == 0).then_some(FileKind::Rule),
            };
            let identity = || entry.path().canonicalize().unwrap_or_else(|_| entry.path().to_owned());
            if kind == Some(wanted) && !entry.file_type().is_dir() && seen.insert(identity()) {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}

/// A document that is yet to be checked.
struct Candidate<'a> {
    file: &'a Path,
    document: Document,
    id: Option<String>,
}

impl<'a> Candidate<'a> {
    fn all_in(file: &'a Path) -> anyhow::Result<Vec<Self>> {
        let documents = stepmill_rule::split_documents(&text_file::read(file)?);
        // A rule that is alone in its file may take its id from the file's name.
        let stem = file.file_stem().and_then(|stem| stem.to_str());
        let default_id = stem.filter(|stem| documents.len() == 1 && stepmill_rule::is_valid_name(stem));
        let candidates = documents.into_iter().map(|document| {
            let id = document.name.as_deref().or(default_id).map(str::to_owned);
            Candidate { file, document, id }
        });
        Ok(candidates.collect())
    }

    fn problems(&self) -> Vec<Problem> {
        self.document.problems(self.id.as_deref())
    }
}

/// Keeps the order.
fn on_all_cores<'a, T: Sync, U: Send>(items: &'a [T], work: impl Fn(&'a T) -> U + Sync) -> Vec<U> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(cores).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(&work)))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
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
        assert!(message.contains("two.yaml:1:5\n") && message.contains("the rule `a` is also defined at"), "{message}");
        assert!(message.contains("two.yaml:8:1\n"), "{message}");
    }
}
