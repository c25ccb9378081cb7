//! Lists and prunes journals.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journal::{FileJournal, lock_name, read_header};
use crate::{Context, JournalEntry, Locks, RunRecord, Status, Timestamp};

/// Enough of a journal's end to hold the line that says how the run ended.
const TAIL_BYTES: u64 = 8192;

/// Which runs to list. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HistoryQuery {
    /// Only runs on this card, under any file name, or on one of these files or this folder.
    pub(crate) context: Option<Context>,
    /// Only runs that were started with this action, by its id or its label.
    pub(crate) action: Option<String>,
    /// At most this many.
    limit: Option<usize>,
}

/// A run in a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run_id: String,
    /// The id of the action that was started.
    pub action: String,
    /// Its state.
    pub status: Status,
    /// When it started.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// What it was started on.
    pub context: Context,
}

impl HistoryQuery {
    /// All runs.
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

    /// At most this many.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    fn matches(&self, run: &RunSummary) -> bool {
        let is_about = |wanted: &Context| match (
            wanted.get("cardInternalId").zip(run.context.get("cardInternalId")),
            wanted.paths(),
        ) {
            (Some((wanted, card)), _) => wanted == card,
            (None, []) => {
                wanted.kind() == run.context.kind()
                    && wanted.values().all(|(key, it)| run.context.get(key) == Some(it))
            }
            (None, paths) => paths.iter().any(|path| {
                run.context.paths().contains(path) || run.context.get("file") == Some(path)
            }),
        };
        self.action.as_ref().is_none_or(|id| *id == run.action)
            && self.context.as_ref().is_none_or(is_about)
    }
}

impl FileJournal {
    /// Journals that are damaged, or from a later release, are left out.
    pub(crate) fn list(&self, query: &HistoryQuery) -> io::Result<Vec<RunSummary>> {
        let entries = match fs::read_dir(self.folder()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut ids: Vec<_> = entries
            .filter_map(|it| {
                Some(it.ok()?.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned())
            })
            .collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        let runs = ids.iter().filter_map(|id| self.summary(id).ok());
        Ok(runs.filter(|run| query.matches(run)).take(query.limit.unwrap_or(usize::MAX)).collect())
    }

    pub(super) fn summary(&self, run_id: &str) -> io::Result<RunSummary> {
        let is_live = self.is_live(run_id);
        let mut reader = BufReader::new(File::open(self.path(run_id)?)?);
        let (start, header_length) = read_header(&mut reader, run_id)?;
        let from = reader
            .get_ref()
            .metadata()?
            .len()
            .saturating_sub(TAIL_BYTES)
            .max(header_length.saturating_sub(1));
        let mut tail = Vec::new();
        reader.seek(SeekFrom::Start(from))?;
        reader.read_to_end(&mut tail)?;
        // What stands before the first line break and after the last is no whole line.
        let lines: Vec<_> = tail.split(|&byte| byte == b'\n').collect();
        let record = match lines[..] {
            [_, .., last, _] => {
                RunRecord::new(start, [serde_json::from_slice::<JournalEntry>(last)?], is_live)
            }
            _ => self.read_whole(run_id, is_live)?.0,
        };
        let (start, request) = (&record.start, &record.start.request);
        Ok(RunSummary {
            run_id: start.run_id.clone(),
            action: request.action.clone(),
            status: record.status,
            started_at: start.started_at,
            ended_at: record.ended_at,
            context: request.context.clone(),
        })
    }

    pub(crate) fn prune(&self, before: Timestamp) -> io::Result<usize> {
        let mut pruned = 0;
        for run in self.list(&HistoryQuery::new())?.iter().filter(|run| run.started_at < before) {
            let name = lock_name(&run.run_id);
            let Some(_lock) = self.state.try_lock(&name)? else { continue };
            // It may have begun to wait since it was listed.
            if self.summary(&run.run_id).is_ok_and(|run| run.status == Status::Waiting) {
                continue;
            }
            fs::remove_file(self.path(&run.run_id)?)?;
            fs::remove_file(self.state.lock_path(&name))?;
            pruned += 1;
        }
        Ok(pruned)
    }
}
