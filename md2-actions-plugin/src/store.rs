//! A place of a plugin's own for the records of runs.

use std::io;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use async_trait::async_trait;

use crate::journal::{
    Journal, JournalEntry, JournalReader, JournalWriter, RunRecord, RunStart, Stored,
};
use crate::{LockGuard, Locks, Request};

/// Keeps the journals of runs as lines of text, whose meaning it need not know.
///
/// Several threads and processes use one store, and only one at a time writes to a run. Each method
/// is called on the run's own thread, and should be as quick as a write to a local file. The
/// `testing` feature has a suite that checks a store.
pub trait Store: Send + Sync {
    /// Adds a line to a run, which begins with its first. Once this returns, the line must outlive
    /// the process.
    fn append(&self, run_id: &str, line: &str) -> io::Result<()>;

    /// The lines of a run, in order. An unknown run has none.
    fn lines(&self, run_id: &str) -> io::Result<Vec<String>>;

    /// Keeps a large output beside a run's lines, and returns a key for it.
    fn save_output(&self, run_id: &str, bytes: &[u8]) -> io::Result<u64>;

    /// What was saved for a run under this key.
    fn load_output(&self, run_id: &str, key: u64) -> io::Result<Vec<u8>>;

    /// The id of each run, once, in any order.
    fn runs(&self) -> io::Result<Vec<String>>;

    /// Removes a run's lines and outputs. An unknown run is no error.
    fn remove(&self, run_id: &str) -> io::Result<()>;
}

/// The [`Journal`] on a [`Store`]. A run counts as live while the lock `run:ID` is held.
#[derive(Clone)]
pub struct StoreJournal {
    store: Arc<dyn Store>,
    locks: Arc<dyn Locks>,
}

struct Writer {
    store: Arc<dyn Store>,
    run_id: String,
    _lock: LockGuard,
}

impl StoreJournal {
    /// A journal on `store`, whose writers exclude each other through `locks`.
    pub fn new(store: Arc<dyn Store>, locks: Arc<dyn Locks>) -> Self {
        Self { store, locks }
    }

    /// The store.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// A run's record, without the outputs that are kept apart.
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) for an unknown run, or the store's.
    pub fn record(&self, run_id: &str) -> io::Result<RunRecord> {
        // The lock is asked first, or a run that ends in between would look interrupted.
        self.record_of(run_id, self.locks.is_locked(&format!("run:{run_id}")))
    }

    /// Like `record`, for a caller that knows whether the run is live.
    ///
    /// # Errors
    /// As for `record`.
    pub fn record_of(&self, run_id: &str, is_live: bool) -> io::Result<RunRecord> {
        let (lines, mut reader) = (self.store.lines(run_id)?, JournalReader::new());
        if lines.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        for line in lines {
            reader.add_line(line.as_bytes()).map_err(io::Error::other)?;
        }
        Ok(reader
            .into_record(|| RunStart::new(run_id, UNIX_EPOCH.into(), Request::new("")), is_live))
    }

    fn writer(&self, run_id: &str) -> io::Result<Box<Writer>> {
        let lock = self.locks.try_lock(&format!("run:{run_id}"), None)?;
        let lock = lock.ok_or_else(|| io::Error::other("it is still running"))?;
        Ok(Box::new(Writer { store: self.store.clone(), run_id: run_id.into(), _lock: lock }))
    }
}

#[async_trait]
impl Journal for StoreJournal {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        let writer = self.writer(&start.run_id)?;
        self.store.append(&start.run_id, &start.to_line())?;
        Ok(writer)
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        let writer = self.writer(run_id)?;
        Ok((self.record_of(run_id, false)?, writer))
    }

    async fn read(&self, run_id: &str) -> io::Result<RunRecord> {
        self.record(run_id)
    }

    fn load(&self, run_id: &str, stored: Stored) -> io::Result<Vec<u8>> {
        self.store.load_output(run_id, stored.offset)
    }
}

#[async_trait]
impl JournalWriter for Writer {
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()> {
        self.store.append(&self.run_id, &serde_json::to_string(entry)?)
    }

    async fn store(&mut self, bytes: &[u8]) -> io::Result<Option<Stored>> {
        let key = self.store.save_output(&self.run_id, bytes)?;
        Ok(Some(Stored { offset: key, length: bytes.len() as u64 }))
    }
}

impl std::fmt::Debug for StoreJournal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreJournal").finish_non_exhaustive()
    }
}
