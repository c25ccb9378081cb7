//! Codex's requests for approval. Each kind takes its answer in a form of its own.

use std::collections::HashMap;

use md2_actions_plugin::ApprovalRequest;
use serde_json::{Map, Value, json};

use super::items::{PATCH, SHELL, ToolUse};
use super::text_of;
use crate::agent::Job;

/// A question for the host, with the reply that Codex gets for each possible answer.
pub(super) struct Question {
    tool: String,
    input: Value,
    reason: Option<String>,
    yes: Value,
    always: Option<Value>,
    no: Value,
}

impl Question {
    /// Reads a request for approval. `calls` are the open tool calls by id, which supply the
    /// details that a request leaves out.
    pub(super) fn read(
        method: &str,
        params: &Value,
        calls: &HashMap<String, ToolUse>,
    ) -> Option<Self> {
        let reason = || params["reason"].as_str().map(String::from);
        let decision = |tool: &str, input| Self {
            tool: tool.into(),
            input,
            reason: reason(),
            yes: json!({ "decision": "accept" }),
            always: lasting_decision(params).map(|decision| json!({ "decision": decision })),
            no: json!({ "decision": "decline" }),
        };
        Some(match method {
            "item/commandExecution/requestApproval" => {
                let mut input = pick(params, &["networkApprovalContext", "additionalPermissions"]);
                for key in ["command", "cwd", "reason"] {
                    input[key] = params[key].clone();
                }
                decision(SHELL, input)
            }
            "item/fileChange/requestApproval" => {
                let call = calls.get(&text_of(&params["itemId"]));
                decision(PATCH, call.map_or(params, |call| &call.input).clone())
            }
            "item/permissions/requestApproval" => Self {
                tool: "request_permissions".into(),
                input: pick(params, &["permissions", "cwd", "reason"]),
                reason: reason(),
                yes: json!({ "permissions": params["permissions"], "scope": "turn" }),
                always: Some(json!({ "permissions": params["permissions"], "scope": "session" })),
                no: json!({ "permissions": {}, "scope": "turn" }),
            },
            ELICITATION if is_yes_or_no(params) => Self::about_server(params, calls),
            _ => return None,
        })
    }

    fn about_server(params: &Value, calls: &HashMap<String, ToolUse>) -> Self {
        let (server, arguments) = (text_of(&params["serverName"]), &params["_meta"]["tool_params"]);
        let mut input = json!({ "server": server, "message": params["message"] });
        if !arguments.is_null() {
            input["arguments"] = arguments.clone();
        }
        // The request names no call. If several could be meant, only its message says which.
        let mut candidates = calls.values().filter(|call| call.server.as_ref() == Some(&server));
        let tool = match (candidates.next(), candidates.next()) {
            (Some(call), None) => call.name.clone(),
            _ => server.clone(),
        };
        Self {
            tool,
            input,
            reason: None,
            yes: json!({ "action": "accept", "content": {} }),
            always: None,
            no: declined(),
        }
    }

    pub(super) async fn ask(self, job: &Job) -> Value {
        let mut request =
            ApprovalRequest::new(self.tool, self.input).can_last(self.always.is_some());
        request.reason = self.reason;
        let answer = job.approve_and_tell_later(request).await;
        match self.always {
            Some(always) if answer.always => always,
            _ if answer.approved => self.yes,
            _ => self.no,
        }
    }
}

/// The decision for "always": a yes for the session if Codex offers that, and else a yes that Codex
/// saves as a rule.
fn lasting_decision(params: &Value) -> Option<Value> {
    let for_session = Value::from("acceptForSession");
    match params["availableDecisions"].as_array() {
        Some(offered) if !offered.contains(&for_session) => offered
            .iter()
            .find(|decision| decision.get("acceptWithExecpolicyAmendment").is_some())
            .cloned(),
        _ => Some(for_session),
    }
}

/// The method for an MCP server's question to the user, and for the approval of an MCP tool call.
pub(super) const ELICITATION: &str = "mcpServer/elicitation/request";

/// The answer that turns an elicitation down.
pub(super) fn declined() -> Value {
    json!({ "action": "decline", "content": null })
}

/// A host can allow or deny, but it cannot fill in a form or visit a page.
fn is_yes_or_no(elicitation: &Value) -> bool {
    let fields = elicitation["requestedSchema"]["properties"].as_object();
    elicitation["_meta"]["codex_approval_kind"] == "mcp_tool_call"
        || elicitation["mode"] == "form" && fields.is_none_or(Map::is_empty)
}

/// An object with those of `keys` that have a value in `params`.
fn pick(params: &Value, keys: &[&str]) -> Value {
    let present = keys.iter().filter(|&&key| !params[key].is_null());
    present.map(|&key| (key, params[key].clone())).collect()
}
