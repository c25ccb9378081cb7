use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{git, git_folder, output};

/// The checkouts of a repository.
pub(crate) struct Worktrees(io::Result<Vec<Worktree>>);

struct Worktree {
    top: PathBuf,
    /// The project's folder in this checkout, if it has one.
    project: Option<PathBuf>,
    /// Absent while `HEAD` is detached.
    branch: Option<String>,
}

/// An operation that takes a checkout off its branch until it ends.
struct Detour {
    name: &'static str,
    /// The file in which git notes the branch to return to.
    note: &'static str,
    remedy: &'static str,
}

const DETOURS: [Detour; 3] = [
    Detour { name: "rebase", note: "rebase-merge/head-name", remedy: "continue or abort it" },
    Detour { name: "rebase", note: "rebase-apply/head-name", remedy: "continue or abort it" },
    Detour { name: "bisect", note: "BISECT_START", remedy: "end it with `git bisect reset`" },
];

impl Worktrees {
    pub(crate) fn list(root: &Path) -> Self {
        Self(list(root))
    }

    /// The project's folder in the checkout of `branch`.
    pub(crate) fn on_branch(&self, branch: &str) -> io::Result<PathBuf> {
        let missing = format!("no worktree is on the branch `{branch}`");
        let worktrees =
            self.0.as_ref().map_err(|error| io::Error::other(format!("{missing}: {error}")))?;
        let mut on_branch =
            worktrees.iter().filter(|worktree| worktree.branch.as_deref() == Some(branch));
        if let Some(project) = on_branch.find_map(|worktree| worktree.project.clone()) {
            return Ok(project);
        }
        match worktrees.iter().find_map(|worktree| worktree.why_it_left(branch)) {
            Some(cause) => Err(io::Error::other(format!("{missing}: {cause}"))),
            None => Err(io::Error::other(missing)),
        }
    }

    fn all(&self) -> &[Worktree] {
        self.0.as_deref().unwrap_or_default()
    }

    /// Whether a checkout that is still there is on `branch`, or will return to it.
    pub(super) fn holds(&self, branch: &str) -> bool {
        self.all().iter().any(|worktree| worktree.holds(branch))
    }

    /// The position of the checkout of `branch` among the linked worktrees, from 1. Git lists the
    /// main checkout first.
    pub(super) fn number_of(&self, branch: &str) -> io::Result<usize> {
        let place = self.all().iter().position(|worktree| worktree.holds(branch));
        place.filter(|&place| place > 0).ok_or_else(|| {
            io::Error::other(format!("the branch `{branch}` is checked out in the repository itself; switch that to another"))
        })
    }

    /// The top folder of the main checkout, given that of any checkout. Git's list is used only
    /// from a linked worktree, because it has the wrong path for a submodule.
    pub(super) fn main_top<'a>(&'a self, own_top: &'a Path) -> &'a Path {
        match self.all() {
            [main, linked @ ..] if linked.iter().any(|worktree| worktree.top == own_top) => {
                &main.top
            }
            _ => own_top,
        }
    }
}

fn list(root: &Path) -> io::Result<Vec<Worktree>> {
    let prefix = output(git(root).args(["rev-parse", "--show-prefix"]))?;
    let listing = output(git(root).args(["worktree", "list", "--porcelain", "-z"]))?;
    Ok(listing.split("\0\0").filter_map(|record| Worktree::read(record, &prefix)).collect())
}

impl Worktree {
    fn read(record: &str, prefix: &str) -> Option<Self> {
        let field = |name| record.split('\0').find_map(|line| line.strip_prefix(name));
        let top = PathBuf::from(field("worktree ")?);
        let project = dunce::canonicalize(top.join(prefix)).ok();
        Some(Self { top, project, branch: field("branch refs/heads/").map(String::from) })
    }

    fn holds(&self, branch: &str) -> bool {
        (self.branch.as_deref() == Some(branch) && self.top.join(".git").exists())
            || self.why_it_left(branch).is_some()
    }

    /// Explains that this checkout is off `branch` only for a while, if that is so.
    fn why_it_left(&self, branch: &str) -> Option<String> {
        if self.branch.is_some() {
            return None;
        }
        let state = git_folder(&self.top)?;
        let Detour { name, remedy, .. } = DETOURS.iter().find(|detour| {
            let note = fs::read_to_string(state.join(detour.note)).unwrap_or_default();
            note.strip_prefix("refs/heads/").unwrap_or(&note).trim_end() == branch
        })?;
        Some(format!("a {name} of it is under way in {}; {remedy}", self.top.display()))
    }
}
