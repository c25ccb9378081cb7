//! The record of one attempt.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::StepReport;
use crate::key::{Key, Name};
use crate::secrets::{Maskable, Masks, Part, Secrets};

/// An attempt's report, and what a resume must know beside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepEntry {
    /// The report, with its secrets hidden.
    #[serde(flatten)]
    pub report: Arc<StepReport>,
    /// A hash of what the step did, as it was written. Journals before version 3 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Name>,
    /// If it is work that ran in an `onFailure` or a `finally`, the flow that it cleaned up after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleans_up: Option<Key>,
    /// If it has a `session`, the id of the attempt whose conversation it went on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<String>,
    /// Which of its texts are not exact.
    #[serde(default, skip_serializing_if = "Losses::is_empty")]
    pub losses: Losses,
    /// Where secrets were hidden in it.
    #[serde(default, skip_serializing_if = "Masks::is_empty")]
    pub masks: Masks,
    /// Whether its agent was given `[hidden]` in place of a secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_masked_input: bool,
    /// Where the whole entry is, if this one has only the ends of its texts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored: Option<Stored>,
    /// Whether it is from a journal of version 1, where only the order tells which step it was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_linear: bool,
}

/// Where a [`JournalWriter`](super::JournalWriter) has stored a large output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    /// Its position among the run's stored bytes.
    pub offset: u64,
    /// Its size in bytes.
    pub length: u64,
}

/// Which of an attempt's texts are not exactly what it produced. No later step may read those.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Losses {
    /// Why its output is not exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Loss>,
    /// Why its stdout is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<Loss>,
    /// Why its stderr is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<Loss>,
    /// Why its list of changed files is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_files: Option<Loss>,
}

/// Why a text is not exact. It displays as the end of a sentence about that text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Loss {
    /// Its middle is missing.
    #[error("was cut at the limit `outputBytes`; write it to a file, or raise the limit")]
    Cut,
    /// Some of its bytes were replaced.
    #[error("has bytes that are not UTF-8; write it to a file, or convert it")]
    NotUtf8,
    /// A secret in it cannot be put back.
    #[error(
        "held a secret that is now unset or has another value; set it, or run that step again with `resume --from`"
    )]
    Hidden,
    /// A journal of version 1 has stdout and stderr as one.
    #[error(
        "was recorded with stdout and stderr as one text; run that step again with `resume --from`"
    )]
    Mixed,
    /// It was neither stored nor kept.
    #[error("was let go, since the outputs of its items exceed the limit `reportBytes`")]
    Dropped,
}

impl Losses {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// This loss for the output, stdout and stderr.
    pub fn of_texts(loss: Loss) -> Self {
        Self { output: Some(loss), stdout: Some(loss), stderr: Some(loss), changed_files: None }
    }
}

impl From<StepReport> for StepEntry {
    fn from(report: StepReport) -> Self {
        Self {
            report: report.into(),
            digest: None,
            cleans_up: None,
            continues: None,
            losses: Losses::default(),
            masks: Masks::default(),
            has_masked_input: false,
            stored: None,
            is_linear: false,
        }
    }
}

impl Deref for StepEntry {
    type Target = StepReport;

    fn deref(&self) -> &StepReport {
        &self.report
    }
}

impl StepEntry {
    /// This entry with only the ends of its texts, which must have their secrets hidden already.
    pub fn stub(&self) -> Self {
        let masks = self.masks.only(&["error", "changedFiles"]);
        Self { report: self.report.shortened().into(), masks, ..self.clone() }
    }

    /// This entry with its secrets put back. A text in which that cannot be done counts as lost.
    pub fn unmasked(self: &Arc<Self>, secrets: &Secrets) -> Arc<Self> {
        if self.masks.is_empty() {
            return self.clone();
        }
        let mut entry = Self::clone(self);
        if secrets.unmask(&mut entry, &self.masks).is_err() {
            entry = Self::clone(self);
            entry.lose_fields(|field| self.masks.covers(field));
        }
        entry.into()
    }

    /// Counts the fields that have `[hidden]` in them as lost.
    pub(super) fn lose_fields(&mut self, is_hidden: impl Fn(&str) -> bool) {
        let stdout_field = if self.stdout.is_some() { "stdout" } else { "output" };
        let Losses { output, stdout, stderr, changed_files } = &mut self.losses;
        for (field, loss) in [
            ("output", output),
            (stdout_field, stdout),
            ("stderr", stderr),
            ("changedFiles", changed_files),
        ] {
            if is_hidden(field) {
                loss.get_or_insert(Loss::Hidden);
            }
        }
    }
}

impl Maskable for StepEntry {
    fn each_part(&mut self, visit: &mut dyn FnMut(&str, Part)) {
        let report = Arc::make_mut(&mut self.report);
        visit("output", Part::Value(&mut report.output));
        for (field, text) in [
            ("stdout", &mut report.stdout),
            ("stderr", &mut report.stderr),
            ("error", &mut report.error),
        ] {
            text.iter_mut().for_each(|text| visit(field, Part::Text(text)));
        }
        for file in report.changed_files.iter_mut().flatten() {
            visit("changedFiles", Part::Text(file));
        }
    }
}
