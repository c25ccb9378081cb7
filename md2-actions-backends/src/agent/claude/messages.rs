//! What Claude Code prints, as far as it matters here.

use md2_actions_runner::Usage;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Message {
    System(System),
    StreamEvent {
        event: StreamEvent,
        /// Set for what a subagent says.
        parent_tool_use_id: Option<String>,
    },
    Assistant {
        message: Content,
    },
    User {
        message: Content,
    },
    ControlRequest {
        request_id: Value,
        request: Control,
    },
    ControlCancelRequest {
        request_id: Value,
    },
    ControlResponse {
        response: ControlResponse,
    },
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(super) enum System {
    /// The start of a turn.
    Init {
        session_id: String,
    },
    ApiRetry {
        #[serde(default)]
        error: Value,
    },
    SessionStateChanged {
        state: String,
    },
    TaskStarted(Task),
    TaskUpdated {
        task_id: String,
        patch: TaskPatch,
    },
    /// The end of a task.
    TaskNotification {
        task_id: String,
    },
    /// All the tasks that are in the background now.
    BackgroundTasksChanged {
        tasks: Vec<Task>,
    },
}

#[derive(Deserialize)]
pub(super) struct Task {
    pub(super) task_id: String,
    pub(super) is_backgrounded: Option<bool>,
    /// This or `skip_transcript` marks a housekeeping task, which is not waited for.
    #[serde(default)]
    pub(super) ambient: bool,
    #[serde(default)]
    pub(super) skip_transcript: bool,
}

#[derive(Deserialize)]
pub(super) struct TaskPatch {
    pub(super) status: Option<String>,
    pub(super) is_backgrounded: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum StreamEvent {
    ContentBlockDelta { delta: Delta },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Delta {
    TextDelta { text: String },
    ThinkingDelta { thinking: String },
}

#[derive(Deserialize)]
pub(super) struct Content {
    pub(super) content: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
        #[serde(default)]
        content: Value,
        #[serde(default)]
        is_error: bool,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(super) enum Control {
    McpMessage {
        message: Value,
    },
    CanUseTool {
        tool_name: String,
        input: Value,
        #[serde(default)]
        decision_reason: Value,
        permission_suggestions: Option<Vec<Value>>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct ControlResponse {
    pub(super) error: Option<String>,
}

/// The last message of a turn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TurnResult {
    pub(super) subtype: String,
    pub(super) is_error: bool,
    pub(super) result: Option<String>,
    pub(super) errors: Vec<String>,
    pub(super) usage: Tokens,
    pub(super) total_cost_usd: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

impl Tokens {
    pub(super) fn total(&self) -> Usage {
        let cached = self.cache_creation_input_tokens.saturating_add(self.cache_read_input_tokens);
        Usage::new(self.input_tokens.saturating_add(cached), self.output_tokens)
    }
}
