//! What happens in a run.

use std::sync::Arc;

use md2_actions_core::{Diagnostic, Kind, Phase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ApprovalRequest, Attempt, Commit, Preview, Report, StepPath, StepReport, Usage};

/// Something that happened in a run.
///
/// Its variants may gain fields, so each is made by a function, such as [`Event::step_started`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// The card is busy, and the run waits for its turn.
    Queued,
    /// The run has started.
    #[non_exhaustive]
    Started {
        /// Problems that were found and do not stop the run.
        warnings: Vec<Diagnostic>,
    },
    /// An attempt has started.
    #[non_exhaustive]
    StepStarted {
        /// The attempt's id, which is unique within the run.
        #[serde(default)]
        id: String,
        /// Under an `each`, the index of its item.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        item: Option<usize>,
        /// The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`.
        action: String,
        /// Its label.
        label: String,
        /// What it runs.
        kind: Kind,
        /// The kind of link or step that led to this attempt.
        phase: Phase,
        /// Which attempt this is, from 1.
        attempt: u32,
        /// How many links lie between it and the started action.
        depth: usize,
        /// The steps and links that lead to it.
        #[serde(default)]
        path: StepPath,
    },
    /// A message was sent to the agent.
    #[non_exhaustive]
    UserTurn {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// The message.
        text: String,
        /// Whether it belongs to a live session. A run has one such session at a time.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        live: bool,
    },
    /// A piece of output.
    #[non_exhaustive]
    Output {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// Where it came from.
        channel: Channel,
        /// The piece, which may end in the middle of a line.
        text: String,
    },
    /// A piece of the agent's reasoning.
    #[non_exhaustive]
    Reasoning {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// The piece.
        text: String,
    },
    /// A tool was called.
    #[non_exhaustive]
    ToolCall {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// Pairs the call with its result.
        id: String,
        /// The tool.
        name: String,
        /// Its input.
        input: Value,
    },
    /// A tool call ended.
    #[non_exhaustive]
    ToolResult {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// Pairs the result with its call.
        id: String,
        /// How it ended.
        outcome: ToolOutcome,
        /// The result, or the error's text.
        output: Value,
    },
    /// The agent, or a policy, waits for `Control::answer`.
    #[non_exhaustive]
    ApprovalAsked {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// The id to pass back with the answer.
        id: u64,
        /// The tool that needs approval.
        tool: String,
        /// The input that the tool would get.
        input: Value,
        /// Why a person is asked, if the agent or a policy says.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// The input as a command, a diff or lines of text.
        #[serde(default)]
        preview: Preview,
        /// Whether the answer may be "always", which also approves later calls like this one.
        #[serde(default, rename = "offersAlways", skip_serializing_if = "std::ops::Not::not")]
        offers_always: bool,
    },
    /// A live session waits for `Control::send` or
    /// `Control::finish`. It is the session of the last `live` [`Event::UserTurn`].
    WaitingForInput,
    /// The step changed files.
    #[non_exhaustive]
    FilesChanged {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// Their paths, from the run's folder.
        files: Vec<String>,
    },
    /// A commit was made during the step.
    #[non_exhaustive]
    CommitMade {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// The commit.
        commit: Commit,
    },
    /// An agent has used more tokens or money. The figures add to those of earlier events.
    #[non_exhaustive]
    Usage {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// What was used.
        usage: Usage,
    },
    /// An attempt has ended.
    #[non_exhaustive]
    StepEnded {
        /// The attempt's report.
        step: Arc<StepReport>,
    },
    /// The run has ended. This is its last event, and comes exactly once.
    #[non_exhaustive]
    RunEnded {
        /// The run's report.
        report: Box<Report>,
    },
    /// A request for approval needs no answer any more, and its step goes on. The agent has taken it
    /// back, or it was answered through `Control::reply`.
    #[non_exhaustive]
    ApprovalWithdrawn {
        /// The id of its attempt.
        #[serde(default)]
        step_id: String,
        /// The id of the request.
        id: u64,
    },
    /// A flow waits for `Control::reply`.
    ///
    /// Once the question is answered or given up, a step with its id starts and ends.
    #[non_exhaustive]
    QuestionAsked {
        /// The id to pass back with the answer.
        id: String,
        /// The step: `FLOW#ID`, or else `FLOW#N`.
        action: String,
        /// The question.
        text: String,
        /// The answers to choose from. If there are any, a yes must name one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
        /// The steps and links that lead to it.
        #[serde(default)]
        path: StepPath,
    },
    /// An event of a type that only a later release knows. This release never sends it.
    #[serde(other)]
    Unknown,
}

impl Event {
    /// An [`Event::Started`].
    pub fn started(warnings: Vec<Diagnostic>) -> Self {
        Self::Started { warnings }
    }

    /// An [`Event::StepStarted`].
    pub fn step_started(
        attempt: Attempt,
        label: &str,
        kind: Kind,
        phase: Phase,
        depth: usize,
    ) -> Self {
        let Attempt { id, action, number, item, path, .. } = attempt;
        Self::StepStarted {
            id,
            item,
            action,
            label: label.into(),
            kind,
            phase,
            attempt: number,
            depth,
            path,
        }
    }

    /// An [`Event::UserTurn`].
    pub fn user_turn(step_id: String, text: String, live: bool) -> Self {
        Self::UserTurn { step_id, text, live }
    }

    /// The event for an attempt's progress, if that has one.
    pub fn of_progress(step_id: String, progress: Progress) -> Option<Self> {
        Some(match progress {
            Progress::Stdout(text) => Self::Output { step_id, channel: Channel::Stdout, text },
            Progress::Stderr(text) => Self::Output { step_id, channel: Channel::Stderr, text },
            Progress::Answer(text) => Self::Output { step_id, channel: Channel::Answer, text },
            Progress::Reasoning(text) => Self::Reasoning { step_id, text },
            Progress::ToolCall { id, name, input } => Self::ToolCall { step_id, id, name, input },
            Progress::ToolResult { id, outcome, output } => {
                Self::ToolResult { step_id, id, outcome, output }
            }
            Progress::Usage(usage) => Self::Usage { step_id, usage },
            Progress::FilesChanged(files) => Self::FilesChanged { step_id, files },
            Progress::Session(_) | Progress::NotUtf8(_) => return None,
        })
    }

    /// An [`Event::ApprovalAsked`].
    pub fn approval_asked(step_id: String, id: u64, request: ApprovalRequest) -> Self {
        let preview = request.preview();
        let ApprovalRequest { tool, input, reason, can_last, .. } = request;
        Self::ApprovalAsked { step_id, id, tool, input, reason, preview, offers_always: can_last }
    }

    /// An [`Event::ApprovalWithdrawn`].
    pub fn approval_withdrawn(step_id: String, id: u64) -> Self {
        Self::ApprovalWithdrawn { step_id, id }
    }

    /// An [`Event::QuestionAsked`].
    pub fn question_asked(attempt: Attempt, text: String, options: Vec<String>) -> Self {
        Self::QuestionAsked {
            id: attempt.id,
            action: attempt.action,
            text,
            options,
            path: attempt.path,
        }
    }

    /// An [`Event::CommitMade`].
    pub fn commit_made(step_id: String, commit: Commit) -> Self {
        Self::CommitMade { step_id, commit }
    }

    /// An [`Event::StepEnded`].
    pub fn step_ended(step: impl Into<Arc<StepReport>>) -> Self {
        Self::StepEnded { step: step.into() }
    }

    /// An [`Event::RunEnded`].
    pub fn run_ended(report: Report) -> Self {
        Self::RunEnded { report: report.into() }
    }

    /// A copy that is cheap to keep: the report of an attempt has only the ends of its texts, if
    /// they have more than this many bytes.
    #[must_use]
    pub fn within(&self, bytes: usize) -> Self {
        match self {
            Self::StepEnded { step } if step.bytes() > bytes => Self::step_ended(step.shortened()),
            event => event.clone(),
        }
    }

    /// The id of the attempt that the event belongs to, as its [`Event::StepStarted`] has it.
    ///
    /// The run's own events have none, and neither has [`Event::WaitingForInput`].
    pub fn step_id(&self) -> Option<&str> {
        match self {
            Self::StepStarted { id, .. } | Self::QuestionAsked { id, .. } => Some(id),
            Self::UserTurn { step_id, .. }
            | Self::Output { step_id, .. }
            | Self::Reasoning { step_id, .. }
            | Self::ToolCall { step_id, .. }
            | Self::ToolResult { step_id, .. }
            | Self::ApprovalAsked { step_id, .. }
            | Self::ApprovalWithdrawn { step_id, .. }
            | Self::FilesChanged { step_id, .. }
            | Self::CommitMade { step_id, .. }
            | Self::Usage { step_id, .. } => Some(step_id),
            Self::StepEnded { step } => step.id.as_deref(),
            Self::Queued
            | Self::Started { .. }
            | Self::WaitingForInput
            | Self::RunEnded { .. }
            | Self::Unknown => None,
        }
    }
}

/// Where a piece of output came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Channel {
    /// A command's standard output.
    Stdout,
    /// A program's standard error.
    Stderr,
    /// An agent's words.
    Answer,
}

/// How a tool call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ToolOutcome {
    /// It returned a result.
    Completed,
    /// It returned an error.
    Failed,
    /// It was not allowed, and did not run.
    Denied,
}

/// What an executor can report while it works, through [`Step::report`](crate::Step::report).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Progress {
    /// A piece of standard output.
    Stdout(String),
    /// A piece of standard error.
    Stderr(String),
    /// A piece of what the agent says.
    Answer(String),
    /// A piece of the agent's reasoning.
    Reasoning(String),
    /// The agent called one of its own tools. The runner reports the calls that it makes itself.
    ToolCall {
        /// Pairs the call with its result.
        id: String,
        /// The tool.
        name: String,
        /// Its input.
        input: Value,
    },
    /// A call to one of the agent's own tools ended.
    ToolResult {
        /// Pairs the result with its call.
        id: String,
        /// How it ended.
        outcome: ToolOutcome,
        /// The result, or the error's text.
        output: Value,
    },
    /// What was used since the last such report. Report it after each request to a model, and make
    /// no other once [`Step::is_cancelled`](crate::Step::is_cancelled): that is how a budget holds.
    Usage(Usage),
    /// The files that the step has changed where the workspace cannot see them, as on another
    /// machine. They count if the action tracks changes, and the workspace observes none.
    FilesChanged(Vec<String>),
    /// The agent's own id for this conversation, with which it can be continued.
    Session(String),
    /// A program printed bytes that are not UTF-8, so the text reported for this channel is not
    /// exact, and no later step may read it.
    NotUtf8(Channel),
}
