use super::api::Api;
use super::output::{Output, items, table, text};
use crate::rule_files::{self, CONCURRENT_SAVES, RuleSource};
use anyhow::ensure;
use clap::{Args, Subcommand};
use futures_util::{StreamExt, TryFutureExt, stream};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(Args)]
pub struct Apply {
    /// YAML or JSON files, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Apply {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let rules = rule_files::load(&self.paths)?;
        let count = rules.len();
        ensure!(count > 0, "found no rule to apply: a rule's file ends in .yaml, .yml or .json");
        let save = |rule: RuleSource| {
            let request = api.request(Method::PUT, &[&format!("{}s", rule.kind), &rule.id]);
            let answer = api.send(request.header(CONTENT_TYPE, "application/yaml").body(rule.source));
            answer.map_ok(move |mut saved| {
                saved["kind"] = rule.kind.to_string().into();
                saved
            })
        };
        let mut saves = stream::iter(rules).map(save).buffered(CONCURRENT_SAVES);
        let mut saved = Vec::new();
        while let Some(answer) = saves.next().await {
            match answer {
                Ok(answer) => saved.push(answer),
                Err(error) if saved.is_empty() => return Err(error),
                Err(error) => return Err(error.context(format!("stopped after {} of {count} rules", saved.len()))),
            }
        }
        output.print(&json!({ "items": saved }), |page| items(page).iter().map(describe_save).collect())
    }
}

fn describe_save(saved: &Value) -> String {
    let unchanged = if saved["changed"] == false { " (unchanged)" } else { "" };
    let kind = if saved["kind"] == "source" { "source " } else { "" };
    format!("{kind}{}: version {}{unchanged}\n", text(&saved["id"]), saved["version"])
}

#[derive(Subcommand)]
pub enum Command {
    /// List the rules
    List,
    /// Print a rule's source, then as comments when it fires next and why it did not run
    #[command(alias = "get")]
    Show {
        rule: String,
        /// Print only the source, of this version
        #[arg(value_name = "VERSION")]
        number: Option<u32>,
    },
    /// Delete a rule; executions that have started run on
    Delete { rule: String },
}

impl Command {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        match self {
            Self::List => {
                let page = api.list(&["rules"], &[], usize::MAX).await?;
                output.print(&page, |page| table(page, &["id", "version", "enabled", "saved_at", "description"]))
            }
            Self::Show { rule, number } => {
                let shown = match number {
                    Some(number) => api.get(&["rules", &rule, "versions", &number.to_string()]).await?,
                    None => {
                        let mut current = api.get(&["rules", &rule]).await?;
                        current["misses"] = api.get(&["rules", &rule, "misses"]).await?["items"].take();
                        current
                    }
                };
                output.print(&shown, describe_rule)
            }
            Self::Delete { rule } => {
                api.send(api.request(Method::DELETE, &["rules", &rule])).await?;
                output.print(&json!({ "id": rule, "deleted": true }), |_| format!("{rule}: deleted"))
            }
        }
    }
}

/// What follows the source is in comments, so that the whole is still the rule in YAML.
fn describe_rule(shown: &Value) -> String {
    let mut described = format!("{}\n", shown["source"].as_str().unwrap_or_default().trim_end());
    let mut add_section = |field: &str, heading: &str, line: fn(&Value) -> String| {
        if let Some(entries) = shown[field].as_array().filter(|entries| !entries.is_empty()) {
            described.push_str(&format!("\n# {heading}:\n"));
            described.extend(entries.iter().map(|entry| format!("#   {}\n", line(entry))));
        }
    };
    add_section("next_ticks", "Fires next at", text);
    add_section("misses", "Did not run (time, event id, reason)", |miss| {
        let [time, event_id, reason] = ["time", "event_id", "reason"].map(|field| text(&miss[field]));
        let letter = miss["dead_letter"].as_str().map(|id| format!(" {id}")).unwrap_or_default();
        format!("{time}  {event_id}  {reason}{letter}: {}", text(&miss["message"]))
    });
    described
}
