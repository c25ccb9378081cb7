use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::Commit;

/// A place in the log of a checkout's `HEAD`.
///
/// Reading that file finds a step's commits for the price of a `stat`, where running git before
/// and after would triple the cost of every command.
pub(crate) struct Reflog {
    path: PathBuf,
    length: u64,
}

impl Reflog {
    pub(crate) fn mark(folder: &Path) -> Option<Self> {
        let dot_git =
            folder.ancestors().map(|folder| folder.join(".git")).find(|path| path.exists())?;
        let git_folder = match dot_git.is_dir() {
            true => dot_git,
            false => dot_git
                .parent()?
                .join(fs::read_to_string(&dot_git).ok()?.strip_prefix("gitdir:")?.trim()),
        };
        let path = git_folder.join("logs/HEAD");
        Some(Self { length: length_of(&path), path })
    }

    pub(crate) fn new_commits(&self) -> Vec<Commit> {
        let mut added = Vec::new();
        if length_of(&self.path) > self.length
            && let Ok(mut file) = File::open(&self.path)
        {
            // An unreadable log only means that no commit is known.
            let _ =
                file.seek(SeekFrom::Start(self.length)).and_then(|_| file.read_to_end(&mut added));
        }
        String::from_utf8_lossy(&added).lines().filter_map(commit_in).collect()
    }
}

fn length_of(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// Reads `<old> <new> <who and when>\t<operation>: <message>`, unless `HEAD` only moved.
fn commit_in(line: &str) -> Option<Commit> {
    let (ids, description) = line.split_once('\t')?;
    let (operation, message) = description.split_once(": ")?;
    let commits = ["commit", "cherry-pick", "revert", "am"].contains(&operation.split(' ').next()?);
    (commits || message.starts_with("Merge made by"))
        .then_some(Commit::new(ids.split(' ').nth(1)?, message))
}
