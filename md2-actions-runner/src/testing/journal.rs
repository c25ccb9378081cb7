use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{Journal, JournalEntry, JournalWriter, RunRecord, RunStart};

/// A [`Journal`] that keeps its records in memory. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryJournal(Arc<Mutex<Vec<Arc<Mutex<Log>>>>>);

#[derive(Debug)]
struct Log {
    start: RunStart,
    entries: Vec<JournalEntry>,
    has_writer: bool,
}

struct Writer(Arc<Mutex<Log>>);

impl MemoryJournal {
    /// A journal with no runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// The record of each run, oldest first.
    pub fn runs(&self) -> Vec<RunRecord> {
        self.0.lock().iter().map(|log| log.lock().record()).collect()
    }

    fn find(&self, run_id: &str) -> io::Result<Arc<Mutex<Log>>> {
        let found = self.0.lock().iter().find(|log| log.lock().start.run_id == run_id).cloned();
        found.ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

impl Log {
    fn record(&self) -> RunRecord {
        RunRecord::new(self.start.clone(), self.entries.clone(), self.has_writer)
    }
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        let log = Log { start: start.clone(), entries: Vec::new(), has_writer: true };
        let log = Arc::new(Mutex::new(log));
        self.0.lock().push(log.clone());
        Ok(Box::new(Writer(log)))
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        let shared = self.find(run_id)?;
        let mut log = shared.lock();
        let record = log.record();
        if std::mem::replace(&mut log.has_writer, true) {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "it is still running"));
        }
        Ok((record, Box::new(Writer(shared.clone()))))
    }

    async fn read(&self, run_id: &str) -> io::Result<RunRecord> {
        Ok(self.find(run_id)?.lock().record())
    }
}

#[async_trait]
impl JournalWriter for Writer {
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()> {
        self.0.lock().entries.push(entry.clone());
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.lock().has_writer = false;
    }
}
