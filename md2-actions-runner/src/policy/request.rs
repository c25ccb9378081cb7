use serde_json::Value;

/// An agent's wish to use one of its own tools, for [`Step::request_approval`](crate::Step::request_approval).
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct ApprovalRequest {
    pub(crate) tool: String,
    pub(crate) input: Value,
    pub(crate) reason: Option<String>,
    pub(crate) can_last: bool,
}

impl ApprovalRequest {
    /// A request for one call of `tool`.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, reason: None, can_last: false }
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
