//! Finds the binary, and sees to it that nothing a test starts outlives the test process.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// The binary under test, with none of the developer's own settings.
pub fn stepmill() -> Command {
    let beside_the_tests = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("stepmill");
    let binary = std::env::var_os("STEPMILL_BIN").map_or_else(beside_the_tests, PathBuf::from);
    assert!(binary.is_file(), "{} is missing: run `cargo build -p stepmill`, or set STEPMILL_BIN", binary.display());
    let mut command = Command::new(binary.canonicalize().unwrap());
    command.env_clear().stdin(Stdio::null());
    command
}

/// A shell command that runs when this is dropped, or when the test process ends, however it ends.
///
/// `Drop` alone misses statics, Ctrl-C and SIGKILL. So a shell waits for the end of a pipe that only this process
/// writes to, in a process group of its own where Ctrl-C does not reach it.
pub struct Cleanup(Child);

impl Cleanup {
    /// `script` sees the `arguments` as `$1`, `$2`, ...
    pub fn new<A: AsRef<OsStr>>(script: &str, arguments: impl IntoIterator<Item = A>) -> Self {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {script}")).arg("cleanup").args(arguments);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Self(shell.spawn().unwrap())
    }

    pub fn cancel(&mut self) {
        self.0.kill().unwrap();
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        self.0.wait().unwrap();
    }
}
