//! A Kafka or Cassandra that one test has to itself, and so may stop.

use super::{Cleanup, project_file};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

pub struct OwnServer {
    pub name: &'static str,
    pub folder: PathBuf,
    port: u16,
    _removal: Cleanup,
}

impl OwnServer {
    /// `name` is `kafka` or `cassandra`.
    pub fn start(name: &'static str) -> Self {
        // It takes the next port too. Both are below the range that the system hands out by itself.
        let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let mut ports = std::iter::repeat_with(|| rand::random_range(20_000..30_000));
        let port = ports.find(|port| is_free(*port) && is_free(port + 1)).unwrap();
        let folder = tempfile::tempdir().unwrap().keep();
        let removal = r#"STEPMILL_SERVERS_DIR="$2" "$1" stop; rm -rf "$2""#;
        let _removal = Cleanup::new(removal, [&project_file("scripts/servers"), &folder]);
        let server = Self { name, folder, port, _removal };
        server.order("start");
        server
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// `stop`, or `restart`, which keeps the data.
    pub fn order(&self, order: &str) {
        let port = self.port.to_string();
        let mut script = Command::new(project_file("scripts/servers"));
        script.env("STEPMILL_SERVERS_DIR", &self.folder);
        script.env("STEPMILL_KAFKA_PORT", &port).env("STEPMILL_CQL_PORT", &port);
        let output = script.args([order, self.name]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
