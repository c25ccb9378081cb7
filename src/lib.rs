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
//! The modules here hold all of `md2-actions-core` and `md2-actions-runner`. A host with its own
//! executor can depend on just those two, and then compiles no tokio, HTTP client or command line.

/// The stock executors and tools. A host without a [`Project`] can put them together by itself:
///
/// ```
/// use md2_actions::backends::AgentSettings;
/// use md2_actions::{Host, Router, Runner};
///
/// let mut mine = AgentSettings::new("mine");
/// mine.command = vec!["./ask.sh".into()];
/// assert!(mine.faults().is_empty());
///
/// let host = Host::new().agent(mine.profile()).with_default_agent("mine");
/// let router = Router::new().agent("mine", mine.executor(".".as_ref()));
/// let runner = Runner::builder().executor(router).build();
/// ```
pub use md2_actions_backends as backends;
#[cfg(feature = "cli")]
pub use md2_actions_cli as cli;
pub use md2_actions_core::format;
#[cfg(feature = "lsp")]
pub use md2_actions_lsp as lsp;
#[cfg(feature = "mcp-server")]
pub use md2_actions_mcp as mcp_server;
pub use md2_actions_project::{Project, ProjectBuilder, settings_schema};
#[cfg(feature = "testing")]
pub use md2_actions_runner::testing;
pub use md2_actions_runner::{async_trait, edit, flow, journal, media, policy, remote, typed};
pub use md2_actions_schema as schema;
#[cfg(feature = "serve")]
pub use md2_actions_serve as serve;

// The names that most programs need. The others are only in their modules.
#[doc(no_inline)]
pub use self::{
    automation::Watcher,
    catalog::{Catalog, Draft, Host, Limits},
    context::{Context, ContextKind},
    diagnostic::{Code, Diagnostic, Refusal},
    executor::{
        Ability, Call, CommandLine, ErrorKind, Executor, Next, Output, Progress, Router, Step,
        StepError, Support, Unsupported, Work, executor_fn,
    },
    menu::{Form, Popup},
    plugin::{Layer, Plugin, Registry, Tool},
    run::{Control, Event, Report, Request, Run, Runner, Status, ToolOutcome, Usage},
    storage::{Clock, Folders},
    tools::{ToolBackend, ToolCall, ToolError, ToolInfo, Tools},
    typed::{RunError, TypedAction},
};

/// The model of an action, which every file format is read into.
pub mod action {
    pub use md2_actions_core::{
        Action, AgentBody, AgentChoice, AppliesTo, AutoFinish, Body, CommandBody, Condition,
        ConditionError, Field, Format, Generate, Kind, Match, Origin, Param, ParamKind,
        ParamOption, PermissionMode, Phase, Phrase, Placeholder, PluginTool, Recurrence, Retry,
        Rule, Scope, SpeedMode, Template, ThinkingLevel, ToolBody, ToolLimit, ToolName, Type,
    };
}

/// Runs that start themselves: triggers and schedules.
pub mod automation {
    pub use md2_actions_project::{
        Cause, RecurringRun, Schedule, ScheduleStatus, ScheduleTrigger, Schedules, WatchControl,
        WatchEvent, Watcher,
    };
}

/// A project's actions, what they are checked against, and changes to them.
pub mod catalog {
    pub use md2_actions_core::{
        Absence, AgentProfile, Catalog, Draft, Entry, Host, Limits, Sources,
    };
}

/// Contexts: the card, files, folder or project that an action is started on.
pub mod context {
    pub use md2_actions_core::{Card, Context, ContextKind};
}

/// Errors and warnings, with their codes and places in files.
pub mod diagnostic {
    pub use md2_actions_core::{Code, Diagnostic, Refusal, Severity};
}

/// Executors, which run commands and prompts.
pub mod executor {
    pub use md2_actions_core::{CommandLine, PosixScript};
    pub use md2_actions_runner::{
        Ability, Attempt, Call, Conversation, ErrorKind, Executor, Next, Output, Progress, Prompt,
        Router, Secrets, Step, StepError, StepLink, Support, Turn, Unsupported, Work, executor_fn,
    };
}

/// The menus, popups and forms that an editor shows before a run.
pub mod menu {
    pub use md2_actions_runner::{Blocker, Form, FormArg, Link, MenuEntry, Popup};
}

/// Plugins, and the parts that only they bring.
pub mod plugin {
    pub use md2_actions_core::ToolSpec;
    pub use md2_actions_project::plugin_schema;
    pub use md2_actions_runner::registry::{AgentEntry, Observer, Parts};
    pub use md2_actions_runner::{Layer, Plugin, Registry, Store, Tool};
}

/// Starting a run, following it, and its report.
pub mod run {
    pub use md2_actions_project::{
        Backpressure, Followed, Follower, ListedRun, RunList, Runs, wording,
    };
    pub use md2_actions_runner::{
        Batch, Channel, Commit, Control, Event, Events, ForEach, Observer, Obstacle, ParamValue,
        PlannedStep, RecordEvent, Report, Request, Resume, Run, Runner, RunnerBuilder, Status,
        StepReport, StepStatus, ToolOutcome, Usage,
    };
}

/// The traits and types through which the runner reaches files, locks and the clock, and the list
/// of past runs.
pub mod storage {
    pub use md2_actions_project::{HistoryQuery, RunSummary};
    pub use md2_actions_runner::{
        Changes, Clock, Folders, LockGuard, Locks, Observation, SystemClock, Timestamp, Workspace,
    };
}

/// Tools, and the backends that supply them.
pub mod tools {
    pub use md2_actions_runner::{OfferedTool, ToolBackend, ToolCall, ToolError, ToolInfo, Tools};
}

/// Runs the examples in the manual.
#[cfg(all(doctest, unix, feature = "cli"))]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => { $(#[doc = include_str!($path)] mod $name {})* };
    }

    pages! {
        readme: "../README.md",
        bindings: "../docs/bindings.md",
        embedding: "../docs/embedding.md",
        executors: "../docs/executors.md",
        extending: "../docs/extending.md",
        mcp: "../docs/mcp.md",
        models: "../docs/models.md",
        test_kit: "../docs/test-kit.md",
        testing: "../docs/testing.md",
    }
}
