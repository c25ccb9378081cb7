//! The command line: the first host of the library, which uses only its public API.

mod arguments;
mod commands;
mod view;

use std::process::ExitCode;

use clap::Parser;
use md2_actions::Status;

/// How the process ends.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Refused = 2,
    OkButNotAfter = 3,
    Cancelled = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Success,
            Status::OkButNotAfter => Self::OkButNotAfter,
            Status::Cancelled => Self::Cancelled,
            _ => Self::Failure,
        }
    }
}

fn main() -> ExitCode {
    let cli = arguments::Cli::parse();
    let json = cli.json;
    let exit = commands::execute(cli).unwrap_or_else(|refusal| {
        view::refusal(&refusal, json);
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}
