//! The commands that talk to a server.

mod api;
mod data;
mod dead_letters;
mod executions;
mod output;
mod rules;
mod run;
mod secrets;
mod sources;

use api::{Api, Connection};
use clap::{Args, Subcommand};
use output::Output;
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum Command {
    /// Save the rules and sources in files and folders; if any is bad, none is saved
    Apply(Connected<rules::Apply>),
    /// Start an execution of a rule
    Run(Connected<run::Run>),
    /// List, inspect, signal, kill, resume and restart executions
    Executions(Connected<executions::Executions>),
    /// List, show and delete rules
    Rules(Connected<Group<rules::Command>>),
    /// List, show and replay the inputs that started nothing
    DeadLetters(Connected<Group<dead_letters::Command>>),
    /// List, show and delete sources: webhooks that feed many rules
    Sources(Connected<Group<sources::Command>>),
    /// Set, list and delete secrets
    Secrets(Connected<Group<secrets::Command>>),
}

#[derive(Args)]
pub struct Connected<T: Args> {
    #[command(flatten)]
    arguments: T,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Group<T: Subcommand> {
    #[command(subcommand)]
    command: T,
}

impl<T: Args> Connected<T> {
    fn perform<R>(self, action: impl AsyncFnOnce(T, &Api, Output) -> anyhow::Result<R>) -> anyhow::Result<R> {
        let output = Output { json: self.connection.json };
        let api = Api::new(self.connection)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(action(self.arguments, &api, output))
    }
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(run) => return run.perform(run::Run::perform),
        Command::Apply(apply) => apply.perform(rules::Apply::perform)?,
        Command::Executions(executions) => executions.perform(executions::Executions::perform)?,
        Command::Rules(group) => group.perform(async |group, api, out| group.command.perform(api, out).await)?,
        Command::DeadLetters(group) => group.perform(async |group, api, out| group.command.perform(api, out).await)?,
        Command::Sources(group) => group.perform(async |group, api, out| group.command.perform(api, out).await)?,
        Command::Secrets(group) => group.perform(async |group, api, out| group.command.perform(api, out).await)?,
    }
    Ok(ExitCode::SUCCESS)
}
