//! What is asked of git. Only [`NewWorktree`] changes a repository.

mod index;
mod new_worktree;
mod reflog;
mod snapshot;
mod worktrees;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use md2_actions_backends::internal::forget_inherited_repository;

pub(crate) use new_worktree::NewWorktree;
pub(crate) use reflog::Reflog;
pub(crate) use snapshot::Snapshot;
pub(crate) use worktrees::Worktrees;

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
    let output =
        git.output().map_err(|error| io::Error::other(format!("git cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "git failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(output.stdout.strip_suffix(b"\n").unwrap_or(&output.stdout))
        .into_owned())
}

/// The top folder of the checkout that `folder` lies in.
pub(crate) fn checkout_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// Where git keeps the state of the checkout whose top folder this is.
pub(crate) fn git_folder(checkout: &Path) -> Option<PathBuf> {
    let dot_git = checkout.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    let pointer = fs::read_to_string(dot_git).ok()?;
    Some(checkout.join(pointer.strip_prefix("gitdir:")?.trim()))
}
