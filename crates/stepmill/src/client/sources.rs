use super::api::Api;
use super::output::{Output, table};
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

#[derive(Subcommand)]
pub enum Command {
    /// List the sources
    List,
    /// Print a source's document
    #[command(alias = "get")]
    Show { name: String },
    /// Delete a source; its address then answers 404
    Delete { name: String },
}

impl Command {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        match self {
            Self::List => {
                let page = api.list(&["sources"], &[], usize::MAX).await?;
                output.print(&page, |page| table(page, &["id", "version", "saved_at"]))
            }
            Self::Show { name } => {
                let shown = api.get(&["sources", &name]).await?;
                output.print(&shown, |shown| shown["source"].as_str().unwrap_or_default().to_owned())
            }
            Self::Delete { name } => {
                api.send(api.request(Method::DELETE, &["sources", &name])).await?;
                output.print(&json!({ "id": name, "deleted": true }), |_| format!("{name}: deleted"))
            }
        }
    }
}
