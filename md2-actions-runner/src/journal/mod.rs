mod fact;
mod linear;
mod recall;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use fact::Fact;
pub(crate) use fact::Note;
pub(crate) use recall::Past;

use crate::edit::Proposal;
use crate::flow::Question;
use crate::{Request, Status, StepReport, Timestamp};

/// Where runs are recorded, so that they can be listed, resumed and continued.
///
/// Each write is awaited before the run goes on, and an error fails the run.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Starts the record of a new run. The run counts as live for as long as the writer lives.
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>>;

    /// Reads a run's record, and returns a writer to add to it. It must fail if the run has a
    /// writer already.
    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)>;

    /// Reads a record. An unknown run is [`io::ErrorKind::NotFound`].
    async fn read(&self, run_id: &str) -> io::Result<RunRecord>;
}

/// Adds to the record of one run.
#[async_trait]
pub trait JournalWriter: Send {
    /// Adds an entry. Once this returns, the entry must outlive the process.
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()>;
}

/// How a run was started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunStart {
    /// The run's id. Ids sort by time.
    pub run_id: String,
    /// When it started.
    pub started_at: Timestamp,
    /// The request, with the action's exact id.
    pub request: Request,
    /// The context keys that the host has overridden, which changes to the card do not overwrite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub(crate) own_keys: Vec<String>,
    /// Whether the record holds facts beside its attempts.
    #[serde(default, rename = "extended", skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub(crate) is_extended: bool,
}

impl RunStart {
    /// The version of the record's format: 2 if it may hold a [`JournalEntry::Fact`], and else 1.
    #[doc(hidden)]
    pub fn version(&self) -> u64 {
        if self.is_extended { 2 } else { 1 }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunEnd {
    /// The outcome.
    pub status: Status,
    /// When it ended.
    pub ended_at: Timestamp,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The output of a flow. Any other action's output is in the report of its step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The questions that a waiting run waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// The text that a completed run proposes for an editor's buffer, if its action has `apply`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
}

/// What is recorded after a run's start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum JournalEntry {
    /// An attempt ended.
    Step(Arc<StepReport>),
    /// The run ended.
    Ended(RunEnd),
    /// The run was resumed at this time.
    Resumed(Timestamp),
    /// Something else that a resume needs, such as a decision. Only flows and budgets lead to these.
    Fact(Fact),
}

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
    /// Each attempt that ended.
    pub steps: Vec<Arc<StepReport>>,
    /// The output of a flow. Any other action's output is in the report of its step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The questions that a waiting run waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// The text that a completed run proposes for an editor's buffer, if its action has `apply`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
    /// The decisions and other facts that a resume needs beside the attempts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub(crate) facts: Vec<Fact>,
}

impl RunRecord {
    /// Puts a record together. Without an end, a run is running if it `is_live`, else interrupted.
    pub fn new(
        start: RunStart,
        entries: impl IntoIterator<Item = JournalEntry>,
        is_live: bool,
    ) -> Self {
        let (mut steps, mut facts, mut end) = (Vec::new(), Vec::new(), None);
        for entry in entries {
            end = None;
            match entry {
                JournalEntry::Step(step) => steps.push(step),
                JournalEntry::Ended(ended) => end = Some(ended),
                JournalEntry::Resumed(_) => {}
                JournalEntry::Fact(fact) => facts.push(fact),
            }
        }
        let unended = if is_live { Status::Running } else { Status::Interrupted };
        let (status, ended_at) =
            end.as_ref().map_or((unended, None), |end| (end.status, Some(end.ended_at)));
        let (error, output, questions, proposal) =
            end.map(|end| (end.error, end.output, end.questions, end.proposal)).unwrap_or_default();
        Self { start, status, ended_at, error, steps, output, questions, proposal, facts }
    }
}
