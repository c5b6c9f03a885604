use super::api::Api;
use super::output::{Output, table, text};
use clap::Subcommand;
use reqwest::Method;
use serde_json::Value;
use std::num::NonZeroUsize;

#[derive(Subcommand)]
pub enum Command {
    /// List the dead letters, newest first
    List {
        #[arg(long)]
        rule: Option<String>,
        /// The most to list
        #[arg(long, value_name = "N", default_value = "50")]
        limit: NonZeroUsize,
    },
    /// Print a dead letter with its event
    #[command(alias = "get")]
    Show { id: String },
    /// Offer a dead letter to its rule's newest version
    Replay { id: String },
}

impl Command {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        match self {
            Self::List { rule, limit } => {
                let page = api.list(&["dead-letters"], &[("rule", rule.as_deref())], limit.get()).await?;
                output.print(&page, |page| table(page, &["id", "time", "rule", "reason", "message"]))
            }
            Self::Show { id } => output.print(&api.get(&["dead-letters", &id]).await?, describe),
            Self::Replay { id } => {
                let replay = api.send(api.request(Method::POST, &["dead-letters", &id, "replay"])).await?;
                output.print(&replay, |replay| {
                    let detail = [&replay["execution"], &replay["message"]].into_iter().find(|value| !value.is_null());
                    text(&replay["outcome"]) + &detail.map(|detail| format!(": {}", text(detail))).unwrap_or_default()
                })
            }
        }
    }
}

fn describe(letter: &Value) -> String {
    let fields = letter.as_object().into_iter().flatten().filter(|(name, value)| *name == "event" || !value.is_null());
    fields.map(|(name, value)| format!("{:<15}{}\n", name.replace('_', " "), text(value))).collect()
}
