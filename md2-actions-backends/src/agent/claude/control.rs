//! The answers to Claude Code's control requests.

use std::sync::Arc;

use md2_actions_runner::flow::Answer;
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
        Control::CanUseTool { tool_name, input, decision_reason } => {
            let reason = decision_reason.as_str().map(String::from);
            let answer = match bridge::serves(&job, &tool_name) {
                true => Answer::new(true),
                false if job.is_limited() => Answer::new(false),
                false => job.approve(&tool_name, input.clone(), reason).await,
            };
            if answer.approved {
                json!({ "behavior": "allow", "updatedInput": input })
            } else {
                json!({ "behavior": "deny", "message": format!("{DENIED} {}", answer.text).trim_end() })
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
