//! How runs and their attempts have ended.

use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use md2_actions_core::text::{measure, without_middle};
use md2_actions_core::{AgentChoice, Diagnostic, Phase, Refusal};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attempt, Conversation, ErrorKind, Proposal, Question, StepError, Timestamp};

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The run's id.
    pub run_id: String,
    /// The id of the action that was started.
    pub action: String,
    /// The outcome.
    pub status: Status,
    /// The started action's output: text, or a typed value. `null` if it did not run.
    pub output: Value,
    /// Whether parts of the output were cut to fit a limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Each attempt, in the order in which they ended. A resumed run includes its earlier ones.
    pub steps: Vec<Arc<StepReport>>,
    /// Why the run failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The id of the attempt that `error` is about, if it is about one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_step: Option<String>,
    /// Problems that were found and did not stop the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    /// The questions that a waiting run waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// The text that a completed run proposes for an editor's buffer, if its action has `apply`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
}

/// The state of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Status {
    /// Every step that had to succeed did.
    Completed,
    /// A step failed, and no retry mended it.
    Failed,
    /// The started action succeeded, but a step under its `onAfter` failed.
    OkButNotAfter,
    /// It was cancelled.
    Cancelled,
    /// Only in history: it is queued or under way.
    Running,
    /// Only in history: its process died, or it was dropped.
    Interrupted,
    /// The run is paused until a question is answered. Meanwhile it holds no process and no lock.
    Waiting,
    /// Only in history: it has not ended, and its journal cannot be read. It can be cancelled.
    Damaged,
}

/// How one attempt ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StepReport {
    /// The attempt's id, which is unique within the run. A journal of version 1 may lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`.
    pub action: String,
    /// The kind of link or step that led to this attempt.
    pub phase: Phase,
    /// Which attempt this was, from 1.
    pub attempt: u32,
    /// Under an `each`, the index of its item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// Under a `repeat`, its round, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// The outcome.
    pub status: StepStatus,
    /// Text, or the typed value.
    pub output: Value,
    /// Whether the middle of the output was cut to fit the limit.
    pub truncated: bool,
    /// A command's stdout, if that is not the same as its output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    /// What it wrote to stderr.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    /// The actions of the `on` rules that its output matched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matched: Vec<String>,
    /// A command's exit code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The way in which it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<ErrorKind>,
    /// Whether its failure ends the run, whatever `retry` and `continueOnError` say.
    #[serde(default, rename = "final", skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
    /// Whether it was stopped by the timeout of a flow or a step around it.
    #[serde(default, rename = "halted", skip_serializing_if = "std::ops::Not::not")]
    pub was_halted: bool,
    /// Whether the attempt was part of an `onFailure` or a `finally`.
    #[serde(default, rename = "inEnding", skip_serializing_if = "std::ops::Not::not")]
    pub is_in_ending: bool,
    /// The files that it added, changed or removed, if the action tracks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_files: Option<Vec<String>>,
    /// The commits that were made while it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Commit>,
    /// The agent that ran it.
    #[serde(flatten)]
    pub choice: AgentChoice,
    /// The conversation with the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Conversation>,
    /// What its turns used, in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// When it started.
    pub started_at: Timestamp,
    /// How long it took.
    pub duration_ms: u64,
}

/// The outcome of one attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    /// It succeeded.
    Completed,
    /// It failed or timed out.
    Failed,
    /// The run was cancelled during it.
    Cancelled,
    /// The step was skipped, because of its `if` or `unless`, or because a budget was exceeded.
    Skipped,
}

impl Status {
    /// Whether a run with this status has yet to end.
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Running | Self::Interrupted | Self::Waiting | Self::Damaged)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A git commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Commit {
    /// Its hash.
    pub id: String,
    /// The first line of its message.
    pub subject: String,
}

impl Commit {
    /// A commit with this hash and subject.
    pub fn new(id: impl Into<String>, subject: impl Into<String>) -> Self {
        Self { id: id.into(), subject: subject.into() }
    }
}

/// The tokens that a model used, and their price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub input_tokens: u64,
    /// Tokens written, reasoning included.
    pub output_tokens: u64,
    /// The price in US dollars, if the agent says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Usage with no known price.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, cost_usd: None }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        all.for_each(|usage| total += usage);
        total
    }
}

impl StepReport {
    /// The report of an attempt that has completed at once, with no output.
    pub fn new(attempt: Attempt, phase: Phase, started_at: Timestamp) -> Self {
        Self {
            id: Some(attempt.id),
            action: attempt.action,
            phase,
            attempt: attempt.number,
            item: attempt.item,
            round: attempt.path.round(),
            status: StepStatus::Completed,
            output: "".into(),
            truncated: false,
            stdout: None,
            stderr: None,
            matched: Vec::new(),
            exit_code: None,
            error: None,
            error_kind: None,
            is_final: false,
            was_halted: false,
            is_in_ending: false,
            changed_files: None,
            commits: Vec::new(),
            choice: AgentChoice::default(),
            conversation: None,
            usage: None,
            started_at,
            duration_ms: 0,
        }
    }

    /// Makes it the report of an attempt that has ended with this error.
    pub fn fail(&mut self, error: StepError) {
        self.status = match error.kind {
            ErrorKind::Cancelled => StepStatus::Cancelled,
            _ => StepStatus::Failed,
        };
        self.is_final = error.kind == ErrorKind::Denied;
        self.exit_code = error.exit_code;
        self.error_kind = Some(error.kind);
        self.error = Some(error.message);
    }

    /// About how much memory its texts take.
    pub fn bytes(&self) -> usize {
        let turns = self.conversation.iter().flat_map(|conversation| &conversation.turns);
        let said = turns.flat_map(|turn| turn.answer.iter().chain([&turn.user]));
        let texts = said.chain(&self.stdout).chain(&self.stderr);
        measure(&self.output).0 + texts.map(String::len).sum::<usize>()
    }
}

/// How much of each text a report keeps when its whole is elsewhere.
pub const STUB_BYTES: usize = 1024;

impl StepReport {
    /// A copy with only the ends of its long texts.
    #[must_use]
    pub fn shortened(&self) -> Self {
        let mut truncated = self.truncated;
        let mut shorten = |text: &str| {
            truncated |= text.len() > STUB_BYTES;
            without_middle(text, STUB_BYTES)
        };
        let output = match &self.output {
            Value::String(text) => shorten(text).into(),
            value => match value.to_string() {
                json if json.len() > STUB_BYTES => shorten(&json).into(),
                _ => value.clone(),
            },
        };
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|text| text.as_deref().map(&mut shorten));
        let mut conversation = self.conversation.clone();
        for turn in conversation.iter_mut().flat_map(|conversation| &mut conversation.turns) {
            for text in turn.answer.iter_mut().chain([&mut turn.user]) {
                *text = shorten(text);
            }
        }
        // The fields are named so that no large text is copied on the way.
        Self {
            id: self.id.clone(),
            action: self.action.clone(),
            matched: self.matched.clone(),
            error: self.error.clone(),
            changed_files: self.changed_files.clone(),
            commits: self.commits.clone(),
            choice: self.choice.clone(),
            output,
            truncated,
            stdout,
            stderr,
            conversation,
            ..*self
        }
    }
}

/// Why a run gave no output.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// Nothing ran.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The run did not complete.
    #[error("{}", .0.error.clone().unwrap_or_else(|| format!("the run was {}", .0.status)))]
    Failed(Box<Report>),
    /// The run completed, and its output is not what the caller expects.
    #[error("unexpected output: {0}")]
    Output(String),
}

impl Report {
    /// The report of a run with no step and no output.
    pub fn new(run_id: impl Into<String>, action: impl Into<String>, status: Status) -> Self {
        Self {
            run_id: run_id.into(),
            action: action.into(),
            status,
            output: Value::Null,
            truncated: false,
            steps: Vec::new(),
            error: None,
            failed_step: None,
            warnings: Vec::new(),
            questions: Vec::new(),
            proposal: None,
        }
    }

    /// The output of a completed run.
    ///
    /// # Errors
    /// If the run did not complete, or its output does not deserialize as `T`.
    pub fn into_output<T: DeserializeOwned>(self) -> Result<T, RunError> {
        if self.status != Status::Completed {
            return Err(RunError::Failed(Box::new(self)));
        }
        if self.truncated {
            return Err(RunError::Output("it was cut to fit a limit".into()));
        }
        serde_json::from_value(self.output).map_err(|error| RunError::Output(error.to_string()))
    }
}
