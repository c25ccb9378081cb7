//! Keeps the state in git's own folder, where `git clean` and `git stash --all` do not reach.
//!
//! The subfolders of `.md2-actions` are then links, so those commands can remove only the links.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::hash;
use crate::git::{checkout_of, git_folder};

pub(super) struct Shelter {
    pub(super) folder: PathBuf,
    /// The path from `.md2-actions` to `folder`. It is relative if `folder` is inside the checkout,
    /// so that the checkout can be moved.
    way: PathBuf,
}

impl Shelter {
    /// The place in git's folder for the state folder `state`. There is none outside a repository,
    /// or if `state` is itself a link.
    pub(super) fn of(state: &Path) -> Option<Self> {
        let checkout = checkout_of(state.parent()?).filter(|_| !state.is_symlink())?;
        let inner = state.strip_prefix(checkout).ok()?;
        let git = dunce::canonicalize(git_folder(checkout)?).ok()?;
        let folder = git.join("md2-actions").join(hash(inner.as_os_str().as_bytes()));
        let way = match folder.strip_prefix(checkout) {
            Ok(down) => inner.iter().map(|_| "..").collect::<PathBuf>().join(down),
            Err(_) => folder.clone(),
        };
        Some(Self { folder, way })
    }

    /// Moves what `visible` holds into the shelter, replaces `visible` with a link to it, and
    /// returns the real folder.
    pub(super) fn take_in(&self, visible: &Path, part: &str) -> io::Result<PathBuf> {
        let real = self.folder.join(part);
        fs::create_dir_all(&real)?;
        let _turn = File::open(&self.folder).and_then(super::locks::FileLock::wait_for)?;
        if visible.is_symlink() {
            return Ok(real);
        }
        // The link comes first, so that nothing is moved on a disk that cannot hold one.
        let link = visible.with_extension("link");
        let _ = fs::remove_file(&link);
        let linked = std::os::unix::fs::symlink(self.way.join(part), &link)
            .and_then(|()| move_files(visible, &real))
            .and_then(|()| fs::rename(&link, visible));
        match linked {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                let _ = fs::remove_file(&link);
                Err(error)
            }
            // If a `git clean` is under way, the next writer makes the link.
            _ => Ok(real),
        }
    }
}

/// Moves what a folder holds into another, and removes it. Open files stay good.
fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    if !from.exists() || fs::rename(from, to).is_ok() {
        return Ok(());
    }
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() { move_files(&from, &to)? } else { fs::rename(from, to)? }
    }
    fs::remove_dir(from)
}
