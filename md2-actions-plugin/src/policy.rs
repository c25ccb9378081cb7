//! Who allows what a run is about to do: the policies of a host, and the approvals of a person.

use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_core::{Action, Context};
use serde_json::{Value, json};

pub use crate::{ApprovalRequest, Preview, PreviewKind};

use crate::{Attempt, Call, ErrorKind, Step, StepError, Usage};

/// Allows or denies each attempt, and each tool call of an agent, before it happens.
///
/// A policy may take long: no timeout counts that time. Its future is dropped if the run is
/// cancelled. A closure that takes an [`Intent`] implements this trait.
#[async_trait]
pub trait Policy: Send + Sync {
    /// Allows what is intended, or denies it.
    ///
    /// # Errors
    /// A denial fails the step as [`ErrorKind::Denied`], with no retry. A panic counts as a denial.
    async fn decide(&self, intent: &Intent) -> Result<(), Denial>;
}

#[async_trait]
impl<F: Fn(&Intent) -> Result<(), Denial> + Send + Sync> Policy for F {
    async fn decide(&self, intent: &Intent) -> Result<(), Denial> {
        self(intent)
    }
}

#[async_trait]
impl<P: Policy + ?Sized> Policy for Arc<P> {
    async fn decide(&self, intent: &Intent) -> Result<(), Denial> {
        P::decide(self, intent).await
    }
}

/// What a run is about to do.
#[derive(Debug)]
#[non_exhaustive]
pub struct Intent {
    /// What would be done.
    pub operation: Operation,
    /// The run, step and attempt.
    pub attempt: Attempt,
    /// The action that does it. For a move, that is the flow.
    pub action: Arc<Action>,
    /// The action that the run was started with.
    pub started_action: Arc<Action>,
    /// What the run was started on.
    pub context: Arc<Context>,
    /// The usage that the run's agents have reported so far, including that from before a resume.
    pub usage: Usage,
    step: Step,
}

/// Something that a [`Policy`] decides on.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "one is made at a time, and policies match on its call"
)]
pub enum Operation {
    /// A command or a prompt.
    Call(Call),
    /// The calls of a tool action.
    ToolAction {
        /// Its `toolId`.
        tool: String,
        /// The input of each call.
        inputs: Vec<Value>,
    },
    /// An agent's call to one of the host's tools, or to a tool of its own that needs approval.
    AgentTool {
        /// The name that the agent knows it by.
        tool: String,
        /// Its input.
        input: Value,
    },
    /// A flow's `moveTo`.
    Move {
        /// The card's new state.
        state: String,
    },
}

/// A policy's refusal, with its reason.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("denied: {0}")]
pub struct Denial(String);

impl Denial {
    /// A denial for this reason, which becomes the step's error.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    /// The reason that was given.
    pub fn reason(&self) -> &str {
        &self.0
    }
}

impl From<Denial> for StepError {
    fn from(denial: Denial) -> Self {
        Self::new(ErrorKind::Denied, denial.to_string())
    }
}

impl Intent {
    /// The intent of a started action that has used nothing. [`ask`](Self::ask) goes to `step`.
    pub fn new(operation: Operation, attempt: Attempt, action: Arc<Action>, step: Step) -> Self {
        Self {
            operation,
            attempt,
            started_action: action.clone(),
            action,
            context: Arc::default(),
            usage: Usage::default(),
            step,
        }
    }

    /// Leaves the decision to the person, as an [approval](crate::Event::ApprovalAsked) with this reason.
    ///
    /// # Errors
    /// If the answer is no, or nobody is there.
    pub async fn ask(&self, reason: impl Into<String>) -> Result<(), Denial> {
        let reason = reason.into();
        let (tool, input) = match &self.operation {
            Operation::Call(call) => (self.action.kind().to_string(), call.text().into()),
            Operation::ToolAction { tool, inputs } => (tool.clone(), json!(inputs)),
            Operation::AgentTool { tool, input } => (tool.clone(), input.clone()),
            Operation::Move { state } => ("moveTo".into(), state.as_str().into()),
        };
        let answer =
            self.step.request_approval(ApprovalRequest::new(tool, input).reason(&reason)).await;
        match answer.text.trim() {
            _ if answer.approved => Ok(()),
            _ if answer.is_missing() => {
                Err(Denial(format!("{reason}, and nobody is there to allow it")))
            }
            "" => Err(Denial::new("the answer was no")),
            remark => Err(Denial::new(remark)),
        }
    }
}
