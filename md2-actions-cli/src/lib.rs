//! The command line of md2-actions.

mod arguments;
mod commands;
mod view;
mod workflows;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use md2_actions_backends::Otlp;
use md2_actions_project::{Project, ProjectBuilder};

use md2_actions_terminal::{Exit, exit_code, parse};

/// Does what the process's arguments say: every command, the language server and the MCP server.
///
/// `configure` adds the program's own plugins whenever a project is opened.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     md2_actions_cli::main(|project| project)
/// }
/// ```
pub fn main(
    configure: impl Fn(ProjectBuilder) -> ProjectBuilder + Send + Sync + 'static,
) -> ExitCode {
    let mut cli: arguments::Cli = parse();
    // A detached process speaks only to the one that has started it.
    cli.json |= cli.detached;
    let json = cli.json;
    let traces = Otlp::from_environment()
        .inspect_err(|why| view::note(&format!("No traces are sent: {why}.")));
    let traces = traces.unwrap_or_default();
    let plugin = traces.clone();
    let opener = move |root: &Path| {
        configure(plugin.iter().fold(Project::builder(root), ProjectBuilder::plugin))
    };

    let outcome = commands::execute(cli, Arc::new(opener));
    if let Some(Err(why)) = traces.map(|traces| traces.flush()) {
        view::note(&format!("Some spans were not sent: {why}."));
    }
    exit_code(outcome, json)
}
