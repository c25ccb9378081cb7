//! The command line: the first host of the library, which uses only its public API.

mod arguments;
mod commands;
mod view;

use std::process::ExitCode;

use clap::Parser;
use md2_actions::{Code, Refusal, Status};

/// How the process ends.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Refused = 2,
    OkButNotAfter = 3,
    Waiting = 4,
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

fn main() -> ExitCode {
    let cli = arguments::Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            let text = error.to_string();
            let message =
                text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            view::refusal(&Refusal::new(Code::InvalidValue, message), true);
        }
        error.exit()
    });
    let json = cli.json;
    let mut exit = commands::execute(cli).unwrap_or_else(|refusal| {
        view::refusal(&refusal, json);
        Exit::Refused
    });
    if let Some(error) = view::LOST_OUTPUT.get() {
        view::refusal(&Refusal::new(Code::Io, format!("stdout cannot be written: {error}")), false);
        if exit == Exit::Success {
            exit = Exit::Failure;
        }
    }
    ExitCode::from(exit as u8)
}
