use super::api::{Api, WAIT};
use super::output::{Output, table, text};
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::Value;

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
    List(Search),
    /// Show an execution
    #[command(alias = "get")]
    Show {
        execution: String,
        /// Wait for its end
        #[arg(long)]
        wait: bool,
    },
    /// Show each step and attempt of an execution
    History { execution: String },
    /// Kill an execution
    Kill { execution: String },
}

#[derive(Args)]
struct Search {
    /// Only those of this rule
    #[arg(long)]
    rule: Option<String>,
    /// Only those that are PROCESSING, COMPLETED, FAILED or KILLED
    #[arg(long)]
    state: Option<String>,
    /// Only those about this object
    #[arg(long)]
    object: Option<String>,
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl Executions {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<()> {
        match self.command.unwrap_or(Command::List(self.search)) {
            Command::List(Search { rule, state, object, limit }) => {
                let filters = [("rule", rule.as_deref()), ("state", state.as_deref()), ("object", object.as_deref())];
                output.print(&api.list(&["executions"], &filters, limit as usize).await?, |page| {
                    let more = if page["next"].is_null() { "" } else { "There are more: raise --limit." };
                    table(page, &["id", "rule", "version", "object", "state", "started_at"]) + more
                })
            }
            Command::Show { execution, wait: false } => {
                output.print(&api.get(&["executions", &execution]).await?, describe)
            }
            Command::Show { execution, wait: true } => output.print(&wait_for_end(api, &execution).await?, describe),
            Command::History { execution } => {
                let page = api.list(&["executions", &execution, "history"], &[], usize::MAX).await?;
                output.print(&page, describe_history)
            }
            Command::Kill { execution } => {
                let answer = api.send(api.request(Method::POST, &["executions", &execution, "kill"])).await?;
                output.print(&answer, |_| format!("{execution}: kill accepted"))
            }
        }
    }
}

pub async fn wait_for_end(api: &Api, id: &str) -> anyhow::Result<Value> {
    loop {
        let execution = api.send(api.request(Method::GET, &["executions", id]).query(&[("wait", WAIT)])).await?;
        if !matches!(execution["state"].as_str(), Some("QUEUED" | "PROCESSING")) {
            return Ok(execution);
        }
    }
}

pub fn describe(execution: &Value) -> String {
    let fields = [
        ("execution", "id"),
        ("rule", "rule"),
        ("version", "version"),
        ("object", "object"),
        ("state", "state"),
        ("started", "started_at"),
        ("ended", "ended_at"),
    ];
    let known = fields.into_iter().filter(|(_, field)| !execution[field].is_null());
    let mut lines = Vec::from_iter(known.map(|(label, field)| (label, text(&execution[field]))));
    for wait in execution["waiting"].as_array().into_iter().flatten() {
        lines.push(("waiting", format!("{}: {} until {}", step(wait), text(&wait["for"]), text(&wait["until"]))));
    }
    if let error @ Value::Object(_) = &execution["error"] {
        lines.push(("error", format!("{}: {}", text(&error["step"]), describe_error(error))));
    }
    if !execution["output"].is_null() {
        lines.push(("output", format!("{:#}", execution["output"]).replace('\n', &format!("\n{:11}", ""))));
    }
    lines.into_iter().map(|(label, value)| format!("{label:11}{value}\n")).collect()
}

fn describe_history(page: &Value) -> String {
    let mut page = page.clone();
    for item in page["items"].as_array_mut().into_iter().flatten() {
        item["step"] = step(item).into();
        item["result"] =
            if item["error"].is_null() { item["output"].take() } else { describe_error(&item["error"]).into() };
    }
    table(&page, &["started_at", "step", "attempt", "status", "result"])
}

/// With its place in the loops around it, if any: `send [0,2]`.
fn step(item: &Value) -> String {
    let pass = item["pass"].as_array().filter(|pass| !pass.is_empty()).map(|_| format!(" {}", item["pass"]));
    text(&item["step"]) + &pass.unwrap_or_default()
}

fn describe_error(error: &Value) -> String {
    format!("{} ({})", text(&error["message"]), text(&error["kind"]))
}
