//! What is asked of git. Nothing here changes a repository.

mod reflog;
mod snapshot;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) use reflog::Reflog;
pub(crate) use snapshot::Snapshot;

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A hook that starts us has set these for its own repository.
    git.current_dir(folder)
        .stdin(Stdio::null())
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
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

/// Each branch that is checked out, with the project's folder in that checkout.
pub(crate) struct Worktrees(io::Result<Vec<(String, PathBuf)>>);

impl Worktrees {
    pub(crate) fn list(root: &Path) -> Self {
        let list = || {
            let prefix = output(git(root).args(["rev-parse", "--show-prefix"]))?;
            let listing = output(git(root).args(["worktree", "list", "--porcelain", "-z"]))?;
            let worktree = |record: &str| {
                let field = |name| record.split('\0').find_map(|line| line.strip_prefix(name));
                let folder =
                    dunce::canonicalize(Path::new(field("worktree ")?).join(&prefix)).ok()?;
                Some((field("branch refs/heads/")?.to_owned(), folder))
            };
            Ok(listing.split("\0\0").filter_map(worktree).collect())
        };
        Self(list())
    }

    pub(crate) fn on_branch(&self, branch: &str) -> io::Result<PathBuf> {
        let missing = format!("no worktree is on the branch `{branch}`");
        let worktrees =
            self.0.as_ref().map_err(|error| io::Error::other(format!("{missing}: {error}")))?;
        worktrees
            .iter()
            .find(|it| it.0 == branch)
            .map(|it| it.1.clone())
            .ok_or_else(|| io::Error::other(missing))
    }
}
