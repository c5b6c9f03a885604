use super::api::Api;
use super::output::{Output, table};
use anyhow::Context;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;
use std::io::IsTerminal;

#[derive(Subcommand)]
pub enum Command {
    /// Set a secret; it cannot be read back
    Set {
        name: String,
        /// [default: standard input, without its last line break]
        value: Option<String>,
    },
    /// List the secrets' names
    List,
    /// Delete a secret
    Delete { name: String },
}

impl Command {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Set { name, value } => {
                let value = value.map_or_else(read_value, Ok)?;
                let request = api.request(Method::PUT, &["secrets", &name]).json(&json!({ "value": value }));
                output.print(&api.send(request).await?, |_| format!("{name}: set"))
            }
            Self::List => output.print(&api.list(&["secrets"], &[], usize::MAX).await?, |page| table(page, &["name"])),
            Self::Delete { name } => {
                api.send(api.request(Method::DELETE, &["secrets", &name])).await?;
                output.print(&json!({ "name": name, "deleted": true }), |_| format!("{name}: deleted"))
            }
        }
    }
}

fn read_value() -> anyhow::Result<String> {
    if std::io::stdin().is_terminal() {
        eprintln!("Type the value, then Enter and Ctrl-D.");
    }
    let input = std::io::read_to_string(std::io::stdin()).context("cannot read the value from standard input")?;
    let value = input.trim_start_matches('\u{feff}');
    Ok(value.strip_suffix("\r\n").or(value.strip_suffix('\n')).unwrap_or(value).to_owned())
}
