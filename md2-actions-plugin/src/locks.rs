//! Locks that are shared with other processes.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Holds a lock until it is dropped.
pub type LockGuard = Box<dyn Send + Sync>;

/// Locks that are shared with other processes. A lock must be freed when its holder's process ends.
pub trait Locks: Send + Sync {
    /// Takes the lock with this name, unless it is held.
    ///
    /// `run_id` is the run that it is taken for, if any. A process that one of that run's steps
    /// starts should be granted the same lock, or it would wait for its own parent.
    ///
    /// # Errors
    /// If the lock's state cannot be found out.
    fn try_lock(&self, name: &str, run_id: Option<&str>) -> io::Result<Option<LockGuard>>;

    /// The id of the run that holds the lock with this name, if that is known.
    fn holder(&self, name: &str) -> Option<String> {
        let _ = name;
        None
    }

    /// Whether the lock with this name is held.
    fn is_locked(&self, name: &str) -> bool {
        matches!(self.try_lock(name, None), Ok(None))
    }
}

/// Locks that only this process knows of. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct LocalLocks(Arc<Mutex<HashSet<String>>>);

struct Held(LocalLocks, String);

impl LocalLocks {
    fn names(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Locks for LocalLocks {
    fn try_lock(&self, name: &str, _run_id: Option<&str>) -> io::Result<Option<LockGuard>> {
        let is_free = self.names().insert(name.into());
        Ok(is_free.then(|| Box::new(Held(self.clone(), name.into())) as LockGuard))
    }

    fn is_locked(&self, name: &str) -> bool {
        self.names().contains(name)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.names().remove(&self.1);
    }
}
