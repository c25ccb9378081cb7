//! All that a journal says of its run.

use std::io;
use std::sync::Arc;

use foldhash::HashSet;
use md2_actions_core::{Diagnostic, Phase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Approval, JournalEntry, RunOutput, RunStart, StepEntry, StepStart, Stored};
use crate::{Proposal, Question, Report, Status, StepReport, Timestamp};

/// All that is recorded of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunRecord {
    /// How it was started.
    #[serde(flatten)]
    pub start: RunStart,
    /// Its state.
    pub status: Status,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The id of the attempt that `error` is about, if it is about one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_step: Option<String>,
    /// Each attempt that ended.
    pub steps: Vec<Arc<StepReport>>,
    /// The attempts that are under way, or were when the run was interrupted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<StepStart>,
    /// The output of a flow. Any other action's output is in the report of its step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// Whether parts of a flow's output were cut to fit a limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Problems that were found and did not stop the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    /// Each request for approval, and what came of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// All that waits for a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// The text that a completed run proposes for an editor's buffer, if its action has `apply`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
    /// Which part of the journal cannot be read. Such a run cannot go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
    #[serde(skip)]
    entries: Vec<JournalEntry>,
}

impl RunRecord {
    /// Puts a record together. Without an end, a run is running if it `is_live`, else interrupted.
    pub fn new(
        start: RunStart,
        entries: impl IntoIterator<Item = JournalEntry>,
        is_live: bool,
    ) -> Self {
        let entries = Vec::from_iter(entries);
        let mut record = Self {
            start,
            status: if is_live { Status::Running } else { Status::Interrupted },
            ended_at: None,
            error: None,
            failed_step: None,
            steps: Vec::new(),
            running: Vec::new(),
            output: None,
            truncated: false,
            warnings: Vec::new(),
            approvals: Vec::new(),
            questions: Vec::new(),
            proposal: None,
            damage: None,
            entries: Vec::new(),
        };
        for entry in &entries {
            match entry {
                JournalEntry::Step(step) => record.steps.push(step.report.clone()),
                JournalEntry::Warning(warning) => record.warnings.push(Diagnostic::clone(warning)),
                JournalEntry::Approval(approval) => record.approvals.push(approval.clone()),
                _ => {}
            }
        }
        if let [.., JournalEntry::Output(output), JournalEntry::Ended(_)] = &entries[..] {
            let RunOutput { value, truncated, proposal } = output.clone();
            (record.output, record.truncated, record.proposal) = (value, truncated, proposal);
        }
        if let Some(JournalEntry::Ended(end)) = entries.last() {
            record.status = end.status;
            record.ended_at = Some(end.ended_at);
            record.error.clone_from(&end.error);
            record.failed_step.clone_from(&end.failed_step);
            record.questions.clone_from(&end.questions);
        } else {
            record.running = unended(&entries);
            if is_live {
                record.questions = asked_by(&record.running, &entries);
            }
        }
        Self { entries, ..record }
    }

    /// Notes that a part of the journal cannot be read.
    pub fn set_damage(&mut self, damage: String) {
        if matches!(self.status, Status::Waiting | Status::Interrupted) {
            self.status = Status::Damaged;
            self.questions.clear();
        }
        self.damage = Some(damage);
    }

    /// The journal's entries, in order.
    pub fn entries(&self) -> &[JournalEntry] {
        &self.entries
    }

    /// The branch of the worktree that the run was last in, even if it has removed that since.
    pub fn worktree_branch(&self) -> Option<&str> {
        self.entries.iter().rev().find_map(|entry| match entry {
            JournalEntry::Located(checkout) if checkout.is_worktree => checkout.branch.as_deref(),
            _ => None,
        })
    }

    /// Whether the run has a `finally`. Journals before version 3 do not say.
    pub fn has_finally(&self) -> Option<bool> {
        let stored = self.entries.iter().rev().find_map(|entry| match entry {
            JournalEntry::Definitions(definitions) => Some(definitions.has_finally),
            _ => None,
        });
        stored.or(self.start.imported_from.is_none().then_some(false))
    }

    /// Whether the run was killed with a `finally` yet to run. A resume or a cancel runs that.
    pub fn owes_finally(&self) -> bool {
        let has_begun = self.entries.iter().any(|entry| matches!(entry, JournalEntry::Started(_)));
        self.status == Status::Interrupted && self.has_finally() == Some(true) && has_begun
    }

    /// Gives [`steps`](Self::steps) their whole outputs where those are stored apart, as far as they
    /// fit in `room` bytes. The started action's comes first, and then the newest.
    ///
    /// A step whose output does not fit, or cannot be loaded, stays `truncated`.
    pub fn load_outputs(&mut self, mut room: u64, load: impl Fn(Stored) -> io::Result<Vec<u8>>) {
        let entries = self.entries.iter().filter_map(|entry| match entry {
            JournalEntry::Step(step) => Some(step),
            _ => None,
        });
        let mut steps: Vec<_> = entries.zip(&mut self.steps).collect();
        steps.sort_by_key(|(entry, _)| entry.phase == Phase::Main);
        for (index, (entry, report)) in steps.into_iter().rev().enumerate() {
            let fits = |stored: &Stored| index == 0 || stored.length <= room;
            let Some(stored) = entry.stored.filter(fits) else { continue };
            room = room.saturating_sub(stored.length);
            if let Ok(bytes) = load(stored)
                && let Ok(whole) = serde_json::from_slice::<StepEntry>(&bytes)
            {
                *report = whole.report;
            }
        }
    }
}

/// The attempts that began since the run was last resumed, and have no end.
fn unended(entries: &[JournalEntry]) -> Vec<StepStart> {
    let mut ended = HashSet::default();
    let mut running = Vec::new();
    for entry in entries.iter().rev() {
        match entry {
            JournalEntry::Resumed(_) => break,
            JournalEntry::Step(step) => ended.extend(step.id.clone()),
            JournalEntry::Forgotten(ids) => ended.extend(ids.iter().map(ToString::to_string)),
            JournalEntry::Started(start) if !ended.contains(&start.id) => {
                running.push(start.clone());
            }
            _ => {}
        }
    }
    running.reverse();
    running
}

/// The questions that these attempts have put.
fn asked_by(running: &[StepStart], entries: &[JournalEntry]) -> Vec<Question> {
    let running: HashSet<_> = running.iter().map(|start| &start.id).collect();
    let asked = entries.iter().filter_map(|entry| match entry {
        JournalEntry::Asked { id, text, options } => {
            Some(Question::of_step(id.to_string(), text.clone(), options.clone()))
        }
        _ => None,
    });
    asked.filter(|question| running.contains(&question.id)).collect()
}

impl From<RunRecord> for Report {
    fn from(record: RunRecord) -> Self {
        let main = record.steps.iter().rfind(|step| step.phase == Phase::Main);
        let (output, truncated) = match (record.output, main) {
            (Some(output), _) => (output, record.truncated),
            (None, Some(main)) => (main.output.clone(), main.truncated),
            (None, None) => (Value::Null, false),
        };
        Self {
            run_id: record.start.run_id,
            action: record.start.request.action,
            status: record.status,
            output,
            truncated,
            steps: record.steps,
            error: record.error.or(record.damage),
            failed_step: record.failed_step,
            warnings: record.warnings,
            questions: record.questions,
            proposal: record.proposal,
        }
    }
}
