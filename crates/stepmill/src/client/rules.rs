use super::api::Api;
use super::output::{Output, items, table, text};
use crate::rule_files::{self, CONCURRENT_SAVES, RuleSource};
use anyhow::ensure;
use clap::{Args, Subcommand};
use futures_util::{StreamExt, stream};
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
            let request = api.request(Method::PUT, &["rules", &rule.id]);
            api.send(request.header(CONTENT_TYPE, "application/yaml").body(rule.source))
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
    format!("{}: version {}{unchanged}\n", text(&saved["id"]), saved["version"])
}

#[derive(Subcommand)]
pub enum Command {
    /// List the rules
    List,
    /// Print a rule's source
    #[command(alias = "get")]
    Show {
        rule: String,
        /// An earlier version [default: the current one]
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
                    None => api.get(&["rules", &rule]).await?,
                };
                output.print(&shown, |shown| shown["source"].as_str().unwrap_or_default().to_owned())
            }
            Self::Delete { rule } => {
                api.send(api.request(Method::DELETE, &["rules", &rule])).await?;
                output.print(&json!({ "id": rule, "deleted": true }), |_| format!("{rule}: deleted"))
            }
        }
    }
}
