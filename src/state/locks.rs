//! Locks that end with their process, and need no open file each.
//!
//! A process keeps one file in `owners/` locked for as long as it holds any lock. A file in `held/`
//! lists the holders of one lock. A holder counts only while its file in `owners/` is still locked.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use md2_actions_backends::internal::outer_runs;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{LOCKS, StateFolder, at, file_name, hash};
use crate::{LockGuard, Locks};

/// A lock of the operating system's, which ends with the process at the latest.
#[derive(Debug)]
pub(crate) struct FileLock(File);

#[derive(Debug)]
pub(super) struct Owner {
    name: String,
    path: TempPath,
    _lock: FileLock,
}

#[derive(Default, Serialize, Deserialize)]
struct Held {
    name: String,
    holders: Vec<Holder>,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    owner: String,
    run: Option<String>,
}

/// Exclusive access to the folder of the locks: no other process reads or changes it meanwhile.
struct Register {
    folder: PathBuf,
    _turn: FileLock,
}

struct Guard {
    state: StateFolder,
    name: String,
    owner: Arc<Owner>,
    is_shared: bool,
}

impl StateFolder {
    /// Waits for a lock that is only ever held for a moment.
    pub(crate) fn lock(&self, name: &str) -> io::Result<FileLock> {
        FileLock::at(&self.make(LOCKS)?.join(hash(name.as_bytes())))
    }

    /// The ids of the cards that runs hold, in any process.
    pub(crate) fn held_cards(&self) -> Vec<String> {
        let folder = self.find(LOCKS);
        let is_cards = |file: &String| file.starts_with("card-");
        let files: Vec<_> = files_in(&folder.join("held")).filter(is_cards).collect();
        let register = (!files.is_empty()).then(|| Register::open(folder).ok()).flatten();
        let card = |file: &String| {
            let held =
                register.as_ref()?.read(file).ok().filter(|held| !held.holders.is_empty())?;
            held.name.strip_prefix("card:").map(String::from)
        };
        files.iter().filter_map(card).collect()
    }

    fn take(&self, name: &str, run_id: Option<&str>) -> io::Result<Option<LockGuard>> {
        let (register, file) = (Register::open(self.make(LOCKS)?)?, file_name(name));
        let Held { mut holders, .. } = register.read(&file)?;
        // A run shares the locks of the outer run whose step started this process. Waiting for them
        // would deadlock.
        let lends = |holder: &Holder| {
            holder.run.as_ref().is_some_and(|run_id| outer_runs().contains(run_id))
        };
        if !holders.iter().all(lends) || is_held_by_first_release(&register.folder, name) {
            return Ok(None);
        }
        let (owner, is_shared) = (self.owner(&register)?, !holders.is_empty());
        holders.push(Holder { owner: owner.name.clone(), run: run_id.map(String::from) });
        register.write(&file, &Held { name: name.into(), holders })?;
        Ok(Some(Box::new(Guard { state: self.clone(), name: name.into(), owner, is_shared })))
    }

    fn owner(&self, register: &Register) -> io::Result<Arc<Owner>> {
        let mut known = self.owner.lock();
        if let Some(owner) = known.upgrade().filter(|owner| owner.path.exists()) {
            return Ok(owner);
        }
        let owner = Arc::new(register.new_owner().map_err(at(&register.folder))?);
        *known = Arc::downgrade(&owner);
        Ok(owner)
    }
}

impl Locks for StateFolder {
    fn try_lock(&self, name: &str) -> io::Result<Option<LockGuard>> {
        self.take(name, None)
    }

    fn try_lock_for(&self, name: &str, run_id: &str) -> io::Result<Option<LockGuard>> {
        self.take(name, Some(run_id))
    }

    fn is_locked(&self, name: &str) -> bool {
        let (folder, file) = (self.find(LOCKS), file_name(name));
        let has_holder =
            |folder| Ok::<_, io::Error>(!Register::open(folder)?.read(&file)?.holders.is_empty());
        is_held_by_first_release(&folder, name)
            || (folder.join("held").join(&file).exists() && has_holder(folder).unwrap_or(true))
    }
}

impl Register {
    fn open(folder: PathBuf) -> io::Result<Self> {
        Ok(Self { _turn: FileLock::at(&folder.join("turn"))?, folder })
    }

    /// Reads a lock's file, and leaves out the holders whose process has ended.
    fn read(&self, file: &str) -> io::Result<Held> {
        let mut held: Held = match fs::read(self.folder.join("held").join(file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Held::default(),
            // A file that does not parse was left by a process that died while writing it.
            bytes => serde_json::from_slice(&bytes?).unwrap_or_default(),
        };
        held.holders.retain(|holder| self.is_alive(&holder.owner));
        Ok(held)
    }

    fn write(&self, file: &str, held: &Held) -> io::Result<()> {
        let path = self.folder.join("held").join(file);
        match held.holders[..] {
            [] => fs::remove_file(&path),
            _ => fs::write(&path, serde_json::to_vec(held)?),
        }
        .map_err(at(&path))
    }

    fn is_alive(&self, owner: &str) -> bool {
        let is_locked = is_locked(&self.folder.join("owners").join(owner));
        is_locked.unwrap_or_else(|error| error.kind() != ErrorKind::NotFound)
    }

    fn new_owner(&self) -> io::Result<Owner> {
        let owners = self.folder.join("owners");
        fs::create_dir_all(&owners)?;
        fs::create_dir_all(self.folder.join("held"))?;
        self.sweep(&owners);
        let (file, path) = tempfile::Builder::new()
            .prefix("")
            .rand_bytes(12)
            .make_in(owners, |path| File::create_new(path))?
            .into_parts();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Owner { name, path, _lock: FileLock::wait_for(file)? })
    }

    /// Removes what killed processes have left. It does no harm where that fails.
    fn sweep(&self, owners: &Path) {
        let dead: Vec<_> = files_in(owners).filter(|owner| !self.is_alive(owner)).collect();
        if dead.is_empty() {
            return;
        }
        for file in files_in(&self.folder.join("held")) {
            if let Some(held) = self.read(&file).ok().filter(|held| held.holders.is_empty()) {
                let _ = self.write(&file, &held);
            }
        }
        dead.iter().for_each(|owner| drop(fs::remove_file(owners.join(owner))));
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let (folder, file) = (self.state.find(LOCKS), file_name(&self.name));
        let release = || {
            let register = Register::open(folder.clone())?;
            let mut held = register.read(&file)?;
            held.holders.retain(|holder| holder.owner != self.owner.name);
            register.write(&file, &held)
        };
        // If the lock's file cannot be updated, it is removed, which works even when no more files
        // can be opened.
        if release().is_err_and(|error| error.kind() != ErrorKind::NotFound) && !self.is_shared {
            let _ = fs::remove_file(folder.join("held").join(&file));
        }
    }
}

impl FileLock {
    fn at(path: &Path) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path);
        file.and_then(Self::wait_for).map_err(at(path))
    }

    pub(super) fn wait_for(file: File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing would not release the lock while a child between `fork` and `exec` shares the
        // file.
        let _ = self.0.unlock();
    }
}

fn is_locked(path: &Path) -> io::Result<bool> {
    match FileLock(File::open(path)?).0.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether the first release of this library holds the lock. It keeps one file locked for each
/// name, and an editor may still embed it.
fn is_held_by_first_release(folder: &Path, name: &str) -> bool {
    is_locked(&folder.join(hash(name.as_bytes()))).unwrap_or(false)
}

fn files_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
