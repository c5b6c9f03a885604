use super::api::{Api, WAIT};
use super::output::{Output, text};
use super::{data, executions};
use anyhow::Context;
use clap::Args;
use reqwest::Method;
use std::io::IsTerminal;
use std::process::ExitCode;

#[derive(Args)]
pub struct Run {
    rule: String,
    /// The event: JSON, @FILE, or @- for standard input [default: null]
    #[arg(long, value_name = "JSON|@FILE", allow_negative_numbers = true)]
    data: Option<String>,
    /// What the execution is about [default: the rule's `object`]
    #[arg(long)]
    object: Option<String>,
    /// The event id: a repeat with the same id starts nothing new
    #[arg(long)]
    id: Option<String>,
    /// Wait for the end and print the result; exit with 1 unless it is COMPLETED
    #[arg(long)]
    wait: bool,
    /// Like --wait, and print each step to standard error as it ends [default: with --wait, on a terminal]
    #[arg(long)]
    follow: bool,
}

impl Run {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<ExitCode> {
        let follows = self.follow || self.wait && std::io::stderr().is_terminal();
        let query = [("object", self.object.as_deref()), ("wait", (self.wait && !follows).then_some(WAIT))];
        let mut request = api.request(Method::POST, &["rules", &self.rule, "runs"]).query(&query);
        if let Some(id) = &self.id {
            request = request.header("Idempotency-Key", id);
        }
        let answer = api.send(data::attach(request, self.data.as_deref())?).await?;
        if !self.wait && !follows {
            output.print(&answer, |answer| text(&answer["execution"]))?;
            return Ok(ExitCode::SUCCESS);
        }
        let execution = match answer["execution"].as_str() {
            Some(id) if follows => executions::follow(api, id).await.with_context(|| format!("following {id}"))?,
            Some(id) => executions::wait_for_end(api, id).await.with_context(|| format!("waiting for {id}"))?,
            None => answer,
        };
        output.print(&execution, executions::describe)?;
        Ok(if execution["state"] == "COMPLETED" { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
