//! Serves a step's tools over MCP, to agents that run in another process. Each call goes through
//! the runner's tool gate, which enforces the tool limit.

use md2_actions_plugin::ToolInfo;
use serde_json::{Value, json};

use super::rpc::{success, unknown_method};
use super::{Job, tool_schema};

/// The server's name. Agents put it before each tool's name, so it is short enough to keep those
/// within a model's limit of 64 characters.
pub(super) const NAME: &str = "md2";

/// The MCP revisions that list and call tools as this module does, newest first.
const REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// The reply to a message, unless it is a notification.
pub(super) async fn answer(job: &Job, message: &Value) -> Option<Value> {
    let (id, params) = (message.get("id")?, &message["params"]);
    let result = match message["method"].as_str()? {
        "initialize" => {
            let asked = REVISIONS.into_iter().find(|&known| params["protocolVersion"] == known);
            json!({
                "protocolVersion": asked.unwrap_or(REVISIONS[0]),
                "capabilities": { "tools": {} },
                "serverInfo": { "name": NAME, "version": env!("CARGO_PKG_VERSION") },
            })
        }
        "ping" => json!({}),
        "tools/list" => json!({ "tools": job.added_tools().map(describe).collect::<Vec<_>>() }),
        "tools/call" => {
            let name = params["name"].as_str().unwrap_or_default();
            let answer = job.call_tool(name, params["arguments"].clone()).await;
            let mut content = vec![json!({ "type": "text", "text": answer.text })];
            for image in answer.images {
                content.push(
                    json!({ "type": "image", "mimeType": image.media_type, "data": image.base64 }),
                );
            }
            json!({ "content": content, "isError": answer.is_error })
        }
        _ => return Some(unknown_method(id)),
    };
    Some(success(id, &result))
}

fn describe(tool: &ToolInfo) -> Value {
    let schema = tool_schema::for_models(&tool.input_schema);
    let mut tool = json!(tool.clone().with_schema(schema));
    // Without this, Claude Code shows the model only the tool's name until the model searches for
    // it.
    tool["_meta"] = json!({ "anthropic/alwaysLoad": true });
    tool
}

/// Whether an agent's name for a tool means one served here. The runner reports calls to those
/// itself.
pub(super) fn serves(job: &Job, name: &str) -> bool {
    let own_name = match name.strip_prefix("mcp__") {
        Some(name) => name.strip_prefix(NAME).and_then(|name| name.strip_prefix("__")),
        None => name.strip_prefix(NAME).and_then(|name| name.strip_prefix('_')),
    };
    job.added_tools().any(|tool| Some(&*tool.name) == own_name)
}
