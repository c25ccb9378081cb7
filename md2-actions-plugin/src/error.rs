//! Why an attempt failed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why an attempt failed. The stdout and stderr reported before the failure become its output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
#[non_exhaustive]
pub struct StepError {
    /// The category of the failure.
    pub kind: ErrorKind,
    /// What happened and, if possible, what to do.
    pub message: String,
    /// The exit code, if a program exited.
    pub exit_code: Option<i32>,
}

/// The ways in which an attempt can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The work could not be started.
    Start,
    /// A program exited with a code other than zero.
    Exit,
    /// A program was ended by a signal.
    Signal,
    /// The action's `timeout` ran out.
    Timeout,
    /// The run was cancelled.
    Cancelled,
    /// An agent or its provider failed.
    Agent,
    /// A tool failed.
    Tool,
    /// The output is not of the declared type.
    InvalidOutput,
    /// The output matched `failWhen`.
    FailWhen,
    /// A limit was reached.
    Limit,
    /// A person said no to a question.
    Declined,
    /// The host denied the step. Neither `retry` nor `continueOnError` applies to this failure.
    Denied,
    /// A flow has reached a `fail` step.
    Fail,
    /// Anything else.
    #[serde(other)]
    Other,
}

impl StepError {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), exit_code: None }
    }

    /// A program exited with this code.
    pub fn exit(code: i32) -> Self {
        Self {
            exit_code: Some(code),
            ..Self::new(ErrorKind::Exit, format!("exited with code {code}"))
        }
    }

    /// The work stopped because [`Step::cancelled`](crate::Step::cancelled) was ready.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }
}

impl From<std::io::Error> for StepError {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Other, error.to_string())
    }
}

impl From<serde_json::Error> for StepError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(ErrorKind::Other, error.to_string())
    }
}
