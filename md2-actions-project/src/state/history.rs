//! Lists journals.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::path::Path;

use md2_actions_core::Context;
use md2_actions_runner::journal::{JournalReader, RunRecord};
use md2_actions_runner::{Status, Timestamp, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journal::{FileJournal, path_in, unknown_start, whole_line};
use super::{RUNS, skim};

/// Which runs to list. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HistoryQuery {
    /// Only runs on this card, under any file name, or on one of these files or this folder.
    pub(crate) context: Option<Context>,
    /// Only runs that were started with this action, by its id or its label.
    pub(crate) action: Option<String>,
    /// Only runs that started at this time or later.
    since: Option<Timestamp>,
    /// Only runs with this status.
    status: Option<Status>,
    /// At most this many.
    limit: Option<usize>,
}

/// A run in a list.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run_id: String,
    /// The id of the action that was started.
    pub action: String,
    /// The run's status.
    pub status: Status,
    /// When the run started.
    pub started_at: Timestamp,
    /// When the run ended, if it has.
    pub ended_at: Option<Timestamp>,
    /// The context that the run was started on.
    pub context: Context,
    /// What its agents have used, in the attempts that have ended.
    pub usage: Usage,
    /// Whether `usage` is known already, because the run's end has it.
    #[serde(skip)]
    has_usage: bool,
}

impl HistoryQuery {
    /// A query that matches all runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only runs on this card, under any file name, or on one of these files or this folder.
    #[must_use]
    pub fn context(self, context: Context) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Only runs that were started with this action, by its id or its label.
    #[must_use]
    pub fn action(self, name: impl Into<String>) -> Self {
        Self { action: Some(name.into()), ..self }
    }

    /// Only runs that started at this time or later.
    #[must_use]
    pub fn since(self, time: impl Into<Timestamp>) -> Self {
        Self { since: Some(time.into()), ..self }
    }

    /// Only runs with this status.
    #[must_use]
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// At most this many.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(super) fn most(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    pub(super) fn matches(&self, run: &RunSummary) -> bool {
        let is_about = |wanted: &Context| is_same_subject(wanted, &run.context);
        self.action.as_ref().is_none_or(|id| *id == run.action)
            && self.since.is_none_or(|since| run.started_at >= since)
            && self.status.is_none_or(|status| run.status == status)
            && self.context.as_ref().is_none_or(is_about)
    }
}

impl FileJournal {
    /// Journals from a later release are left out.
    pub(crate) fn list(&self, query: &HistoryQuery) -> io::Result<Vec<RunSummary>> {
        let (runs, limit) = (self.state.find(RUNS), query.most());
        let first_of = |ids: Vec<String>| -> Vec<_> {
            let summaries = ids.iter().filter_map(|id| self.summary_in(&runs, id).ok());
            summaries.filter(|run| query.matches(run)).take(limit).collect()
        };
        let newest = self.state.newest_ids(&runs).filter(|ids| ids.len() >= limit);
        match newest.map(first_of) {
            Some(found) if found.len() == limit => Ok(found),
            _ => self.state.all_ids(&runs).map(first_of),
        }
    }

    pub(super) fn summary(&self, run_id: &str) -> io::Result<RunSummary> {
        self.summary_in(&self.state.find(RUNS), run_id)
    }

    /// The summary of a run whose lock the caller holds.
    pub(super) fn summary_of_held(&self, run_id: &str) -> io::Result<RunSummary> {
        self.read_ends(&self.state.find(RUNS), run_id, false)
    }

    fn summary_in(&self, runs: &Path, run_id: &str) -> io::Result<RunSummary> {
        let summary = self.read_ends(runs, run_id, true)?;
        if summary.status != Status::Running || self.is_live(run_id) {
            return Ok(summary);
        }
        // No process holds the run: it was interrupted, or has only just ended. A second read tells
        // which.
        self.read_ends(runs, run_id, false)
    }

    fn read_ends(&self, runs: &Path, run_id: &str, is_live: bool) -> io::Result<RunSummary> {
        let mut file = BufReader::new(File::open(path_in(runs, run_id)?)?);
        let header = whole_line(&mut file)?.unwrap_or_default();
        let (mut file, mut reader) = (file.into_inner(), JournalReader::new());
        reader.add_line(&header).map_err(io::Error::other)?;
        let has_start = reader.start().is_some();
        let start = reader.into_record(|| unknown_start(run_id, &file), is_live).start;
        let mut end = skim::last_end(&mut file, header.len() as u64);
        // A waiting run is kept for ever, so it matters whether it could go on.
        if matches!(&end, Ok(Some(end)) if end.status == Status::Waiting) {
            end = skim::usage(&mut file).and(end);
        }
        let (status, end) = match end {
            Ok(Some(end)) if has_start || end.status != Status::Waiting => (end.status, Some(end)),
            Err(error) if error.kind() != ErrorKind::InvalidData => return Err(error),
            _ if is_live => (Status::Running, None),
            Ok(None) if has_start => (Status::Interrupted, None),
            _ => (Status::Damaged, None),
        };
        let usage = end.as_ref().and_then(|end| end.usage);
        Ok(RunSummary {
            run_id: run_id.into(),
            action: start.request.action,
            status,
            started_at: start.started_at,
            ended_at: end.as_ref().map(|end| end.ended_at),
            context: start.request.context,
            usage: usage.unwrap_or_default(),
            has_usage: usage.is_some(),
        })
    }

    /// Adds up the usage of a run whose end does not give it.
    pub(crate) fn complete(&self, run: &mut RunSummary) {
        if !std::mem::replace(&mut run.has_usage, true) {
            let skimmed =
                self.path(&run.run_id).and_then(|path| skim::usage(&mut File::open(path)?));
            run.usage = skimmed.unwrap_or_default();
        }
    }
}

impl From<RunRecord> for RunSummary {
    fn from(record: RunRecord) -> Self {
        Self {
            usage: record.steps.iter().filter_map(|step| step.usage).sum(),
            has_usage: true,
            status: record.status,
            ended_at: record.ended_at,
            run_id: record.start.run_id,
            action: record.start.request.action,
            started_at: record.start.started_at,
            context: record.start.request.context,
        }
    }
}

/// Whether a run on `context` is one on the card, the files or the other thing that is `wanted`.
fn is_same_subject(wanted: &Context, context: &Context) -> bool {
    if let (Some(wanted), Some(card)) = (wanted.internal_id(), context.internal_id()) {
        return wanted == card;
    }
    if wanted.paths().is_empty() {
        return wanted.kind() == context.kind()
            && wanted.values().all(|(key, value)| context.get(key) == Some(value));
    }
    wanted
        .paths()
        .iter()
        .any(|path| context.paths().contains(path) || context.get("file") == Some(path))
}
