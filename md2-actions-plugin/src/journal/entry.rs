//! The lines of a journal after the first.

use std::collections::BTreeSet;
use std::sync::Arc;

use md2_actions_core::Diagnostic;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decision, StepEntry, StepId};
use crate::key::Name;
use crate::secrets::Masks;
use crate::{Preview, Proposal, Question, Status, StepPath, Timestamp, Usage};

/// What is recorded after a run's start. No entry holds a secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum JournalEntry {
    /// The definitions that the run goes by from here on.
    Definitions(Definitions),
    /// Where the run takes place from here on.
    Located(Checkout),
    /// An attempt began.
    Started(StepStart),
    /// An attempt ended.
    Step(Arc<StepEntry>),
    /// A guard, a list or the inputs of a step were worked out.
    Decided(Decided),
    /// A question was put. Its answer is an attempt with the same id.
    Asked {
        /// The question's id.
        id: StepId,
        /// What the person was shown.
        text: String,
        /// The answers to choose from.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
    },
    /// A request for approval came to its end.
    Approval(Approval),
    /// Something went wrong that does not stop the run.
    Warning(Box<Diagnostic>),
    /// A timeout of a flow or a step ran out.
    Expired(StepId),
    /// The run began to wait for a person.
    Paused {
        /// A timeout that was running.
        id: StepId,
        /// How much of it has been used.
        millis: u64,
    },
    /// More of a budget was used.
    Spent {
        /// The budget.
        id: StepId,
        /// All that has been used of it so far.
        usage: Usage,
    },
    /// Someone asked the run to stop.
    Cancelled {
        /// Whether that goes for its `finally` too.
        #[serde(default)]
        force: bool,
    },
    /// These records no longer count, so their steps run again, or their questions are put again.
    Forgotten(Vec<StepId>),
    /// A person said to take these finished steps as they are.
    Kept(Vec<Kept>),
    /// The run was resumed at this time.
    Resumed(Timestamp),
    /// The run's result. It is apart from the end, so that a list of runs need not read it.
    Output(RunOutput),
    /// The run ended, or began to wait.
    Ended(RunEnd),
}

/// The files that a run's actions were read from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definitions {
    /// The [`Sources`](md2_actions_core::Sources), as JSON.
    pub sources: Value,
    /// Where secrets were hidden in them.
    #[serde(default, skip_serializing_if = "Masks::is_empty")]
    pub masks: Masks,
    /// The names in `secrets`, in the whole project.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
    /// Whether any flow among them has a `finally`.
    pub has_finally: bool,
}

/// The checkout that a run takes place in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkout {
    /// The branch that it is on, if it is a git checkout.
    pub branch: Option<String>,
    /// Whether it is that branch's worktree, and not the opened repository.
    pub is_worktree: bool,
}

impl Checkout {
    /// Says how a checkout that is on `branch` now differs from this one, if it does.
    pub fn change_to(&self, branch: Option<&str>) -> Option<String> {
        let left_on = self.branch.as_deref().filter(|&left_on| Some(left_on) != branch)?;
        let [now, then] = [branch, Some(left_on)].map(|branch| match branch {
            None | Some("HEAD") => "no branch".into(),
            Some(name) => format!("the branch `{name}`"),
        });
        Some(format!("the checkout is on {now}, and the run left it on {then}"))
    }
}

/// An attempt that has begun.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepStart {
    /// The attempt's id, as its report has it.
    pub id: String,
    /// The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`.
    pub action: String,
    /// Its label at the time, unless that was `action`. Older journals have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The steps and links that lead to it from the started action.
    pub path: StepPath,
    /// When it began.
    pub started_at: Timestamp,
}

/// What a step's templates came to, so that a resume need not work it out again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decided {
    /// The decision's id.
    pub id: StepId,
    /// What was decided.
    pub decision: Decision,
    /// A hash of the templates, as they were written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Name>,
    /// Where secrets were hidden in it.
    #[serde(default, skip_serializing_if = "Masks::is_empty")]
    pub masks: Masks,
}

impl Decided {
    /// Where secrets were hidden in it, or in the output that it refers to.
    pub fn all_masks(&self) -> &Masks {
        match &self.decision {
            Decision::StoredOutput { masks, .. } => masks,
            _ => &self.masks,
        }
    }
}

/// A finished step, and the definition that it counts for from now on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    /// The id of its attempt.
    pub id: StepId,
    /// A hash of that definition, unless the step is gone.
    pub digest: Option<Name>,
}

/// A request for approval, and what came of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// The id of the attempt that asked.
    pub step_id: String,
    /// The tool that needed approval.
    pub tool: String,
    /// The call. A long one lacks its middle.
    pub preview: Preview,
    /// What came of it.
    pub outcome: ApprovalOutcome,
    /// The remark that came with the answer.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// When it came to its end.
    pub at: Timestamp,
}

/// What came of a request for approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ApprovalOutcome {
    /// A person allowed the call.
    Allowed,
    /// A person allowed it, and later calls like it.
    AlwaysAllowed,
    /// A person or a policy denied it.
    Denied,
    /// Nobody was there to answer, so it was denied.
    Unanswered,
    /// The agent withdrew the request, or its step was stopped.
    Withdrawn,
}

/// The result of a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOutput {
    /// The output of a flow. Any other action's output is in the report of its step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// Whether parts of that were cut to fit a limit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The text that a completed run proposes for an editor's buffer, if its action has `apply`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunEnd {
    /// The outcome.
    pub status: Status,
    /// When it ended.
    pub ended_at: Timestamp,
    /// What all of its agents have used. Journals before version 3 do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The id of the attempt that `error` is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_step: Option<String>,
    /// The questions that a waiting run waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
}

impl RunEnd {
    /// An end of which nothing more is known.
    pub fn new(status: Status, ended_at: Timestamp) -> Self {
        Self {
            status,
            ended_at,
            usage: None,
            error: None,
            failed_step: None,
            questions: Vec::new(),
        }
    }
}
