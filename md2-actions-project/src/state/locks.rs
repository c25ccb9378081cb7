//! Locks that end with their process, and need no open file each.
//!
//! A process keeps one file in `owners/` locked for as long as it holds any lock. A file in `held/`
//! lists the holders of one lock. A holder counts only while its file in `owners/` is still locked.
//!
//! The locks of cards are in the repository's common git folder, so that all of its worktrees share
//! them. The others are each checkout's own.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use md2_actions_backends::processes::outer_runs;
use md2_actions_runner::{LockGuard, Locks};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{LOCKS, StateFolder, at, file_name, hash, keep_private, name_in_git};
use crate::file_lock::{FileLock, is_locked};
use crate::git::{Checkout, IN_GIT};

/// How the name of a card's lock starts.
const CARD: &str = "card:";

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
    /// The runs that died while they held this card, and whose programs may still run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    killed: Vec<KilledRun>,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    owner: String,
    run: Option<String>,
    project: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KilledRun {
    pub(super) run: String,
    /// The root of the project that has its journal.
    pub(super) project: Option<PathBuf>,
}

/// Exclusive access to a folder of locks: no other process changes it meanwhile.
struct LockTable {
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

    /// Like `try_lock`, but it writes nothing, and so works on a full disk.
    ///
    /// The guard holds up all who take or release any lock, in this process too. Keep it only for a
    /// moment, and take no other lock meanwhile.
    pub(super) fn try_lock_briefly(&self, name: &str) -> io::Result<Option<LockGuard>> {
        let folder = self.make(LOCKS).unwrap_or_else(|_| self.find(LOCKS));
        let table = match LockTable::open(folder.clone()) {
            // No lock was ever taken here, and none can be now.
            Err(_) if !folder.join("turn").exists() => return Ok(Some(Box::new(()))),
            table => table?,
        };
        let file = file_name(name);
        if !table.read(&file)?.holders.is_empty() {
            return Ok(None);
        }
        // `is_locked` would wait for this guard, if it found a file that a failed write has left.
        let _ = fs::remove_file(folder.join("held").join(file));
        Ok(Some(Box::new(table)))
    }

    /// When a lock was last taken or released, as one is whenever a run begins or stops.
    ///
    /// It is unknown for a moment after that, since a run's journal is made after its lock, and since
    /// a second change could get the same time.
    pub(crate) fn last_change_of_locks(&self) -> Option<SystemTime> {
        const MOMENT: Duration = Duration::from_secs(2);
        let time = self.find(LOCKS).join("held").metadata().and_then(|it| it.modified()).ok()?;
        time.elapsed().is_ok_and(|age| age > MOMENT).then_some(time)
    }

    /// The ids of the cards that runs hold, in any process.
    pub(crate) fn held_cards(&self) -> Vec<String> {
        let folder = self.find_locks(CARD);
        let card = |file: String| {
            let held = peek(&folder, &file).ok().filter(|held| !held.holders.is_empty())?;
            held.name.strip_prefix(CARD).map(String::from)
        };
        let files = files_in(&folder.join("held"));
        files.filter(|file| file.starts_with("card-")).filter_map(card).collect()
    }

    /// The runs that died while they held a card, until `forget_killed`.
    pub(super) fn killed_on(&self, card_id: &str) -> Vec<KilledRun> {
        let name = format!("{CARD}{card_id}");
        peek(&self.find_locks(&name), &file_name(&name)).unwrap_or_default().killed
    }

    pub(super) fn forget_killed(&self, card_id: &str, run_id: &str) {
        // After a failure, the next run only looks for the same programs again.
        let _ = self.change(&format!("{CARD}{card_id}"), |held| {
            held.killed.retain(|killed| killed.run != run_id);
        });
    }

    fn change(&self, name: &str, change: impl FnOnce(&mut Held)) -> io::Result<()> {
        let table = LockTable::open(self.find_locks(name))?;
        let file = file_name(name);
        let mut held = table.read(&file)?;
        change(&mut held);
        table.write(&file, &held)
    }

    /// The folder that has the lock with this name. It may not exist.
    fn find_locks(&self, name: &str) -> PathBuf {
        let shared = self.shared_locks(name).filter(|shared| shared.exists());
        shared.unwrap_or_else(|| self.find(LOCKS))
    }

    fn make_locks(&self, name: &str) -> io::Result<PathBuf> {
        // This also moves the locks that were taken before there was a repository into git's folder.
        let own = self.make(LOCKS)?;
        match self.shared_locks(name) {
            // Git's folder may be read-only, as in an agent's sandbox.
            Some(shared) if shared != own && fs::create_dir_all(&shared).is_ok() => {
                keep_private(&shared);
                Ok(shared)
            }
            _ => Ok(own),
        }
    }

    /// Where all worktrees keep this project's lock with this name, if they share it.
    fn shared_locks(&self, name: &str) -> Option<PathBuf> {
        if !name.starts_with(CARD) {
            return None;
        }
        let checkout = Checkout::around(self.path.parent()?)?;
        let project = name_in_git(self.path.strip_prefix(&checkout.top).ok()?);
        Some(checkout.common_folder().join(IN_GIT).join(project).join(LOCKS))
    }

    /// This process's file in the table's `owners/`.
    fn owner(&self, table: &LockTable) -> io::Result<Arc<Owner>> {
        let mut known = self.owners.lock();
        known.retain(|owner| owner.strong_count() > 0);
        let is_in_table =
            |owner: &Arc<Owner>| owner.path.starts_with(&table.folder) && owner.path.exists();
        if let Some(owner) = known.iter().filter_map(Weak::upgrade).find(is_in_table) {
            return Ok(owner);
        }
        let owner = Arc::new(table.new_owner().map_err(at(&table.folder))?);
        known.push(Arc::downgrade(&owner));
        Ok(owner)
    }
}

impl Locks for StateFolder {
    fn try_lock(&self, name: &str, run_id: Option<&str>) -> io::Result<Option<LockGuard>> {
        let table = LockTable::open(self.make_locks(name)?)?;
        let file = file_name(name);
        let mut held = table.read(&file)?;
        // A run shares the locks of the outer run whose step started this process. Waiting for them
        // would deadlock.
        let lends = |holder: &Holder| {
            holder.run.as_ref().is_some_and(|run_id| outer_runs().contains(run_id))
        };
        if !held.holders.iter().all(lends) {
            return Ok(None);
        }
        let owner = self.owner(&table)?;
        let is_shared = !held.holders.is_empty();
        held.name = name.into();
        held.holders.push(Holder {
            owner: owner.name.clone(),
            run: run_id.map(String::from),
            // JSON cannot hold a path that is not Unicode.
            project: self.path.parent().and_then(Path::to_str).map(PathBuf::from),
        });
        table.write(&file, &held)?;
        Ok(Some(Box::new(Guard { state: self.clone(), name: name.into(), owner, is_shared })))
    }

    fn holder(&self, name: &str) -> Option<String> {
        peek(&self.find_locks(name), &file_name(name)).ok()?.holders.into_iter().next()?.run
    }

    fn is_locked(&self, name: &str) -> bool {
        match peek(&self.find_locks(name), &file_name(name)) {
            Ok(held) => !held.holders.is_empty(),
            Err(_) => true,
        }
    }
}

/// Reads a lock's file, and waits for the table only if that file is being written.
fn peek(folder: &Path, file: &str) -> io::Result<Held> {
    match read(folder, file)? {
        Some(held) => Ok(held),
        None => LockTable::open(folder.into())?.read(file),
    }
}

/// Reads a lock's file, less the holders whose process has ended. It is `None` if it does not parse.
fn read(folder: &Path, file: &str) -> io::Result<Option<Held>> {
    let bytes = match fs::read(folder.join("held").join(file)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Some(Held::default()));
        }
        bytes => bytes?,
    };
    let Ok(mut held) = serde_json::from_slice::<Held>(&bytes) else { return Ok(None) };
    for dead in held.holders.extract_if(.., |holder| !is_alive(folder, &holder.owner)) {
        if let Some(run) = dead.run.filter(|_| held.name.starts_with(CARD)) {
            held.killed.push(KilledRun { run, project: dead.project });
        }
    }
    Ok(Some(held))
}

fn is_alive(folder: &Path, owner: &str) -> bool {
    let is_locked = is_locked(&folder.join("owners").join(owner));
    is_locked.unwrap_or_else(|error| error.kind() != ErrorKind::NotFound)
}

impl LockTable {
    fn open(folder: PathBuf) -> io::Result<Self> {
        Ok(Self { _turn: FileLock::at(&folder.join("turn"))?, folder })
    }

    fn read(&self, file: &str) -> io::Result<Held> {
        // A file that does not parse was left by a process that died while writing it.
        Ok(read(&self.folder, file)?.unwrap_or_default())
    }

    fn write(&self, file: &str, held: &Held) -> io::Result<()> {
        let path = self.folder.join("held").join(file);
        if held.holders.is_empty() && held.killed.is_empty() {
            return fs::remove_file(&path).map_err(at(&path));
        }
        fs::write(&path, serde_json::to_vec(held)?).map_err(at(&path))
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
        let dead: Vec<_> =
            files_in(owners).filter(|owner| !is_alive(&self.folder, owner)).collect();
        if dead.is_empty() {
            return;
        }
        for file in files_in(&self.folder.join("held")) {
            if let Some(held) = self.read(&file).ok().filter(|held| held.holders.is_empty()) {
                let _ = self.write(&file, &held);
            }
        }
        for owner in dead {
            let _ = fs::remove_file(owners.join(owner));
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let released = self.state.change(&self.name, |held| {
            held.holders.retain(|holder| holder.owner != self.owner.name);
        });
        // If the lock's file cannot be updated, it is removed, which works even when no more files
        // can be opened.
        if released.is_err_and(|error| error.kind() != ErrorKind::NotFound)
            && !self.is_shared
            && let Some(folder) = self.owner.path.ancestors().nth(2)
        {
            let _ = fs::remove_file(folder.join("held").join(file_name(&self.name)));
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
