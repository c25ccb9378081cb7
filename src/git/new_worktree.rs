//! A worktree for a card.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Worktrees, git, output};

/// The worktree that a card would get.
pub(crate) struct NewWorktree {
    pub(crate) branch: String,
    /// The project's folder in the worktree.
    pub(crate) project: PathBuf,
    /// The worktree's top folder, if it is yet to be made.
    missing_top: Option<PathBuf>,
}

impl NewWorktree {
    /// Works out the worktree's branch and folder, and fails if it could not be made. This changes
    /// nothing.
    pub(crate) fn plan(root: &Path, card_id: &str) -> io::Result<Self> {
        let ask = |arguments: &[&str]| output(git(root).args(arguments));
        let own_top = ask(&["rev-parse", "--show-toplevel"]).map_err(|error| {
            io::Error::other(format!("the project is in no git repository: {error}"))
        })?;
        let (branch, worktrees) = (format!("card/{card_id}"), Worktrees::list(root));
        let is_one_name = !card_id.contains(['/', '\\', '<', '>', '"', '|']);
        if !is_one_name || ask(&["check-ref-format", &format!("refs/heads/{branch}")]).is_err() {
            return Err(io::Error::other(format!(
                "the card's id `{card_id}` cannot name a branch and a folder"
            )));
        }
        if worktrees.holds(&branch) {
            worktrees.number_of(&branch)?;
            return Ok(Self { project: worktrees.on_branch(&branch)?, branch, missing_top: None });
        }
        if !has_branch(root, &branch) && ask(&["rev-parse", "--verify", "HEAD"]).is_err() {
            return Err(io::Error::other("the repository has no commit to branch from"));
        }
        let mut folder =
            dunce::canonicalize(worktrees.main_top(Path::new(&own_top)))?.into_os_string();
        folder.push(".worktrees");
        let top = Path::new(&folder).join(card_id);
        if top.exists() && !fs::read_dir(&top).is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(io::Error::other(format!(
                "{} is in the way, and is not on the branch `{branch}`",
                top.display()
            )));
        }
        let project = top.join(ask(&["rev-parse", "--show-prefix"])?).components().collect();
        Ok(Self { branch, project, missing_top: Some(top) })
    }

    /// Makes the worktree if it is missing, and returns its number among the linked worktrees.
    pub(crate) fn make(&self, root: &Path) -> io::Result<usize> {
        if let Some(top) = &self.missing_top {
            let mut add = git(root);
            // Git still lists a worktree whose folder was deleted, and would refuse another for it.
            add.args(["worktree", "add", "--quiet", "--force"]);
            if has_branch(root, &self.branch) {
                add.arg(top).arg(&self.branch);
            } else {
                add.args(["--no-track", "-b", &self.branch]).arg(top).arg("HEAD");
            }
            output(&mut add)?;
            // The new worktree lacks the project's folder if no file in it has been committed yet.
            fs::create_dir_all(&self.project)?;
        }
        Worktrees::list(root).number_of(&self.branch)
    }
}

fn has_branch(root: &Path, branch: &str) -> bool {
    output(git(root).args(["show-ref", "--verify", &format!("refs/heads/{branch}")])).is_ok()
}
