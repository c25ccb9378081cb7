//! A project of md2-actions on disk: its settings, cards, worktrees, runs and automation.
//!
//! Everything on a project is a method of [`Project`]. The crate `md2-actions` re-exports all of this.

mod cards;
mod copying;
mod file_lock;
mod git;
mod project;
mod rewrite;
mod runs;
mod settings;
mod state;
mod timetable;
mod watch;
mod workspace;

pub mod wording;

use std::io;
use std::path::Path;

use md2_actions_core::{Code, Refusal};

pub use project::{Project, ProjectBuilder, WorktreeSummary};
pub use runs::{Backpressure, Followed, Follower, ListedRun, RunList, Runs};
pub use settings::{plugin_schema, settings_files, settings_schema};
pub use state::{HistoryQuery, RunSummary};
pub use timetable::{RecurringRun, Schedule, ScheduleStatus, ScheduleTrigger, Schedules};
pub use watch::{Cause, WatchControl, WatchEvent, Watcher};

fn io_refusal(what: impl std::fmt::Display, error: &io::Error) -> Refusal {
    let code = if error.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Io };
    Refusal::new(code, format!("{what}: {error}"))
}

/// Names the file in an error.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
