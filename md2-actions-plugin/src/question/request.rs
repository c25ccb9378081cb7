use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Preview;

/// An agent's wish to use one of its own tools, for [`Step::request_approval`](crate::Step::request_approval).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use]
pub struct ApprovalRequest {
    /// The tool that needs approval.
    pub tool: String,
    /// The input that it would get.
    pub input: Value,
    /// Why a person is asked.
    pub reason: Option<String>,
    /// Whether the answer may be "always".
    pub can_last: bool,
    /// Whether a yes must be "always", since the agent cannot allow the call just once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_last: bool,
}

impl ApprovalRequest {
    /// A request for one call of `tool`.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, reason: None, can_last: false, must_last: false }
    }

    /// The input as a command, a diff or lines of text.
    pub fn preview(&self) -> Preview {
        Preview::of(&self.tool, &self.input)
    }

    /// Adds a reason to show to the person.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Says whether the agent can remember a yes. If the answer then has `always`, the agent should
    /// allow later calls like this one without asking.
    ///
    /// `always` is not offered if the runner has a policy, which would not see those later calls.
    pub fn can_last(self, can_last: bool) -> Self {
        Self { can_last, ..self }
    }
}
