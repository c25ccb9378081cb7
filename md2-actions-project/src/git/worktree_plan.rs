//! Works out what it takes for a branch to have a whole worktree, and changes nothing.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::branches::start_of;
use super::checkout::UNFINISHED;
use super::worktrees::Listed;
use super::{Checkout, Worktrees};

pub(crate) struct WorktreePlan {
    pub(crate) branch: String,
    /// The project's folder in the worktree.
    pub(crate) project: PathBuf,
    /// What a new branch is to be recorded as made from.
    pub(super) from: Option<String>,
    pub(super) task: Task,
}

pub(super) enum Task {
    Nothing,
    /// Finish a worktree whose making was cut short.
    Finish(Checkout),
    Add {
        top: PathBuf,
        /// Where the branch starts, if it is yet to be made.
        start: Option<String>,
        /// Worktrees that are gone, but that git still lists with this branch or folder.
        stale: Vec<PathBuf>,
    },
}

impl WorktreePlan {
    /// Fails if the worktree could not be made. A new one gets the folder `name`.
    pub(crate) fn new(
        worktrees: &Worktrees,
        branch: &str,
        name: &str,
        from: Option<&str>,
    ) -> io::Result<Self> {
        let plan = |top: &Path, task| Self {
            branch: branch.into(),
            project: worktrees.project_in(top),
            from: from.map(String::from),
            task,
        };
        match worktrees.find(branch) {
            Some((0, _)) => Err(io::Error::other(format!(
                "the branch `{branch}` is checked out in the repository itself; switch that to another"
            ))),
            Some((_, found)) if found.is_unfinished() => {
                Ok(plan(&found.top, Task::Finish(found.clone())))
            }
            Some((_, found)) => Ok(plan(&found.top, Task::Nothing)),
            None => {
                let top = folder_for(worktrees, name)?;
                let stale = stale_entries(worktrees, branch, &top)?;
                let start = start_of(worktrees.opened_top(), branch, from)?;
                Ok(plan(&top, Task::Add { top: top.clone(), start, stale }))
            }
        }
    }

    /// Whether the worktree is there, and nothing is left to do.
    pub(crate) fn is_done(&self) -> bool {
        matches!(self.task, Task::Nothing) && self.project.is_dir()
    }
}

impl Worktrees {
    /// Whether a worktree lies where this program makes them. Any other is a person's own.
    pub(crate) fn is_ours(&self, top: &Path) -> bool {
        folder_for(self, "any").is_ok_and(|ours| ours.parent() == top.parent())
    }
}

/// The folder of a new worktree, beside the main checkout.
fn folder_for(worktrees: &Worktrees, name: &str) -> io::Result<PathBuf> {
    let mut all = dunce::canonicalize(&worktrees.all[0].top)?.into_os_string();
    all.push(".worktrees");
    // Git lists real paths, and this folder may be a link to another disk.
    Ok(dunce::canonicalize(&all).unwrap_or_else(|_| all.into()).join(name))
}

/// The entries that git must forget before `branch` gets a worktree at `top`. Fails if a folder
/// that may hold someone's work would be replaced or left behind.
fn stale_entries(worktrees: &Worktrees, branch: &str, top: &Path) -> io::Result<Vec<PathBuf>> {
    let mut stale = Vec::new();
    let is_concerned =
        |listed: &&Listed| listed.top == top || listed.branch.as_deref() == Some(branch);
    for listed in worktrees.all[1..].iter().filter(is_concerned) {
        // The second reason is git's own.
        let is_unfinished = matches!(listed.lock.as_deref(), Some(UNFINISHED | "initializing"));
        if is_vacant(&listed.top, is_unfinished) {
            if listed.lock.is_some() && !is_unfinished {
                return Err(io::Error::other(format!(
                    "the worktree {} is locked, and is not there; bring it back, or use `git worktree unlock`",
                    listed.top.display()
                )));
            }
            stale.push(listed.top.clone());
        } else {
            check_linked(&listed.top)?;
        }
    }
    if stale.iter().any(|stale| stale == top) || is_vacant(top, false) {
        return Ok(stale);
    }
    check_linked(top)?;
    Err(io::Error::other(format!(
        "{} is in the way, and is not on the branch `{branch}`",
        top.display()
    )))
}

/// Whether a folder is missing or empty. An unfinished worktree may have got as far as its `.git`.
fn is_vacant(folder: &Path, is_unfinished: bool) -> bool {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().all(|entry| is_unfinished && entry.file_name() == ".git"),
        Err(_) => folder.symlink_metadata().is_err(),
    }
}

/// Fails for a worktree whose `.git` leads nowhere.
fn check_linked(top: &Path) -> io::Result<()> {
    if top.join(".git").is_file() && Checkout::at(top).is_none() {
        return Err(io::Error::other(format!(
            "the worktree {} has lost its repository; if that was moved, use `git worktree repair` with this path, and else remove the folder",
            top.display()
        )));
    }
    Ok(())
}
