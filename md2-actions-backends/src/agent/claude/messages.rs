//! What Claude Code prints, as far as it matters here.

use std::collections::HashMap;

use md2_actions_plugin::Usage;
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
        parent_tool_use_id: Option<String>,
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
    MessageStart {
        message: Content,
    },
    ContentBlockDelta {
        delta: Delta,
    },
    /// The end of a reply.
    MessageDelta {
        delta: Ending,
        usage: Tokens,
    },
}

#[derive(Deserialize)]
pub(super) struct Ending {
    pub(super) stop_reason: Option<String>,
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
    pub(super) id: Option<String>,
    pub(super) usage: Option<Tokens>,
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
    pub(super) stop_reason: Option<String>,
    pub(super) terminal_reason: Option<String>,
    pub(super) usage: Tokens,
    #[serde(rename = "modelUsage")]
    pub(super) model_usage: HashMap<String, Tokens>,
    pub(super) total_cost_usd: Option<f64>,
}

impl TurnResult {
    /// The answer, or why the turn gave no whole one.
    pub(super) fn into_answer(self) -> Result<String, String> {
        // An API error, a refusal and a cut answer can all have the subtype `success`.
        let cause = match (self.stop_reason.as_deref(), self.terminal_reason.as_deref()) {
            (Some("refusal"), _) => "the model refused to go on".into(),
            _ if self.is_error || self.subtype != "success" => {
                let reasons: Vec<_> = self.result.into_iter().chain(self.errors).collect();
                if reasons.is_empty() { self.subtype } else { reasons.join("; ") }
            }
            (Some("max_tokens" | "model_context_window_exceeded"), _) => {
                "the answer was cut short at the model's limit of tokens".into()
            }
            // A `Stop` hook runs only once the answer is whole.
            (_, None | Some("completed" | "stop_hook_prevented")) => {
                return Ok(self.result.unwrap_or_default());
            }
            (_, Some(reason)) => format!("its turn was broken off (`{reason}`)"),
        };
        Err(cause)
    }
}

/// The API spells these names with underscores, and may send null. `modelUsage` has camel case.
#[derive(Default, Deserialize)]
pub(super) struct Tokens {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
}

impl Tokens {
    pub(super) fn total(&self) -> Usage {
        let read =
            [self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens];
        let read = read.into_iter().flatten().fold(0, u64::saturating_add);
        Usage::new(read, self.output_tokens.unwrap_or(0))
    }
}
