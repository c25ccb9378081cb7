//! The stock plugins of md2-actions: executors, tools and the export of traces. They run on tokio, and each is a feature.
//!
//! ```
//! # #[cfg(all(unix, feature = "shell"))]
//! # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
//! use md2_actions_backends::Shell;
//! use md2_actions_core::{Catalog, Host};
//! use md2_actions_runner::{Request, Runner};
//!
//! let echo = r#"{ "id": "echo", "label": "Echo", "description": "Says it back.",
//!                 "type": "command", "command": "printf %s {{card-prompt}}" }"#;
//! let catalog = Catalog::from_texts(Host::new(), [("echo.json", echo)]);
//! let runner = Runner::builder().executor(Shell::new()).build();
//!
//! let report = runner.run(&catalog, Request::new("echo").prompt("$(date); stays text")).await.unwrap();
//! assert_eq!(report.output, "$(date); stays text");
//! # });
//! ```

// With some features off, parts of the shared code are unused.
#![cfg_attr(
    not(all(
        feature = "acp",
        feature = "api",
        feature = "claude",
        feature = "codex",
        feature = "mcp",
        feature = "plain",
        feature = "program",
        feature = "shell"
    )),
    allow(dead_code, unused_imports)
)]

mod agent;
#[cfg(feature = "files")]
mod files;
#[cfg(any(feature = "api", feature = "mcp", feature = "otlp"))]
mod http;
#[cfg(any(feature = "files", feature = "mcp"))]
mod image;
mod mcp;
#[cfg(feature = "otlp")]
mod otlp;
#[cfg(feature = "files")]
mod private;
mod process;
#[cfg(feature = "program")]
mod program;
mod secrets;
#[cfg(feature = "shell")]
mod shell;
#[cfg(any(feature = "api", feature = "mcp"))]
mod variables;

pub use agent::{AgentSettings, Protocol, Protocols};
#[cfg(feature = "files")]
pub use files::FileTools;
pub use mcp::McpSettings;
#[cfg(feature = "otlp")]
pub use otlp::Otlp;
#[cfg(feature = "program")]
pub use program::ProgramTool;
#[cfg(feature = "shell")]
pub use shell::Shell;

/// What the programs of a run inherit, and how to find and end them from another process.
pub mod processes {
    pub use crate::process::{forget_inherited_repository, outer_runs, stop_orphans};
}
