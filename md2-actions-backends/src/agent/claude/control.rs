//! The answers to Claude Code's control requests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::messages::Control;
use crate::agent::{Job, bridge, rpc};

pub(super) const DENIED: &str = "The user did not allow this.";

pub(super) async fn respond(job: Arc<Job>, id: Value, request: Control) -> Value {
    let answer = match request {
        Control::McpMessage { message } => {
            // It waits for a reply to a notification too.
            let reply = bridge::answer(&job, &message).await;
            json!({ "mcp_response": reply.unwrap_or_else(|| rpc::success(&0.into(), &json!({}))) })
        }
        Control::CanUseTool { tool_name, input } => {
            let is_allowed = bridge::serves(&job, &tool_name)
                || !job.is_limited() && job.approve(&tool_name, input.clone()).await;
            if is_allowed {
                json!({ "behavior": "allow", "updatedInput": input })
            } else {
                json!({ "behavior": "deny", "message": DENIED })
            }
        }
        Control::Other => {
            let response =
                json!({ "subtype": "error", "request_id": id, "error": "not supported" });
            return json!({ "type": "control_response", "response": response });
        }
    };
    let response = json!({ "subtype": "success", "request_id": id, "response": answer });
    json!({ "type": "control_response", "response": response })
}
