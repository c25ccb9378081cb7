//! The command line.

mod arguments;
mod commands;
mod view;

use std::process::ExitCode;

use md2_actions::terminal::{Exit, exit_code, parse};

fn main() -> ExitCode {
    let cli: arguments::Cli = parse();
    let json = cli.json;
    exit_code(commands::execute(cli), json)
}
