//! The command line, with the bounds on where load goes and how much.

use crate::schedule::Schedule;
use crate::workload::Workload;
use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use std::net::SocketAddr;
use stepmill_load_tests::server::{Server, is_loopback};

const MOST_EXECUTIONS: usize = 10_000_000;

/// Starts executions at a fixed rate, and fails unless 99% end within 1 s and none is refused, lost, duplicated or wrong.
#[derive(Parser)]
#[command(name = "stepmill-load-test", version)]
pub struct Options {
    #[command(flatten)]
    pub server: Server,
    /// How triggers are sent
    #[arg(long, value_enum, default_value = "webhook")]
    pub via: Via,
    /// The brokers, separated by commas
    #[arg(long, env = "STEPMILL_KAFKA", value_name = "HOSTS", required_if_eq("via", "kafka"))]
    pub kafka: Option<String>,
    /// The server's topic prefix
    #[arg(long, env = "STEPMILL_NAMESPACE", default_value = "stepmill")]
    pub namespace: String,
    /// Executions a second
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u32).range(1..=100_000))]
    pub rate: u32,
    /// How long the measurement lasts
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..=3600))]
    pub seconds: u32,
    /// Seconds of rising load before it, whose latency is not judged
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u32).range(0..=600))]
    pub warmup: u32,
    /// How many copies of the rule share the load
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub rules: u32,
    /// Give each webhook an event id, which the engine has to look up. A Kafka record always has one
    #[arg(long)]
    pub event_ids: bool,
    /// The rule to run
    #[arg(long, value_enum, default_value = "mixed")]
    pub workload: Workload,
    /// The address on this machine that the rules call back; port 0 picks a free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:0")]
    pub sink: SocketAddr,
    /// Permit a server, brokers or a sink beyond loopback
    #[arg(long)]
    pub allow_remote: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Via {
    Webhook,
    Kafka,
}

impl Options {
    pub fn warm_up(&self) -> Schedule {
        Schedule::rising(self.rate, self.warmup)
    }

    pub fn measurement(&self) -> Schedule {
        Schedule::steady(self.rate, self.seconds)
    }

    pub fn check(&self) -> Result<()> {
        let executions = self.warm_up().count() + self.measurement().count();
        ensure!(executions <= MOST_EXECUTIONS, "{executions} executions are past the limit of {MOST_EXECUTIONS} a run");
        let server = self.server.host()?;
        self.check_host(server)?;
        for broker in self.kafka.iter().flat_map(|brokers| brokers.split(',')).map(str::trim) {
            self.check_host(broker.rsplit_once(':').map_or(broker, |(host, _port)| host))?;
        }
        let sink = self.sink.ip();
        self.check_host(&sink.to_string())?;
        ensure!(
            !sink.is_unspecified() && (is_loopback(server) || !sink.is_loopback()),
            "the engine cannot call back to {sink}: give --sink an address of this machine that it can reach"
        );
        Ok(())
    }

    pub fn check_host(&self, host: &str) -> Result<()> {
        ensure!(self.allow_remote || is_loopback(host), "{host} is not loopback; to use it, pass --allow-remote");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(arguments: &str) -> Result<(), String> {
        let words = ["stepmill-load-test", "--key", "k"].into_iter().chain(arguments.split_whitespace());
        Options::try_parse_from(words).map_err(|error| error.to_string())?.check().map_err(|error| error.to_string())
    }

    #[test]
    fn loopback_needs_no_permission_and_other_hosts_do() {
        assert_eq!(check("--server http://[::1]:1 --via kafka --kafka localhost:1,127.0.0.2:1,[::1]:1"), Ok(()));
        assert_eq!(check("--server http://a.example --allow-remote --sink 192.0.2.1:0"), Ok(()));
        for remote in ["--server http://localhost.example", "--kafka localhost:1,a.example:1", "--sink 192.0.2.1:0"] {
            assert!(check(remote).unwrap_err().contains("--allow-remote"), "{remote}");
        }
    }

    #[test]
    fn a_run_that_cannot_work_or_is_too_large_is_refused() {
        for (arguments, words) in [
            ("--server http://a.example --allow-remote", "--sink"),
            ("--via kafka", "--kafka"),
            ("--rate 0", "--rate"),
            ("--rate 100000 --seconds 3600", "limit of 10000000"),
        ] {
            assert!(check(arguments).unwrap_err().contains(words), "{arguments}");
        }
    }
}
