//! The answers to Claude Code's control requests.

use std::sync::Arc;

use md2_actions_plugin::{Answer, ApprovalRequest};
use serde_json::{Value, json};

use super::messages::Control;
use crate::agent::{Job, bridge, rpc};

pub(super) const DENIED: &str = "The user did not allow this.";

pub(super) async fn respond(job: Arc<Job>, id: Value, request: Control) -> Value {
    let answer = match request {
        Control::McpMessage { message } => {
            // Claude Code waits for a reply even to a notification.
            let reply = bridge::answer(&job, &message).await;
            json!({ "mcp_response": reply.unwrap_or_else(|| rpc::success(&0.into(), &json!({}))) })
        }
        Control::CanUseTool { tool_name, input, decision_reason, permission_suggestions } => {
            let rules = for_this_session(permission_suggestions.unwrap_or_default());
            let mut request =
                ApprovalRequest::new(&tool_name, input.clone()).can_last(!rules.is_empty());
            request.reason = decision_reason.as_str().map(String::from);
            let answer = match bridge::serves(&job, &tool_name) {
                true => Answer::new(true),
                false if job.is_limited() => Answer::new(false),
                false => job.approve(request).await,
            };
            if answer.always {
                json!({ "behavior": "allow", "updatedInput": input, "updatedPermissions": rules })
            } else if answer.approved {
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

/// Limits the rules that Claude Code suggests for "always" to this session. It would otherwise save
/// some in the project's settings.
fn for_this_session(mut rules: Vec<Value>) -> Vec<Value> {
    for rule in rules.iter_mut().filter_map(Value::as_object_mut) {
        rule.insert("destination".into(), "session".into());
    }
    rules
}
