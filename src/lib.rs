//! Actions for any editor: declared prompts, commands and tool calls, checked and run in chains.
//!
//! A [`Project`] is a folder on disk, wired to the stock executors. It needs a tokio runtime.
//!
//! ```
//! use md2_actions::{Project, Request, Status};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! std::fs::create_dir(folder.path().join("actions"))?;
//! std::fs::write(
//!     folder.path().join("actions/greet.json"),
//!     r#"{ "id": "greet", "label": "Greet", "description": "Says hello.",
//!          "type": "command", "command": "echo Hello, {{card-prompt}}" }"#,
//! )?;
//!
//! let project = Project::open(folder.path())?;
//! let report = project.run(Request::new("greet").prompt("world")).await?;
//! assert_eq!(report.status, Status::Completed);
//! # Ok(())
//! # }
//! ```
//!
//! This crate re-exports `md2-actions-core` and `md2-actions-runner`. A host with its own executor
//! can depend on just those two, and then compiles no tokio, HTTP client or command line.

mod cards;
mod git;
mod project;
mod rewrite;
#[cfg(feature = "serve")]
pub mod serve;
mod settings;
mod state;
mod watch;
mod workspace;

pub use md2_actions_backends as backends;
pub use md2_actions_core::*;
pub use md2_actions_runner::flow;
pub use md2_actions_runner::*;
pub use md2_actions_schema as schema;
pub use project::{Project, ProjectBuilder};
pub use settings::settings_schema;
pub use state::{HistoryQuery, RunSummary};
pub use watch::{Cause, WatchControl, WatchEvent, Watcher};

/// Runs the examples in the manual.
#[cfg(all(doctest, unix, feature = "cli"))]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => { $(#[doc = include_str!($path)] mod $name {})* };
    }

    pages! {
        readme: "../README.md",
        agents: "../docs/agents.md",
        bindings: "../docs/bindings.md",
        embedding: "../docs/embedding.md",
        executors: "../docs/executors.md",
        mcp: "../docs/mcp.md",
        models: "../docs/models.md",
        testing: "../docs/testing.md",
    }
}

fn io_refusal(what: impl std::fmt::Display, error: &std::io::Error) -> Refusal {
    let code = if error.kind() == std::io::ErrorKind::NotFound { Code::NotFound } else { Code::Io };
    Refusal::new(code, format!("{what}: {error}"))
}

/// Names the file in each reason of a refusal.
fn in_file(refusal: Refusal, file: &str) -> Refusal {
    refusal.diagnostics.into_iter().map(|it| it.in_file(file)).collect::<Vec<_>>().into()
}
