//! `stepmill executions`.

mod control;
mod follow;
mod history;
mod summary;
mod tree;

pub use follow::follow;
pub use summary::describe;

use super::api::{Api, WAIT};
use super::data;
use super::output::{Output, table};
use clap::{Args, Subcommand};
use control::Order;
use history::History;
use reqwest::Method;
use serde_json::Value;
use tree::Tree;

const LISTED_BY_DEFAULT: u32 = 50;

#[derive(Args)]
pub struct Executions {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    search: Search,
}

#[derive(Subcommand)]
enum Command {
    /// List executions, newest first (the default)
    List,
    /// Show an execution, with its history as a tree
    #[command(alias = "get")]
    Show {
        execution: String,
        /// Wait for its end
        #[arg(long)]
        wait: bool,
    },
    /// List each step and attempt of an execution
    History { execution: String },
    /// Send an execution a signal
    Signal {
        execution: String,
        name: String,
        /// The signal's data: JSON, @FILE, or @- for standard input [default: null]
        #[arg(long, value_name = "JSON|@FILE", allow_negative_numbers = true)]
        data: Option<String>,
        /// A repeat with the same id is dropped
        #[arg(long)]
        id: Option<String>,
    },
    /// Kill executions: those named, or all that match the filter
    Kill {
        executions: Vec<String>,
        /// End them at once, without `finally` and `undo`
        #[arg(long)]
        force: bool,
    },
    /// Take failed or killed executions on from where they stopped: those named, or all that match the filter
    Resume { executions: Vec<String> },
    /// Start ended executions anew, on their rule's newest version: those named, or all that match the filter
    Restart { executions: Vec<String> },
}

// Global, so that the flags count whether they stand before the subcommand or after it.
#[derive(Args)]
#[command(next_help_heading = "Filter, for list, kill, resume and restart")]
struct Search {
    /// Only those of this rule
    #[arg(long, global = true)]
    rule: Option<String>,
    /// Only those that are PROCESSING, COMPLETED, FAILED or KILLED
    #[arg(long, global = true)]
    state: Option<String>,
    /// Only those about this object
    #[arg(long, global = true)]
    object: Option<String>,
    /// Only the newest N [default: 50 for list, otherwise all]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl Search {
    fn filters(&self) -> [(&str, Option<&str>); 3] {
        [("rule", self.rule.as_deref()), ("state", self.state.as_deref()), ("object", self.object.as_deref())]
    }
}

impl Executions {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let search = &self.search;
        match self.command.unwrap_or(Command::List) {
            Command::List => {
                let limit = search.limit.unwrap_or(LISTED_BY_DEFAULT) as usize;
                output.print(&api.list(&["executions"], &search.filters(), limit).await?, |page| {
                    let more = if page["next"].is_null() { "" } else { "There are more: raise --limit." };
                    table(page, &["id", "rule", "version", "object", "state", "started_at"]) + more
                })
            }
            Command::Show { execution, wait } => show(api, output, &execution, wait).await,
            Command::History { execution } => {
                let page = api.list(&["executions", &execution, "history"], &[], usize::MAX).await?;
                output.print(&page, history::describe)
            }
            Command::Signal { execution, name, data, id } => {
                let mut request = api.request(Method::POST, &["executions", &execution, "signals", &name]);
                if let Some(id) = id {
                    request = request.header("Idempotency-Key", id);
                }
                let answer = api.send(data::attach(request, data.as_deref())?).await?;
                output.print(&answer, |_| format!("{execution}: signal {name} accepted"))
            }
            Command::Kill { executions, force } => Order::Kill { force }.give(api, output, &executions, search).await,
            Command::Resume { executions } => Order::Resume.give(api, output, &executions, search).await,
            Command::Restart { executions } => Order::Restart.give(api, output, &executions, search).await,
        }
    }
}

async fn show(api: &Api, output: Output, id: &str, wait: bool) -> anyhow::Result<()> {
    let execution = if wait { wait_for_end(api, id).await? } else { api.get(&["executions", id]).await? };
    let mut tree = Tree::of(&execution);
    if !output.json {
        History::of(api, id).read_on(|item| tree.add(item)).await?;
    }
    output.print(&execution, |execution| format!("{}\n{}", describe(execution), tree.draw()))
}

pub async fn wait_for_end(api: &Api, id: &str) -> anyhow::Result<Value> {
    loop {
        let execution = get_within(api, id, WAIT).await?;
        if has_ended(&execution) {
            return Ok(execution);
        }
    }
}

/// The execution when it ends, or as it is after `wait`.
async fn get_within(api: &Api, id: &str, wait: &str) -> anyhow::Result<Value> {
    api.send(api.request(Method::GET, &["executions", id]).query(&[("wait", wait)])).await
}

fn has_ended(execution: &Value) -> bool {
    !matches!(execution["state"].as_str(), Some("QUEUED" | "PROCESSING"))
}
