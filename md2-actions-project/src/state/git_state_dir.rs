//! Keeps the state in git's own folder, where `git clean` and `git stash --all` do not reach.
//!
//! The subfolders of `.md2-actions` are then links, so those commands can remove only the links.
//! Each project's folder there is named after its path in the checkout. A link that leads to
//! another such folder came along when the project was moved or copied.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use super::{STATE, name_in_git};
use crate::file_lock::FileLock;
use crate::git::{Checkout, IN_GIT};

/// A folder with one of these in it is a project.
const SIGNS_OF_A_PROJECT: [&str; 4] = [STATE, "md2-actions.json", "md2.config.json", "actions"];

pub(super) struct GitStateDir {
    pub(super) folder: PathBuf,
    /// The path from `.md2-actions` to `folder`. It is relative if `folder` is inside the checkout,
    /// so that the checkout can be moved.
    way: PathBuf,
    top: PathBuf,
}

/// A link that was made for a folder.
struct Link {
    target: PathBuf,
    folder_name: OsString,
}

impl GitStateDir {
    /// The place in git's folder for the state folder `state`. There is none outside a repository,
    /// or if `state` is itself a link.
    ///
    /// If the link to `part` was made for another place, this first puts that right.
    pub(super) fn open(state: &Path, part: &str) -> Option<Self> {
        if state.is_symlink() {
            return None;
        }
        let git_state_dir = Self::of(state);
        let Some(link) = Link::read(&state.join(part)) else { return git_state_dir };
        match &git_state_dir {
            Some(git_state_dir) if link.target == git_state_dir.way.join(part) => {}
            Some(git_state_dir) => {
                // After a failure the links stay, so that the next call tries again.
                if git_state_dir.take_over(&link).is_ok() {
                    replace_links(state, Some(git_state_dir));
                }
            }
            None => replace_links(state, None),
        }
        git_state_dir
    }

    fn of(state: &Path) -> Option<Self> {
        let checkout = Checkout::around(state.parent()?).filter(|checkout| !checkout.is_copy())?;
        let inner = state.strip_prefix(&checkout.top).ok()?;
        let folder = checkout.git_folder.join(IN_GIT).join(name_in_git(inner));
        let way = match folder.strip_prefix(&checkout.top) {
            Ok(down) => inner.iter().map(|_| "..").collect::<PathBuf>().join(down),
            Err(_) => folder.clone(),
        };
        Some(Self { folder, way, top: checkout.top })
    }

    /// Takes what the folder that `link` names holds, if its project has moved here. A copy gets
    /// nothing, since its original is still in its place.
    fn take_over(&self, link: &Link) -> io::Result<()> {
        let earlier = self.folder.with_file_name(&link.folder_name);
        if earlier == self.folder || !earlier.exists() || self.has_project_of(link) {
            return Ok(());
        }
        let all = self.folder.parent().unwrap_or(&self.folder);
        let _turn = File::open(all).and_then(FileLock::wait_for)?;
        move_files(&earlier, &self.folder)
    }

    /// Whether the checkout has a project at the path that `link` was made for. The link has only
    /// a hash of that path, so the folders are searched, once after each move or copy.
    fn has_project_of(&self, link: &Link) -> bool {
        // A relative link climbs from `.md2-actions` to the top, which tells how deep that lay.
        let climbs = link.target.components().filter(|part| *part == Component::ParentDir).count();
        let deepest = climbs.checked_sub(1).unwrap_or(usize::MAX);
        let mut folders = VecDeque::from([PathBuf::new()]);
        while let Some(inner) = folders.pop_front() {
            let folder = self.top.join(&inner);
            if link.folder_name == OsStr::new(&name_in_git(&inner.join(STATE))) {
                return SIGNS_OF_A_PROJECT.iter().any(|sign| folder.join(sign).exists());
            }
            if inner.iter().count() == deepest {
                continue;
            }
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
                {
                    folders.push_back(inner.join(entry.file_name()));
                }
            }
        }
        false
    }

    /// Moves what `visible` holds into the folder, replaces `visible` with a link to it, and
    /// returns the real folder.
    pub(super) fn take_in(&self, visible: &Path, part: &str) -> io::Result<PathBuf> {
        let real = self.folder.join(part);
        fs::create_dir_all(&real)?;
        let _turn = File::open(&self.folder).and_then(FileLock::wait_for)?;
        if visible.is_symlink() {
            return Ok(real);
        }
        // The link comes first, so that nothing is moved on a disk that cannot hold one.
        let link = visible.with_extension("link");
        let _ = fs::remove_file(&link);
        let linked = symlink(self.way.join(part), &link)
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

impl Link {
    /// `None` unless `path` is a link that ends in `md2-actions/HASH/` and its own name. Any other
    /// link is a person's.
    fn read(path: &Path) -> Option<Self> {
        let target = fs::read_link(path).ok()?;
        let git_state_dir = target.parent()?;
        let name = git_state_dir.file_name()?;
        let is_ours = target.file_name() == path.file_name()
            && git_state_dir.parent()?.ends_with(IN_GIT)
            && name.len() == 16
            && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
        let folder_name = name.to_owned();
        is_ours.then_some(Self { target, folder_name })
    }
}

/// Whether `path` is a link that was made for a folder.
pub(super) fn is_link(path: &Path) -> bool {
    Link::read(path).is_some()
}

/// Points the links in `state` at `git_state_dir`, and removes those for which it has nothing.
fn replace_links(state: &Path, git_state_dir: Option<&GitStateDir>) {
    let entries: Vec<_> = fs::read_dir(state).into_iter().flatten().flatten().collect();
    for entry in entries.iter().filter(|entry| is_link(&entry.path())) {
        let part = entry.file_name();
        let _ = fs::remove_file(entry.path());
        if let Some(git_state_dir) =
            git_state_dir.filter(|git_state_dir| git_state_dir.folder.join(&part).exists())
        {
            let _ = symlink(git_state_dir.way.join(&part), entry.path());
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
