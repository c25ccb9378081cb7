//! The command line of md2-actions.

mod arguments;
mod commands;
mod view;
mod workflows;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use md2_actions_project::{Project, ProjectBuilder};

use md2_actions_terminal::{Exit, exit_code, parse};

use commands::Opener;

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
    let execute = |opener| commands::execute(cli, opener);
    exit_code(
        with_traces(Arc::new(move |root: &Path| configure(Project::builder(root))), execute),
        json,
    )
}

/// Calls `execute`, with projects that send their spans where the environment says.
#[cfg(feature = "otlp")]
fn with_traces<T>(opener: Opener, execute: impl FnOnce(Opener) -> T) -> T {
    let traces = md2_actions_backends::Otlp::from_environment()
        .inspect_err(|why| view::note(&format!("No traces are sent: {why}.")));
    let Ok(Some(traces)) = traces else { return execute(opener) };
    let plugin = traces.clone();
    let outcome = execute(Arc::new(move |root: &Path| opener(root).plugin(plugin.clone())));
    if let Err(why) = traces.flush() {
        view::note(&format!("Some spans were not sent: {why}."));
    }
    outcome
}

#[cfg(not(feature = "otlp"))]
fn with_traces<T>(opener: Opener, execute: impl FnOnce(Opener) -> T) -> T {
    execute(opener)
}
