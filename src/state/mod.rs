//! What a project keeps on disk beside its definitions: locks, journals and schedules.

mod history;
mod journal;
mod schedule_file;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use atomic_write_file::AtomicWriteFile;

pub use history::{HistoryQuery, RunSummary};
pub(crate) use journal::FileJournal;
pub(crate) use schedule_file::ScheduleFile;

use crate::{LockGuard, Locks};

/// How many milliseconds a lock is tried for while others are looking at it.
const MAX_TRIES: u32 = 100;

/// `.md2-actions`, which is made when something is first written to it.
#[derive(Debug, Clone)]
pub(crate) struct StateFolder(PathBuf);

/// A lock of the operating system's, which ends with the process at the latest.
pub(crate) struct FileLock(File);

impl StateFolder {
    pub(crate) fn new(root: &Path) -> Self {
        Self(root.join(".md2-actions"))
    }

    /// Opens a file in a subfolder for writing, and makes what is missing on the way.
    fn open(&self, path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
        let opened = options.write(true).open(path).or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                return Err(error);
            }
            fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
            fs::write(self.0.join(".gitignore"), "*\n")?;
            options.open(path)
        });
        opened.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    /// A name can be of any length and hold any character, so its file is named by its FNV-1a hash.
    fn lock_path(&self, name: &str) -> PathBuf {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.0.join(format!("locks/{:016x}", name.bytes().fold(0xcbf2_9ce4_8422_2325, mix)))
    }

    fn lock_file(&self, name: &str) -> io::Result<File> {
        self.open(&self.lock_path(name), File::options().create(true))
    }

    /// Waits for a lock that is only ever held for a moment.
    pub(crate) fn lock(&self, name: &str) -> io::Result<FileLock> {
        let file = self.lock_file(name)?;
        file.lock().map(|()| FileLock(file))
    }
}

impl Locks for StateFolder {
    fn try_lock(&self, name: &str) -> io::Result<Option<LockGuard>> {
        let lock = FileLock(self.lock_file(name)?);
        for _ in 0..MAX_TRIES {
            if granted(lock.0.try_lock())? {
                return Ok(Some(Box::new(lock)));
            }
            // Whoever only asks whether it is held shares it for a moment, and is no holder.
            if !granted(lock.0.try_lock_shared())? {
                break;
            }
            lock.0.unlock()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(None)
    }

    fn is_locked(&self, name: &str) -> bool {
        File::open(self.lock_path(name))
            .map(FileLock)
            .is_ok_and(|it| matches!(granted(it.0.try_lock_shared()), Ok(false)))
    }
}

fn granted(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the file.
        let _ = self.0.unlock();
    }
}

/// Replaces a file whole or not at all. A link to it stays a link.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    file.commit()
}
