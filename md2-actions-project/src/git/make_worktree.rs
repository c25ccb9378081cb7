//! Makes a worktree whole, or not at all.
//!
//! A worktree is locked with the reason [`UNFINISHED`] from its first moment until its files,
//! its hook and its submodules are done. So one that a killed process has left is never taken for
//! whole.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::IN_GIT;
use super::branches::{is_maker, record_base, record_maker, record_user};
use super::checkout::UNFINISHED;
use super::worktree_plan::Task;
use super::{
    Checkout, SUBMODULE_MODE, WorktreePlan, Worktrees, answer, cannot_run, current_branch, git,
    output,
};
use crate::file_lock::FileLock;

/// The sole right to make worktrees of a repository, among all processes.
pub(crate) struct WorktreeMaker {
    opened: Checkout,
    lock: FileLock,
    /// The variables that git, and so its hooks, must not inherit.
    withheld_env: Vec<String>,
}

impl WorktreeMaker {
    /// Waits until nobody else makes a worktree of the repository that `root` lies in.
    pub(crate) fn wait(root: &Path, withheld_env: Vec<String>) -> io::Result<Self> {
        let opened = Checkout::around(root)
            .ok_or_else(|| io::Error::other("the project is in no git repository"))?;
        let folder = opened.common_folder().join(IN_GIT);
        fs::create_dir_all(&folder)?;
        Ok(Self { lock: FileLock::at(&folder.join("worktrees.lock"))?, opened, withheld_env })
    }

    /// Carries out a plan that was made while this right was held.
    pub(crate) fn make(&self, plan: &WorktreePlan) -> io::Result<()> {
        match &plan.task {
            Task::Nothing => record_user(&self.opened, &plan.branch)?,
            Task::Finish(checkout) => self.finish(checkout)?,
            Task::Add { top, start, stale } => {
                stale.iter().try_for_each(|top| self.forget(top))?;
                let (branch, start) = (&plan.branch, start.as_deref());
                self.add(top, branch, start).inspect_err(|_| self.undo_add(top, branch, start))?;
                record_maker(&self.opened, branch)?;
                if let Some(start) = start {
                    let base = plan.from.clone().or_else(|| current_branch(&self.opened.top));
                    record_base(&self.opened.top, branch, base.as_deref().unwrap_or(start))?;
                }
            }
        }
        // The worktree lacks the project's folder if no file in it has been committed yet.
        fs::create_dir_all(&plan.project)
    }

    /// Removes the worktree of `branch` if it has one, unless that would lose any work.
    pub(crate) fn remove_clean(&self, worktrees: &Worktrees, branch: &str) -> io::Result<()> {
        let Some((number, checkout)) = worktrees.find(branch) else { return Ok(()) };
        if number == 0 || checkout.top == self.opened.top {
            return Err(io::Error::other("it is the opened repository, or its main checkout"));
        }
        if !worktrees.is_ours(&checkout.top) {
            return Err(io::Error::other(format!(
                "{} was not made by a run; use `git worktree remove`",
                checkout.top.display()
            )));
        }
        if is_maker(&self.opened, branch)? == Some(false) {
            return Err(io::Error::other(format!(
                "another checkout has had runs in {}, which may not have ended; use `git worktree remove`",
                checkout.top.display()
            )));
        }
        worktrees.check_no_operation(branch)?;
        let files = checkout.uncommitted_files()?;
        if !files.is_empty() {
            const SHOWN: usize = 20;
            let more = if files.len() > SHOWN {
                format!(", and {} more", files.len() - SHOWN)
            } else {
                String::new()
            };
            let shown = files[..files.len().min(SHOWN)].join(", ");
            return Err(io::Error::other(format!(
                "{} has uncommitted files: {shown}{more}",
                checkout.top.display()
            )));
        }
        self.run(git(&self.opened.top).args(["worktree", "remove"]).arg(&checkout.top))
    }

    /// Takes a worktree whose folder is missing or empty out of git's list.
    fn forget(&self, top: &Path) -> io::Result<()> {
        // Git refuses a folder that is there, but is no valid worktree.
        let _ = fs::remove_file(top.join(".git"));
        let _ = fs::remove_dir(top);
        self.remove(top)
    }

    fn add(&self, top: &Path, branch: &str, start: Option<&str>) -> io::Result<()> {
        let mut add = git(&self.opened.top);
        // `--force`, since a copy of a repository lists the original's worktree on the branch.
        add.args(["worktree", "add", "--quiet", "--force", "--lock", "--reason", UNFINISHED]);
        match start {
            None => add.arg(top).arg(branch),
            // A remote's branch is tracked, and a commit is not.
            Some(start) => add.args(["-b", branch]).arg(top).arg(start),
        };
        if let Some(printed) = self.failure_of(&mut add)? {
            // Git removes the worktree again after any failure but the hook's.
            let is_checked_out = Checkout::at(top).is_some_and(|checkout| checkout.has_index());
            return Err(if is_checked_out { hook_failed(&printed) } else { git_failed(&printed) });
        }
        self.add_submodules(&self.opened.top, top)?;
        self.unlock(top)
    }

    /// Removes what a failed `add` has left. If that fails too, the lock still marks it unfinished.
    fn undo_add(&self, top: &Path, branch: &str, start: Option<&str>) {
        if let Some(checkout) = Checkout::at(top).filter(Checkout::is_unfinished) {
            // Without an index, a worktree that is only half removed gets all its files again.
            let _ = fs::remove_file(checkout.git_folder.join("index"));
            let _ = self.remove(top);
        }
        if let Some(start) = start {
            // A branch that has moved since holds somebody's commit.
            let id = |name: &str| output(git(&self.opened.top).args(["rev-parse", name])).ok();
            if id(&format!("refs/heads/{branch}")) == id(start) {
                let _ = self.run(git(&self.opened.top).args(["branch", "-D", branch]));
            }
        }
        if let Some(all) = top.parent() {
            let _ = fs::remove_dir(all);
        }
    }

    /// Does what `add` did not get to. It works in place, since a person may have saved files there.
    fn finish(&self, checkout: &Checkout) -> io::Result<()> {
        let top = &checkout.top;
        if !checkout.has_index() {
            let _ = fs::remove_file(checkout.git_folder.join("index.lock"));
            self.run(git(top).args(["reset", "--quiet", "--hard", "--no-recurse-submodules"]))?;
        }
        self.run_hook(top)?;
        self.add_submodules(&self.opened.top, top)?;
        self.unlock(top)
    }

    /// Runs the `post-checkout` hook as `git worktree add` does: with zeros for the old `HEAD`,
    /// which is how a hook knows a new worktree.
    fn run_hook(&self, top: &Path) -> io::Result<()> {
        // There is no `git hook run` before git 2.36. An alias gets git's shell on every system.
        const ALIAS: &str = r#"alias.md2-actions-hook=!f() { test -x "$1" || exit 0; unset GIT_DIR GIT_WORK_TREE; "$@"; }; f"#;

        let question = ["rev-parse", "--git-path", "hooks/post-checkout"];
        let hook = self.opened.top.join(output(git(&self.opened.top).args(question))?);
        let head = output(git(top).args(["rev-parse", "HEAD"]))?;
        let mut run = git(top);
        run.args(["-c", ALIAS, "md2-actions-hook"]).arg(hook);
        run.args([&"0".repeat(head.len()), &head, "1"]);
        self.failure_of(&mut run)?.map_or(Ok(()), |printed| Err(hook_failed(&printed)))
    }

    /// Checks out each submodule of `top` that is checked out in `source`, and those inside it.
    fn add_submodules(&self, source: &Path, top: &Path) -> io::Result<()> {
        for (path, commit) in submodules(top)? {
            let (source, folder) = (source.join(&path), top.join(&path));
            // A sparse checkout has no folder for the submodules that it leaves out.
            if Checkout::at(&source).is_none() || !folder.is_dir() {
                continue;
            }
            self.clone_submodule(&source, &folder, &commit).map_err(|error| {
                io::Error::other(format!(
                    "the submodule {} cannot be checked out at {commit}: {error}",
                    source.display()
                ))
            })?;
            // This lets `git submodule` see it. It fails if `.gitmodules` has no entry for it.
            let init = ["--literal-pathspecs", "submodule", "--quiet", "init", "--"];
            self.failure_of(git(top).args(init).arg(&path))?;
            self.add_submodules(&source, &folder)?;
        }
        Ok(())
    }

    /// Clones the opened repository's own copy, which needs no network and has the commits that
    /// were never pushed.
    fn clone_submodule(&self, source: &Path, folder: &Path, commit: &str) -> io::Result<()> {
        match Checkout::at(folder) {
            // The hook, or an earlier try, has done it.
            Some(checkout) if checkout.has_index() => return Ok(()),
            Some(_) => {
                fs::remove_dir_all(folder)?;
                fs::create_dir(folder)?;
            }
            None => {}
        }
        let clone = ["clone", "--quiet", "--no-checkout", "--origin", "origin", "--"];
        self.run(git(folder).args(clone).arg(source).arg("."))?;
        if let Some(url) = answer(git(source).args(["config", "remote.origin.url"]))? {
            self.run(git(folder).args(["config", "--", "remote.origin.url", &url]))?;
        }
        self.run(git(folder).args([
            "checkout",
            "--quiet",
            "--no-recurse-submodules",
            "--detach",
            commit,
        ]))
    }

    fn unlock(&self, top: &Path) -> io::Result<()> {
        self.run(git(&self.opened.top).args(["worktree", "unlock"]).arg(top))
    }

    fn remove(&self, top: &Path) -> io::Result<()> {
        // A locked worktree takes `--force` twice.
        self.run(git(&self.opened.top).args(["worktree", "remove", "--force", "--force"]).arg(top))
    }

    fn run(&self, git: &mut Command) -> io::Result<()> {
        self.failure_of(git)?.map_or(Ok(()), |printed| Err(git_failed(&printed)))
    }

    /// Runs a git that changes something. If it fails, returns what it printed.
    fn failure_of(&self, git: &mut Command) -> io::Result<Option<String>> {
        for name in &self.withheld_env {
            git.env_remove(name);
        }
        // With the lock's file as its input, a git that outlives this process keeps the lock.
        git.stdin(self.lock.share()?);
        // A pipe would stay open for as long as anything that a hook leaves in the background.
        let mut log = tempfile::tempfile()?;
        git.stdout(log.try_clone()?).stderr(log.try_clone()?);
        if git.status().map_err(cannot_run)?.success() {
            return Ok(None);
        }
        let mut printed = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut printed)?;
        Ok(Some(last_lines(&String::from_utf8_lossy(&printed))))
    }
}

/// The path and the commit of each submodule in a checkout's index.
fn submodules(top: &Path) -> io::Result<Vec<(PathBuf, String)>> {
    if !top.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let entries = output(git(top).args(["ls-files", "-z", "--stage"]))?;
    let submodule = |entry: &str| {
        let (content, path) = entry.strip_prefix(SUBMODULE_MODE)?.split_once('\t')?;
        Some((path.into(), content.split_whitespace().next()?.into()))
    };
    Ok(entries.split('\0').filter_map(submodule).collect())
}

/// The end of what a program printed. A hook that installs packages prints thousands of lines.
fn last_lines(printed: &str) -> String {
    const SHOWN: usize = 20;
    let lines: Vec<_> = printed.trim().lines().collect();
    lines[lines.len().saturating_sub(SHOWN)..].join("\n")
}

fn git_failed(printed: &str) -> io::Error {
    io::Error::other(format!("git failed: {printed}"))
}

fn hook_failed(printed: &str) -> io::Error {
    let colon = if printed.is_empty() { "" } else { ": " };
    io::Error::other(format!("git's `post-checkout` hook failed{colon}{printed}"))
}
