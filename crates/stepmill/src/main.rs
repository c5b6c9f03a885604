//! The `stepmill` command: the server, and a client of its API.

mod check;
mod client;
mod config;
mod diagnostic;
mod keys;
mod rule_files;
mod serve;
mod test;
mod text_file;

use clap::{Parser, Subcommand};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    /// A TOML file whose keys are the names of flags
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server: embedded, or as part of a cluster on Kafka and ScyllaDB
    Serve(serve::Options),
    /// Find the problems in rule files, without a server
    Check(check::Options),
    /// Run the tests of rules, without a server
    Test(test::Options),
    /// Print the JSON Schema of rule files, for editors
    Schema,
    #[command(flatten)]
    Client(client::Command),
}

fn main() -> ExitCode {
    stepmill_wire::limit_allocations();
    match run() {
        Ok(code) => code,
        // As when the output is piped into `head`.
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> anyhow::Result<ExitCode> {
    let cli: Cli = config::parse(&Vec::from_iter(std::env::args_os()))?;
    match cli.command {
        Command::Serve(options) => serve::run(options).map(|()| ExitCode::SUCCESS),
        Command::Check(options) => check::run(&options),
        Command::Test(options) => test::run(&options),
        Command::Schema => check::print_schema(),
        Command::Client(command) => client::run(command),
    }
}
