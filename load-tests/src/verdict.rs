//! The last line and the exit code.

use std::process::ExitCode;

/// Takes the reasons why a run fails, or the error that kept it from running.
pub fn announce(faults: anyhow::Result<Vec<String>>) -> ExitCode {
    match faults {
        Ok(faults) if faults.is_empty() => {
            println!("PASSED");
            ExitCode::SUCCESS
        }
        Ok(faults) => {
            println!("FAILED: {}", faults.join("; "));
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
