//! Finds the checkout that is on a branch.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Checkout, current_branch, git, output};

/// The checkouts of a repository, as git listed them at one moment.
pub(crate) struct Worktrees {
    opened: Checkout,
    /// The project's folder, from the top of a checkout.
    prefix: PathBuf,
    /// The main checkout comes first.
    pub(super) all: Vec<Listed>,
}

/// An entry of git's list.
pub(super) struct Listed {
    pub(super) top: PathBuf,
    /// The branch that it is on, or that a rebase or a bisect will return it to.
    pub(super) branch: Option<String>,
    pub(super) is_detached: bool,
    /// The reason of its lock, if it is locked.
    pub(super) lock: Option<String>,
    /// Absent if the folder is gone, or is no checkout of this repository. A copy of a repository
    /// lists the worktrees of the original.
    pub(super) checkout: Option<Checkout>,
}

impl Worktrees {
    pub(crate) fn list(root: &Path) -> io::Result<Self> {
        let opened = Checkout::around(root)
            .ok_or_else(|| io::Error::other("the project is in no git repository"))?;
        // There is no `-z` before git 2.36.
        let ask = || output(git(root).args(["worktree", "list", "--porcelain"]));
        let listing = ask().or_else(|_| {
            // Git fails if it comes upon a worktree that another git is registering just then.
            std::thread::sleep(Duration::from_millis(50));
            ask()
        })?;
        let common = opened.common_folder();
        let records = listing.strip_prefix("worktree ").unwrap_or(&listing).split("\n\nworktree ");
        let mut all: Vec<_> = records.map(|record| Listed::read(record, &common)).collect();
        if opened.git_folder == common {
            // For a submodule, git lists the git folder in place of the checkout.
            all[0].top.clone_from(&opened.top);
            all[0].checkout = Some(opened.clone());
        }
        for listed in all.iter_mut().filter(|listed| listed.is_detached) {
            let operation = listed.checkout.as_ref().and_then(Checkout::operation);
            listed.branch = operation.map(|operation| operation.branch);
        }
        let prefix = root.strip_prefix(&opened.top).map_err(io::Error::other)?.into();
        Ok(Self { opened, prefix, all })
    }

    /// The top folder of the checkout that the project was opened in.
    pub(crate) fn opened_top(&self) -> &Path {
        &self.opened.top
    }

    /// The project's folder in the whole checkout that is on `branch`.
    pub(crate) fn on_branch(&self, branch: &str) -> io::Result<PathBuf> {
        let missing = format!("no worktree is on the branch `{branch}`");
        let Some((_, checkout)) = self.find(branch) else { return Err(io::Error::other(missing)) };
        let top = checkout.top.display();
        if checkout.is_unfinished() {
            return Err(io::Error::other(format!(
                "{missing}: {top} is only half made, and a run with `createWorkTree` finishes it"
            )));
        }
        dunce::canonicalize(self.project_in(&checkout.top)).map_err(|_| {
            let prefix = self.prefix.display();
            io::Error::other(format!("the worktree {top} lacks the project's folder, {prefix}"))
        })
    }

    /// Fails if a rebase or a bisect of `branch` is under way, which a new run would disturb.
    pub(crate) fn check_no_operation(&self, branch: &str) -> io::Result<()> {
        let Some((number, checkout)) = self.find(branch) else { return Ok(()) };
        match checkout.operation().filter(|_| self.all[number].is_detached) {
            None => Ok(()),
            Some(operation) => Err(io::Error::other(format!(
                "no worktree is on the branch `{branch}`: a {} of it is under way in {}; {}",
                operation.name,
                checkout.top.display(),
                operation.remedy
            ))),
        }
    }

    /// The position of the worktree of `branch` among the linked ones, from 1.
    pub(crate) fn number_of(&self, branch: &str) -> Option<usize> {
        self.find(branch).map(|(number, _)| number).filter(|&number| number > 0)
    }

    /// Each linked worktree that is on a branch, with that branch.
    pub(crate) fn linked(&self) -> impl Iterator<Item = (&str, &Checkout)> {
        self.all[1..]
            .iter()
            .filter_map(|listed| listed.branch.as_deref().zip(listed.checkout.as_ref()))
    }

    /// Each linked worktree that `linked` lacks: its folder, its branch, and what is wrong with it.
    pub(crate) fn unusable(&self) -> impl Iterator<Item = (&Path, Option<&str>, &'static str)> {
        self.all[1..].iter().filter_map(|listed| {
            let problem = match (&listed.checkout, &listed.branch) {
                (None, _) if !listed.top.exists() => "its folder is gone",
                (Some(_), None) => "it is on no branch",
                _ => return None,
            };
            Some((&*listed.top, listed.branch.as_deref(), problem))
        })
    }

    /// Whether only the opened checkout has had runs in the worktree of `branch`.
    pub(crate) fn is_used_only_here(&self, branch: &str) -> io::Result<bool> {
        let is_main = self.opened.top == self.all[0].top;
        Ok(super::branches::is_maker(&self.opened, branch)?.unwrap_or(is_main))
    }

    /// The checkout of `branch`, whole or not, and its position in the list.
    pub(super) fn find(&self, branch: &str) -> Option<(usize, &Checkout)> {
        let numbered = self.all.iter().enumerate();
        numbered
            .filter(|(_, listed)| listed.branch.as_deref() == Some(branch))
            .find_map(|(number, listed)| Some((number, listed.checkout.as_ref()?)))
    }

    pub(super) fn project_in(&self, top: &Path) -> PathBuf {
        top.join(&self.prefix).components().collect()
    }
}

impl Listed {
    /// Reads what follows `worktree ` in an entry. The path is not quoted, and may have several
    /// lines.
    fn read(record: &str, common_folder: &Path) -> Self {
        let path_end = record.rfind("\nHEAD ").or_else(|| record.rfind("\nbare"));
        let (top, fields) = record.split_at(path_end.unwrap_or(record.len()));
        let field = |name| fields.lines().find_map(|line| line.strip_prefix(name));
        let checkout = Checkout::at(Path::new(top));
        Self {
            top: top.into(),
            branch: field("branch refs/heads/").map(String::from),
            is_detached: field("detached").is_some(),
            lock: field("locked").map(|reason| reason.trim_start().into()),
            checkout: checkout.filter(|checkout| checkout.common_folder() == common_folder),
        }
    }
}

/// Where each branch was last found, so that git need not be started before every step.
#[derive(Default)]
pub(crate) struct KnownWorktrees(Mutex<HashMap<String, (PathBuf, Checkout)>>);

impl KnownWorktrees {
    /// The project's folder in the checkout of `branch`, if that is whole and where it was.
    pub(crate) fn get(&self, branch: &str) -> Option<PathBuf> {
        let (project, known) = self.0.lock().get(branch)?.clone();
        let checkout = Checkout::at(&known.top)?;
        let is_unchanged = checkout.git_folder == known.git_folder
            && !checkout.is_unfinished()
            && current_branch(&project).as_deref() == Some(branch);
        is_unchanged.then_some(project)
    }

    /// Like [`Worktrees::on_branch`], and remembers the answer.
    pub(crate) fn learn(&self, worktrees: &Worktrees, branch: &str) -> io::Result<PathBuf> {
        let project = worktrees.on_branch(branch)?;
        if let Some((_, checkout)) = worktrees.find(branch) {
            self.0.lock().insert(branch.into(), (project.clone(), checkout.clone()));
        }
        Ok(project)
    }
}
