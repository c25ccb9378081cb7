//! Where a project's runs are recorded: in its files, or in a plugin's store.
//!
//! With a store, new runs go there, and those that the files have already stay within reach.

use std::io::{self, ErrorKind};

use md2_actions_runner::journal::{Journal, JournalWriter, RunRecord, RunStart, Stored};
use md2_actions_runner::{Status, StoreJournal, Timestamp, async_trait};

use super::journal::{FileJournal, lock_name};
use super::live::LiveRuns;
use super::{HistoryQuery, RUNS, RunSummary, StateFolder};

#[derive(Debug, Clone)]
pub(crate) struct Records {
    files: FileJournal,
    store: Option<StoreJournal>,
    pub(crate) live: LiveRuns,
}

impl Records {
    pub(crate) fn new(state: StateFolder) -> Self {
        Self {
            files: FileJournal::new(state.clone()),
            store: state.store.clone(),
            live: LiveRuns::new(state),
        }
    }

    /// The store, unless the files have this run. An id that could be no file's name is no run's.
    fn store_of(&self, run_id: &str) -> Option<&StoreJournal> {
        self.store.as_ref().filter(|_| self.files.path(run_id).is_ok_and(|path| !path.exists()))
    }

    /// A number that grows whenever the run goes on.
    pub(crate) fn length(&self, run_id: &str) -> io::Result<u64> {
        let Some(journal) = self.store_of(run_id) else { return self.files.length(run_id) };
        let lines = journal.store().lines(run_id)?.len() as u64;
        if lines == 0 { Err(ErrorKind::NotFound.into()) } else { Ok(lines) }
    }

    pub(crate) fn is_live(&self, run_id: &str) -> bool {
        self.files.is_live(run_id)
    }

    /// A run's record, without the outputs that are stored apart.
    pub(crate) fn record(&self, run_id: &str) -> io::Result<RunRecord> {
        let mut record = match self.store_of(run_id) {
            Some(journal) => journal.record(run_id)?,
            None => self.files.record(run_id)?,
        };
        if record.status == Status::Running {
            record.questions = self.live.questions(run_id);
        }
        Ok(record)
    }

    pub(crate) fn summary(&self, run_id: &str) -> io::Result<RunSummary> {
        match self.store_of(run_id) {
            Some(journal) => journal.record(run_id).map(RunSummary::from),
            None => self.files.summary(run_id),
        }
    }

    /// The runs that match, newest first. The usage of one may be missing until it is [completed](Self::complete).
    pub(crate) fn list(&self, query: &HistoryQuery) -> io::Result<Vec<RunSummary>> {
        let mut runs = self.files.list(query)?;
        let Some(journal) = &self.store else { return Ok(runs) };
        let mut ids = journal.store().runs()?;
        ids.sort_unstable_by(|a, b| b.cmp(a));
        let summaries = ids.iter().filter_map(|id| journal.record(id).ok()).map(RunSummary::from);
        runs.extend(summaries.filter(|run| query.matches(run)).take(query.most()));
        runs.sort_unstable_by(|a, b| b.run_id.cmp(&a.run_id));
        runs.truncate(query.most());
        Ok(runs)
    }

    /// The ids of at most this many runs, newest first. No journal is read.
    pub(crate) fn newest_ids(&self, count: usize) -> io::Result<Vec<String>> {
        let (state, runs) = (&self.files.state, self.files.state.find(RUNS));
        let mut ids = state.newest_ids(&runs).map_or_else(|| state.all_ids(&runs), Ok)?;
        if let Some(journal) = &self.store {
            ids.extend(journal.store().runs()?);
            ids.sort_unstable_by(|a, b| b.cmp(a));
        }
        ids.truncate(count);
        Ok(ids)
    }

    pub(crate) fn complete(&self, run: &mut RunSummary) {
        self.files.complete(run);
    }

    /// The runs that were killed with a `finally` yet to run.
    pub(crate) fn owing_finally(&self) -> io::Result<Vec<RunSummary>> {
        let mut runs = self.list(&HistoryQuery::new().status(Status::Interrupted))?;
        runs.retain(|run| self.record(&run.run_id).is_ok_and(|record| record.owes_finally()));
        Ok(runs)
    }

    pub(crate) fn prune(
        &self,
        before: Timestamp,
        run_folders: &std::path::Path,
    ) -> io::Result<usize> {
        let mut pruned = 0;
        for run in self.list(&HistoryQuery::new())?.iter().filter(|run| run.started_at < before) {
            let id = &run.run_id;
            let Some(_lock) = self.files.state.try_lock_briefly(&lock_name(id))? else { continue };
            // The run may have gone on since it was listed.
            let is_needed = match self.store_of(id) {
                Some(journal) => journal.record_of(id, false).map(|record| is_needed(&record)),
                None => self.files.is_needed(id),
            };
            if is_needed.unwrap_or(true) {
                continue;
            }
            match std::fs::remove_dir_all(run_folders.join(id)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => self.live.clear(id),
            }
            match self.store_of(id) {
                Some(journal) => journal.store().remove(id)?,
                None => self.files.remove(id)?,
            }
            pruned += 1;
        }
        Ok(pruned)
    }
}

/// Whether a run that no process has must be kept: it waits, or was killed before its `finally`.
pub(super) fn is_needed(record: &RunRecord) -> bool {
    record.status == Status::Waiting
        || (record.status == Status::Interrupted && record.owes_finally())
}

#[async_trait]
impl Journal for Records {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        let Some(journal) = &self.store else { return self.files.create(start).await };
        // Other processes reach a live run through this folder.
        self.files.state.make(RUNS)?;
        journal.create(start).await
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        let reopened = match self.store_of(run_id) {
            Some(journal) => {
                self.length(run_id)?;
                self.files.state.make(RUNS)?;
                journal.reopen(run_id).await?
            }
            None => self.files.reopen(run_id).await?,
        };
        self.live.clear(run_id);
        Ok(reopened)
    }

    async fn read(&self, run_id: &str) -> io::Result<RunRecord> {
        self.record(run_id)
    }

    fn load(&self, run_id: &str, stored: Stored) -> io::Result<Vec<u8>> {
        match self.store_of(run_id) {
            Some(journal) => journal.load(run_id, stored),
            None => self.files.load(run_id, stored),
        }
    }
}
