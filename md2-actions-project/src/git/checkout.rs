//! What git's own files say about a checkout. Reading them costs far less than starting git.

use std::fs;
use std::path::{Path, PathBuf};

use super::{git, output};

/// The reason of the lock that a worktree has for as long as it is being made.
pub(super) const UNFINISHED: &str = "md2-actions has not finished making it";

/// A repository's main checkout, or one of its linked worktrees.
#[derive(Debug, Clone)]
pub(crate) struct Checkout {
    pub(crate) top: PathBuf,
    /// Where git keeps this checkout's own state, such as its `HEAD` and index.
    pub(crate) git_folder: PathBuf,
}

/// An operation that detaches `HEAD`, and returns to the branch when it ends.
pub(super) struct Operation {
    pub(super) name: &'static str,
    pub(super) remedy: &'static str,
    pub(super) branch: String,
}

/// The branch of the checkout that the absolute `folder` lies in. One that is being rebased or
/// bisected counts.
pub(crate) fn current_branch(folder: &Path) -> Option<String> {
    Checkout::around(folder)?.branch_of(folder)
}

impl Checkout {
    /// The checkout that `folder` lies in.
    pub(crate) fn around(folder: &Path) -> Option<Self> {
        Self::at(folder.ancestors().find(|folder| folder.join(".git").exists())?)
    }

    /// The branch that a folder of this checkout is on. One that is gone has none.
    pub(crate) fn branch_of(&self, folder: &Path) -> Option<String> {
        folder.is_dir().then(|| self.head().or_else(|| Some(self.operation()?.branch)))?
    }

    /// The checkout whose top folder this is.
    pub(super) fn at(top: &Path) -> Option<Self> {
        let mut git_folder = top.join(".git");
        if !git_folder.is_dir() {
            git_folder = top.join(read_line(&git_folder)?.strip_prefix("gitdir:")?.trim_start());
        }
        Some(Self { top: top.into(), git_folder: dunce::canonicalize(git_folder).ok()? })
    }

    /// The git folder that all of the repository's checkouts share.
    pub(crate) fn common_folder(&self) -> PathBuf {
        self.read("commondir")
            .and_then(|path| dunce::canonicalize(self.git_folder.join(path)).ok())
            .unwrap_or_else(|| self.git_folder.clone())
    }

    /// Whether this is a copy of a linked worktree, which points to the original's git folder.
    #[cfg(unix)]
    pub(crate) fn is_copy(&self) -> bool {
        let Some(registered) = self.read("gitdir") else { return false };
        dunce::canonicalize(self.git_folder.join(registered))
            .is_ok_and(|original| original != self.top.join(".git"))
    }

    /// Whether this worktree is still being made, or whoever made it was killed.
    pub(super) fn is_unfinished(&self) -> bool {
        // Git locks a worktree too while it checks out the files, and writes the index last.
        self.read("locked").is_some_and(|reason| reason == UNFINISHED || !self.has_index())
    }

    /// The files that are changed or new, and that git does not ignore.
    pub(crate) fn uncommitted_files(&self) -> std::io::Result<Vec<String>> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ];
        Ok(output(git(&self.top).args(status))?
            .split('\0')
            .filter_map(|entry| entry.get(3..))
            .map(String::from)
            .collect())
    }

    /// The file that says that a worktree's `setup` has succeeded. Git removes it with the worktree.
    pub(crate) fn setup_mark(&self) -> PathBuf {
        self.git_folder.join("md2-actions-set-up")
    }

    pub(super) fn has_index(&self) -> bool {
        self.git_folder.join("index").exists()
    }

    /// The branch that `HEAD` is on, unless it is detached.
    fn head(&self) -> Option<String> {
        let head = self.read("HEAD")?;
        let mut name = head.strip_prefix("ref:")?.trim_start().to_owned();
        // Where refs are kept in a reftable, the file is a dummy, and only git can tell.
        if name == "refs/heads/.invalid" {
            name = output(git(&self.top).args(["symbolic-ref", "--quiet", "HEAD"])).ok()?;
        }
        name.strip_prefix("refs/heads/").map(String::from)
    }

    /// The rebase or bisect of a branch that is under way.
    pub(super) fn operation(&self) -> Option<Operation> {
        let rebased = ["rebase-merge/head-name", "rebase-apply/head-name"]
            .iter()
            .find_map(|file| self.read(file)?.strip_prefix("refs/heads/").map(String::from));
        if let Some(branch) = rebased {
            return Some(Operation { name: "rebase", remedy: "continue or abort it", branch });
        }
        // A bisect that began on a detached `HEAD` notes the commit instead.
        let branch = self.read("BISECT_START").filter(|start| !is_commit_id(start))?;
        Some(Operation { name: "bisect", remedy: "end it with `git bisect reset`", branch })
    }

    fn read(&self, file: &str) -> Option<String> {
        read_line(&self.git_folder.join(file))
    }
}

fn read_line(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_end_matches(['\n', '\r']).into())
}

fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_current_branch_is_the_one_that_the_checkout_is_on_or_will_return_to() {
        let start = "git init -q -b main . && git config user.name T && git config user.email t@t \
            && mkdir sub && for n in 1 2 3; do echo $n >sub/f && git add . && git commit -qm $n; done";
        let rebase = "git -c sequence.editor='echo break >' rebase -qi HEAD~";
        let module = "git -c protocol.file.allow=always submodule -q add ./ in && git -C in checkout -qb own";
        for (script, folder, branch) in [
            ("true", "sub", Some("main")),
            ("true", "gone", None),
            ("rm -rf .git", "sub", None),
            ("git checkout -q --orphan né/w", ".", Some("né/w")),
            ("git checkout -q --detach", ".", None),
            ("git worktree add -qb topic tree", "tree/sub", Some("topic")),
            (module, "in/sub", Some("own")),
            (rebase, ".", Some("main")),
            (&format!("git checkout -q --detach && {rebase}"), ".", None),
            ("git bisect start HEAD HEAD~2", ".", Some("main")),
            ("git checkout -q --detach && git bisect start HEAD HEAD~2", ".", None),
        ] {
            let root = tempfile::tempdir().unwrap();
            let mut shell = Command::new("sh");
            shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&root);
            output(shell.args(["-c", &format!("{start} && {script}")])).unwrap();
            assert_eq!(current_branch(&root.path().join(folder)).as_deref(), branch, "{script}");
        }
    }
}
