//! Copies the files that git ignores into a worktree.

use std::path::Path;
use std::{fs, io};

use crate::at;

/// Copies a file or a folder, if `from` is there and `to` is not. `to` appears whole or not at all.
pub(crate) fn copy_if_missing(from: &Path, to: &Path) -> io::Result<()> {
    let Some(parent) = to.parent().filter(|_| from.exists() && to.symlink_metadata().is_err())
    else {
        return Ok(());
    };
    fs::create_dir_all(parent).map_err(at(parent))?;
    let draft = tempfile::tempdir_in(parent).map_err(at(parent))?;
    // A link at the top may be relative to the opened repository, so what it leads to is copied.
    copy(&dunce::canonicalize(from)?, &draft.path().join("copy")).map_err(at(from))?;
    fs::rename(draft.path().join("copy"), to).map_err(at(to))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    #[cfg(unix)]
    if kind.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(from)?, to);
    }
    if kind.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(name))?;
        }
    } else if from.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}
