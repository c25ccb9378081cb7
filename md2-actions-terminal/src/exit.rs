//! How a program starts and ends.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use md2_actions_core::{Code, Refusal};
use md2_actions_project::wording;
use md2_actions_runner::Status;

use super::{LOST_OUTPUT, refusal};

/// How the process ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// The run completed, or the command did what was asked.
    Success = 0,
    /// The run, a check or a test failed.
    Failure = 1,
    /// Nothing ran.
    Refused = 2,
    /// Only a step under the action's `onAfter` failed.
    OkButNotAfter = 3,
    /// The run waits for an answer.
    Waiting = 4,
    /// The run, or the command, was cancelled.
    Cancelled = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Success,
            Status::OkButNotAfter => Self::OkButNotAfter,
            Status::Waiting => Self::Waiting,
            Status::Cancelled => Self::Cancelled,
            _ => Self::Failure,
        }
    }
}

/// Parses the command line, or else exits. Under `--json`, a mistake is JSON too.
pub fn parse<Cli: clap::Parser>() -> Cli {
    if let Some(name) = std::env::current_exe().unwrap_or_default().file_stem() {
        wording::set_program(&crate::clean(&name.to_string_lossy()));
    }
    let matches = Cli::command().name(wording::program()).try_get_matches();
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            let text = error.to_string();
            let message =
                text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            refusal(&Refusal::new(Code::InvalidValue, message), true);
        }
        // clap's own `exit` ignores a failure to print the help.
        let printed = error.print().and_then(|()| std::io::stdout().flush());
        match printed {
            Err(lost) if !error.use_stderr() && lost.kind() != ErrorKind::BrokenPipe => {
                refusal(&unwritable(&lost), false);
                std::process::exit(Exit::Failure as i32)
            }
            _ => std::process::exit(error.exit_code()),
        }
    })
}

fn unwritable(error: &impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Io, format!("stdout cannot be written: {error}"))
}

/// Shows a refusal, and gives the exit code.
pub fn exit_code(outcome: Result<Exit, Refusal>, json: bool) -> ExitCode {
    let mut exit = outcome.unwrap_or_else(|refused| {
        refusal(&refused, json);
        Exit::Refused
    });
    if let Some(error) = LOST_OUTPUT.get() {
        refusal(&unwritable(error), false);
        if exit == Exit::Success {
            exit = Exit::Failure;
        }
    }
    ExitCode::from(exit as u8)
}
