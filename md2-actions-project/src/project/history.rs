//! The record of a project's runs.

use std::io::ErrorKind;
use std::time::SystemTime;

use md2_actions_core::{Code, Refusal};
use md2_actions_runner::journal::{Journal, RunRecord};

use super::Project;
use crate::{HistoryQuery, RunSummary, io_refusal};

impl Project {
    /// Past and current runs, newest first. No output is read.
    ///
    /// # Errors
    /// If the history cannot be listed.
    pub fn history(&self, query: &HistoryQuery) -> Result<Vec<RunSummary>, Refusal> {
        // An action or card that has been deleted still has a history.
        let (mut query, catalog) = (query.clone(), self.catalog());
        query.action = query
            .action
            .map(|name| catalog.entry(&name).map_or(name, |entry| entry.action.id.clone()));
        query.context =
            query.context.map(|context| self.complete(context.clone()).unwrap_or(context));
        let mut runs = self.list_runs(&query)?;
        runs.iter_mut().for_each(|run| self.0.journal.complete(run));
        Ok(runs)
    }

    /// Like `history`, but a run's usage may be missing.
    pub(crate) fn list_runs(&self, query: &HistoryQuery) -> Result<Vec<RunSummary>, Refusal> {
        self.0.journal.list(query).map_err(|error| io_refusal("the history cannot be read", &error))
    }

    /// All that is recorded of one run. As in a report, the outputs past
    /// [`report_bytes`](md2_actions_core::Limits::report_bytes) have only their ends.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn record(&self, run_id: &str) -> Result<RunRecord, Refusal> {
        self.record_within(run_id, self.0.host.limits().report_bytes as u64)
    }

    /// Like `record`, with at most this many bytes of large outputs beside the started action's.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn record_within(&self, run_id: &str, bytes: u64) -> Result<RunRecord, Refusal> {
        let mut record = self.bare_record(run_id)?;
        record.load_outputs(bytes, |stored| self.0.journal.load(run_id, stored));
        Ok(record)
    }

    /// The runs that were killed with a `finally` yet to run.
    pub(crate) fn runs_owing_finally(&self) -> Vec<RunSummary> {
        self.0.journal.owing_finally().unwrap_or_default()
    }

    pub(crate) fn bare_record(&self, run_id: &str) -> Result<RunRecord, Refusal> {
        self.0.journal.record(run_id).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Refusal::new(Code::NotFound, format!("there is no run {run_id}"))
            }
            _ => io_refusal(format_args!("the run {run_id} cannot be read"), &error),
        })
    }

    /// Deletes the journals and the folders of runs that started before `before`, but for those that are live, wait for
    /// an answer, or were killed before their `finally`. Returns how many.
    ///
    /// # Errors
    /// If a journal cannot be deleted.
    pub fn prune_history(&self, before: SystemTime) -> Result<usize, Refusal> {
        self.0
            .journal
            .prune(before.into(), &self.folders().run_folders)
            .map_err(|error| io_refusal("the history cannot be pruned", &error))
    }
}
