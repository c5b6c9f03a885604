use super::api::{Api, WAIT};
use super::executions;
use super::output::{Output, text};
use crate::text_file;
use anyhow::Context;
use clap::Args;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use std::path::Path;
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
}

impl Run {
    pub async fn perform(self, api: &Api, output: Output) -> anyhow::Result<ExitCode> {
        let query = [("object", self.object.as_deref()), ("wait", self.wait.then_some(WAIT))];
        let mut request = api.request(Method::POST, &["rules", &self.rule, "runs"]).query(&query);
        if let Some(id) = &self.id {
            request = request.header("Idempotency-Key", id);
        }
        let answer = api.send(request.header(CONTENT_TYPE, "application/json").body(self.event()?)).await?;
        if !self.wait {
            output.print(&answer, |answer| text(&answer["execution"]))?;
            return Ok(ExitCode::SUCCESS);
        }
        let execution = match answer["execution"].as_str() {
            Some(id) => executions::wait_for_end(api, id).await.with_context(|| format!("waiting for {id}"))?,
            None => answer,
        };
        output.print(&execution, executions::describe)?;
        Ok(if execution["state"] == "COMPLETED" { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn event(&self) -> anyhow::Result<String> {
        let data = self.data.as_deref().unwrap_or_default();
        match data.strip_prefix('@') {
            Some("-") => std::io::read_to_string(std::io::stdin()).context("cannot read the event from standard input"),
            Some(file) => text_file::read(Path::new(file)),
            None => Ok(data.to_owned()),
        }
    }
}
