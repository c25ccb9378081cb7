//! What a project keeps on disk beside its definitions: locks, journals and schedules.

#[cfg(unix)]
mod git_state_dir;
mod history;
mod journal;
mod live;
mod locks;
mod moves;
mod newest;
mod orphans;
mod records;
mod skim;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fs, io};

use md2_actions_runner::{Store, StoreJournal};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use history::{HistoryQuery, RunSummary};

pub(crate) use live::{Command, Delivery, FeedLine, FeedReader};
pub(crate) use moves::Move;
pub(crate) use records::Records;

use crate::at;

const STATE: &str = ".md2-actions";
const RUNS: &str = "runs";
const LOCKS: &str = "locks";
/// Small facts that several processes share, one in each file.
const NOTES: &str = "notes";

/// `.md2-actions`, which is made when something is first written to it.
#[derive(Debug, Clone)]
pub(crate) struct StateFolder {
    path: Arc<Path>,
    owners: Arc<Mutex<Vec<Weak<locks::Owner>>>>,
    /// Where a plugin keeps the runs.
    store: Option<StoreJournal>,
}

impl StateFolder {
    pub(crate) fn new(root: &Path) -> Self {
        Self { path: root.join(STATE).into(), owners: Arc::default(), store: None }
    }

    pub(crate) fn with_store(self, store: Option<Arc<dyn Store>>) -> Self {
        Self { store: store.map(|store| StoreJournal::new(store, Arc::new(self.clone()))), ..self }
    }

    /// The real path of a subfolder such as `runs`, for reading. It may not exist.
    fn find(&self, part: &str) -> PathBuf {
        let visible = self.path.join(part);
        #[cfg(unix)]
        if let Some(git_state_dir) = git_state_dir::GitStateDir::open(&self.path, part)
            && (git_state_dir::is_link(&visible) || !visible.exists())
        {
            return git_state_dir.folder.join(part);
        }
        dunce::canonicalize(&visible).unwrap_or(visible)
    }

    /// The real path of a subfolder, for writing. It is made if it is missing, and only its owner
    /// can open it.
    fn make(&self, part: &str) -> io::Result<PathBuf> {
        let real = self.create(part)?;
        keep_private(&real);
        Ok(real)
    }

    fn create(&self, part: &str) -> io::Result<PathBuf> {
        let visible = self.path.join(part);
        #[cfg(unix)]
        let git_state_dir = git_state_dir::GitStateDir::open(&self.path, part);
        #[cfg(unix)]
        if let Some(git_state_dir) =
            git_state_dir.as_ref().filter(|_| git_state_dir::is_link(&visible))
        {
            let real = git_state_dir.folder.join(part);
            if !real.is_dir() {
                fs::create_dir_all(&real).map_err(at(&real))?;
            }
            return Ok(real);
        }
        if visible.is_symlink() {
            match dunce::canonicalize(&visible) {
                Ok(real) => return Ok(real),
                // What the link led to is gone.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    let _ = fs::remove_file(&visible);
                }
                Err(error) => return Err(at(&visible)(error)),
            }
        }
        let is_there = visible.is_dir();
        if !is_there {
            fs::create_dir_all(&self.path).map_err(at(&self.path))?;
            // A `git clean` may have removed the folder again.
            let _ = fs::write(self.path.join(".gitignore"), "*\n");
        }
        #[cfg(unix)]
        if let Some(Ok(real)) =
            git_state_dir.map(|git_state_dir| git_state_dir.take_in(&visible, part))
        {
            return Ok(real);
        }
        if !is_there {
            fs::create_dir_all(&visible).map_err(at(&visible))?;
        }
        Ok(visible)
    }

    pub(crate) fn note<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.find(NOTES).join(file_name(name))).ok()?).ok()
    }

    /// Replaces a note. The caller must hold a lock that keeps other writers of this note out.
    pub(crate) fn write_note(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let path = self.make(NOTES)?.join(file_name(name));
        // It is replaced whole, since readers take no lock.
        let draft = path.with_extension("new");
        fs::write(&draft, serde_json::to_vec(value)?).map_err(at(&draft))?;
        fs::rename(draft, &path).map_err(at(&path))
    }
}

/// Takes from the group and from others all rights to a folder. That fails only on a disk without
/// such rights, or for a folder of someone else's.
#[cfg(unix)]
fn keep_private(folder: &Path) {
    use std::os::unix::fs::PermissionsExt;

    if let Ok(mode) = folder.metadata().map(|metadata| metadata.permissions().mode())
        && mode & 0o077 != 0
    {
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(mode & !0o077));
    }
}

#[cfg(not(unix))]
fn keep_private(_folder: &Path) {}

/// The name in git's folder for the state folder at this path from the top of its checkout.
fn name_in_git(state: &Path) -> String {
    hash(state.as_os_str().as_encoded_bytes())
}

/// The file name for a lock or note called `kind:anything`: the kind and a hash, since the rest can
/// be of any length and hold any character.
fn file_name(name: &str) -> String {
    format!("{}-{}", name.split(':').next().unwrap_or_default(), hash(name.as_bytes()))
}

/// FNV-1a, which is the same in every release.
fn hash(bytes: &[u8]) -> String {
    let mix = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix))
}
