use md2_actions_plugin::ToolOutcome;
use serde_json::{Value, json};

pub(super) const SHELL: &str = "shell";
pub(super) const PATCH: &str = "apply_patch";
/// A call to an MCP tool has no status for a denial, only this error.
const REJECTED: &str = "user rejected MCP tool call";

/// An item of a thread that is a call to one of Codex's own tools.
pub(super) struct ToolUse {
    pub(super) id: String,
    pub(super) name: String,
    /// The MCP server that has the tool.
    pub(super) server: Option<String>,
    pub(super) input: Value,
    pub(super) outcome: ToolOutcome,
    pub(super) output: Value,
}

impl ToolUse {
    pub(super) fn read(item: &Value) -> Option<Self> {
        let only = |key: &str| json!({ key: item[key] });
        let (name, input, output) = match item["type"].as_str()? {
            "commandExecution" => (SHELL, only("command"), &item["aggregatedOutput"]),
            "fileChange" => (PATCH, only("changes"), &item["status"]),
            "mcpToolCall" => {
                let output = &item[if item["error"].is_null() { "result" } else { "error" }];
                (item["tool"].as_str()?, item["arguments"].clone(), output)
            }
            "webSearch" => ("web_search", only("query"), &Value::Null),
            "imageView" => ("view_image", only("path"), &Value::Null),
            _ => return None,
        };
        let outcome = match item["status"].as_str() {
            Some("declined") => ToolOutcome::Denied,
            Some("failed") if item["error"]["message"] == REJECTED => ToolOutcome::Denied,
            Some("failed") => ToolOutcome::Failed,
            _ => ToolOutcome::Completed,
        };
        let id = item["id"].as_str()?.into();
        let server = item["server"].as_str().map(String::from);
        Some(Self { id, name: name.into(), server, input, outcome, output: output.clone() })
    }
}
