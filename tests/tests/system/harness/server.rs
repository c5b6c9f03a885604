//! One `stepmill serve` process.

use super::http::CLIENT;
use super::{Cleanup, Exchange, Reply, Tenant, eventually, stepmill, unique};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread::{self, ThreadId};

pub struct Server {
    command: Command,
    process: Child,
    killer: Cleanup,
    endpoint: Arc<Endpoint>,
}

/// What clients keep of a server. It follows the server through restarts.
pub(super) struct Endpoint {
    pub url: Mutex<String>,
    log_file: PathBuf,
    /// The test that was last shown the log, which may hold several clients.
    last_told: Mutex<Option<ThreadId>>,
}

impl Server {
    /// Runs it in `folder`, on a free port, and waits until it is ready.
    pub fn start(folder: &Path, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let log_file = folder.join(unique("log"));
        let log = File::options().create(true).append(true).open(&log_file).unwrap();
        let mut command = stepmill();
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags);
        command.envs(variables.iter().copied()).current_dir(folder);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let (process, killer) = spawn(&mut command);
        let endpoint = Arc::new(Endpoint { url: Mutex::default(), log_file, last_told: Mutex::default() });
        let mut server = Self { command, process, killer, endpoint };
        server.await_readiness(0);
        server
    }

    /// Starts it again after [`Server::kill`] or [`Server::terminate`], with the same flags, on a new port.
    pub fn restart(&mut self) {
        let earlier_log_bytes = self.log().len();
        (self.process, self.killer) = spawn(&mut self.command);
        self.await_readiness(earlier_log_bytes);
    }

    fn await_readiness(&mut self, earlier_log_bytes: usize) {
        eventually("the server is ready", || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the server has exited");
            let log = self.log();
            let (_, rest) = log[earlier_log_bytes..].split_once("http://127.0.0.1:")?;
            let (port, _) = rest.split_once(|character: char| !character.is_ascii_digit())?;
            *self.endpoint.url.lock() = format!("http://127.0.0.1:{port}");
            (self.get("/readyz").status == 200).then_some(())
        });
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.killer.cancel();
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// SIGTERM, then waits for the exit.
    pub fn terminate(&mut self) -> ExitStatus {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap().success());
        let status = eventually("the server exits", || self.process.try_wait().unwrap());
        self.killer.cancel();
        status
    }

    pub fn url(&self) -> String {
        self.endpoint.url.lock().clone()
    }

    pub fn log(&self) -> String {
        self.endpoint.log()
    }

    /// A request that bears no key.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.endpoint.request(method, path)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path).reply()
    }

    /// The sum of a metric over its labels.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics").expect(200).text;
        let samples = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub fn tenant(&self, name: &str) -> Tenant {
        Tenant { name: name.into(), endpoint: self.endpoint.clone() }
    }

    pub fn new_tenant(&self) -> Tenant {
        self.tenant(&unique("tenant"))
    }
}

fn spawn(command: &mut Command) -> (Child, Cleanup) {
    let process = command.spawn().unwrap();
    let killer = Cleanup::new(r#"kill -9 "$1""#, [process.id().to_string()]);
    (process, killer)
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        self.endpoint.explain_failure();
    }
}

impl Endpoint {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        CLIENT.request(method, format!("{}{path}", self.url.lock()))
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.log_file).unwrap_or_else(|error| format!("the log is unreadable: {error}"))
    }

    /// Prints the log's tail if the test is failing.
    pub fn explain_failure(&self) {
        let test = thread::current().id();
        if thread::panicking() && self.last_told.lock().replace(test) != Some(test) {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("--- the end of the log of the server at {} ---\n{tail}", self.url.lock());
        }
    }
}
