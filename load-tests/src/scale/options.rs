//! The command line, with the bounds on where load goes and how much.

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use stepmill_load_tests::server::{Server, is_loopback};

/// Measures large loops, many rules and a long queue, and fails if a target is missed or a result is wrong.
#[derive(Parser)]
#[command(name = "stepmill-scale-test", version)]
pub struct Options {
    #[command(flatten)]
    pub server: Server,
    /// What to measure, in this order
    #[arg(value_enum, default_values = ["loop", "fan-out", "events", "schedules", "queue"])]
    pub cases: Vec<Case>,
    /// Multiplies every size: 0.01 to 1
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How many runs wait in the case `queue`
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(100..=1_000_000))]
    pub queue: u32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Case {
    Loop,
    FanOut,
    Events,
    Schedules,
    Queue,
}

impl Case {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no case is hidden").get_name().into()
    }
}

impl Options {
    pub fn check(&self) -> Result<()> {
        let host = self.server.host()?;
        ensure!(is_loopback(host), "{host} is not loopback, and the scale test runs only against this machine");
        ensure!((0.01..=1.0).contains(&self.scale), "--scale must be from 0.01 to 1");
        for (index, case) in self.cases.iter().enumerate() {
            ensure!(!self.cases[..index].contains(case), "the case {} is named twice", case.name());
        }
        Ok(())
    }

    pub fn scaled(&self, size: u32) -> usize {
        (f64::from(size) * self.scale).round() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(arguments: &str) -> Result<(), String> {
        let words = ["stepmill-scale-test", "--key", "k"].into_iter().chain(arguments.split_whitespace());
        Options::try_parse_from(words).map_err(|error| error.to_string())?.check().map_err(|error| error.to_string())
    }

    #[test]
    fn only_a_bounded_run_on_loopback_is_allowed() {
        assert_eq!(check("--server http://[::1]:1 --scale 0.01 fan-out queue"), Ok(()));
        for (arguments, words) in [
            ("--server http://a.example", "not loopback"),
            ("--scale 2", "--scale"),
            ("--scale NaN", "--scale"),
            ("--queue 1000001", "--queue"),
            ("queue loop queue", "queue is named twice"),
        ] {
            assert!(check(arguments).unwrap_err().contains(words), "{arguments}");
        }
    }
}
