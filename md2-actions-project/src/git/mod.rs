//! What is asked of git. A repository is changed only for worktrees and for the runs' folders.

mod branches;
mod checkout;
mod index;
mod make_worktree;
mod reflog;
mod run_folders;
mod snapshot;
mod worktree_plan;
mod worktrees;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use md2_actions_backends::processes::forget_inherited_repository;

pub(crate) use branches::{BranchOwner, base_of, is_branch_name, is_maker_of, is_merged};
pub(crate) use checkout::{Checkout, current_branch};
pub(crate) use make_worktree::WorktreeMaker;
pub(crate) use reflog::Reflog;
pub(crate) use run_folders::protect_from_clean;
pub(crate) use snapshot::Snapshot;
pub(crate) use worktree_plan::WorktreePlan;
pub(crate) use worktrees::{KnownWorktrees, Worktrees};

/// This program's folder in a git folder.
pub(crate) const IN_GIT: &str = "md2-actions";

/// The mode of a submodule's entry in the index.
const SUBMODULE_MODE: &str = "160000";

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null());
    // Without this, even a read-only command may rewrite the index.
    git.env("GIT_OPTIONAL_LOCKS", "0");
    forget_inherited_repository(&mut git);
    git
}

/// What git printed, without the last line break.
fn output(git: &mut Command) -> io::Result<String> {
    let output = git.output().map_err(cannot_run)?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "git failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(output.stdout.strip_suffix(b"\n").unwrap_or(&output.stdout))
        .into_owned())
}

/// What git printed, or `None` if it exits with 1, as its queries do when they find nothing.
fn answer(git: &mut Command) -> io::Result<Option<String>> {
    let output = git.output().map_err(cannot_run)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    match output.status.code() {
        Some(0) => Ok(Some(text(&output.stdout))),
        Some(1) => Ok(None),
        _ => Err(io::Error::other(format!("git failed: {}", text(&output.stderr)))),
    }
}

fn cannot_run(error: io::Error) -> io::Error {
    io::Error::other(format!("git cannot be run: {error}"))
}
