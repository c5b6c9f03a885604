//! `serve --rules`: applies a folder's rules at the start, and again when they change.
//!
//! It polls, because change notifications miss what happens behind symbolic links and on network file systems.

use crate::rule_files::{self, CONCURRENT_SAVES, RuleSource, Survey};
use annotate_snippets::Renderer;
use anyhow::Context;
use futures_util::{StreamExt, stream};
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use stepmill_core::RuleKey;
use stepmill_definitions::Definitions;
use stepmill_rule::DocumentKind;
use stepmill_triggers::{DEFAULT_TENANT, Router};
use tokio::task::block_in_place;
use tokio::time::sleep;
use walkdir::{DirEntry, WalkDir};

const LOOK_PAUSE: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// Each file with its stamp, or why it cannot be read.
type Look = Vec<Result<(PathBuf, Stamp), String>>;

/// Changes when a file is written or replaced, even by a tool that keeps the modification time.
#[derive(Clone, PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

pub struct RulesFolder {
    path: PathBuf,
    /// From just before the files were last read.
    read_at: Look,
    unsaved: Vec<RuleSource>,
    /// Texts by kind and id. A rule that has not changed here is left alone, whatever the API has made of it.
    saved: HashMap<(DocumentKind, String), String>,
}

impl RulesFolder {
    /// Fails on any problem in any file.
    pub fn read(path: PathBuf) -> anyhow::Result<Self> {
        let mut folder = Self { path, read_at: Look::new(), unsaved: Vec::new(), saved: HashMap::new() };
        folder.read_at = folder.look();
        folder.unsaved = rule_files::load(std::slice::from_ref(&folder.path))?;
        Ok(folder)
    }

    /// What cannot be saved is kept for the next call.
    pub async fn apply(&mut self, router: &Router, definitions: &Definitions) -> anyhow::Result<()> {
        let save = |rule: RuleSource| async move {
            let RuleSource { kind, id, source, place } = &rule;
            let context = || format!("{place}: cannot apply the {kind}");
            let saved = match kind {
                DocumentKind::Rule => {
                    router.save_rule(&RuleKey::new(DEFAULT_TENANT, id), source).await.with_context(context)
                }
                DocumentKind::Source => definitions.put_source(DEFAULT_TENANT, id, source).await.with_context(context),
            };
            (saved, rule)
        };
        let mut saves = stream::iter(std::mem::take(&mut self.unsaved)).map(save).buffer_unordered(CONCURRENT_SAVES);
        let mut result = Ok(());
        while let Some((saved, rule)) = saves.next().await {
            match saved {
                Ok(saved) => {
                    let (version, changed) = (saved.version, saved.changed);
                    match rule.kind {
                        DocumentKind::Rule => tracing::info!(rule = rule.id, version, changed, "applied"),
                        DocumentKind::Source => tracing::info!(source = rule.id, version, changed, "applied"),
                    }
                    self.saved.insert((rule.kind, rule.id), rule.source);
                }
                Err(error) => {
                    // The save may have landed, so the earlier source is no longer known to be the current one.
                    self.saved.remove(&(rule.kind, rule.id.clone()));
                    self.unsaved.push(rule);
                    result = Err(error);
                }
            }
        }
        result
    }

    pub async fn watch(mut self, router: Arc<Router>, definitions: Arc<Definitions>) {
        let mut previous = self.read_at.clone();
        loop {
            sleep(LOOK_PAUSE).await;
            let look = block_in_place(|| self.look());
            // A file that is still being written may well parse, as a shorter rule.
            if look != self.read_at && look == previous {
                self.read_at = look.clone();
                match block_in_place(|| self.changed_rules()) {
                    Ok(rules) => self.unsaved = rules,
                    Err(error) => tracing::error!("cannot reload the rules: {error:#}"),
                }
            }
            previous = look;
            if let Err(error) = self.apply(&router, &definitions).await {
                tracing::error!("{error:#}");
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    fn look(&self) -> Look {
        let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = WalkDir::new(&self.path).follow_links(true).sort_by_file_name();
        let stamped = |entry: walkdir::Result<DirEntry>| {
            let entry = entry?;
            let found = entry.metadata()?;
            let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
            let is_rule =
                found.is_file() && (entry.depth() == 0 || ["yaml", "yml", "json"].iter().any(|it| extension == *it));
            let stamp = Stamp { inode: found.ino(), bytes: found.len(), changed: (found.ctime(), found.ctime_nsec()) };
            walkdir::Result::Ok(is_rule.then(|| (entry.into_path(), stamp)))
        };
        let files = walk.into_iter().filter_entry(|entry| !is_hidden(entry)).map(stamped);
        files.filter_map(|file| file.map_err(|error| error.to_string()).transpose()).collect()
    }

    /// A bad rule does not hold the others back.
    fn changed_rules(&self) -> anyhow::Result<Vec<RuleSource>> {
        let Survey { mut rules, sources, diagnostics, .. } = rule_files::survey(std::slice::from_ref(&self.path))?;
        for diagnostic in diagnostics {
            let problem = diagnostic.render(&Renderer::plain());
            tracing::error!("not reloaded, so the last good version stays\n{}", problem.trim_end());
        }
        rules.extend(sources);
        rules.retain(|rule| self.saved.get(&(rule.kind, rule.id.clone())) != Some(&rule.source));
        Ok(rules)
    }
}
