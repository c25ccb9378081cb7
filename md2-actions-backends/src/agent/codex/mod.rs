//! Codex, through its app server.
//!
//! It keeps no tool limit: its read-only sandbox still runs commands, and no setting takes away all
//! of its tools.

mod items;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::{Progress, StepError, Unsupported, Usage};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::child::Program;
use super::job::preface;
use super::rpc::{Incoming, Rpc};
use super::{Agent, AgentSettings, Child, Job, Session, failure};
use items::ToolUse;

struct Codex(Program);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Codex(Program::find_or("codex", &settings.command, root)?)))
}

impl Agent for Codex {
    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let child = self.0.spawn(&job.folder, |command| _ = command.arg("app-server"))?;
        Ok(Box::new(Thread {
            rpc: Rpc::new(child),
            id: String::new(),
            recap: job.recap().filter(|_| job.session_id().is_none()),
            open_calls: HashMap::new(),
            counted: Value::Null,
            job,
        }))
    }
}

struct Thread {
    rpc: Rpc,
    job: Arc<Job>,
    id: String,
    recap: Option<String>,
    /// The inputs of open tool calls. A request to approve a patch does not repeat the patch.
    open_calls: HashMap<String, Value>,
    /// The thread's total of tokens. Codex repeats a count without having used more.
    counted: Value,
}

#[async_trait]
impl Session for Thread {
    async fn open(&mut self) -> Result<(), StepError> {
        let client = json!({ "name": "md2-actions", "version": env!("CARGO_PKG_VERSION") });
        // Tools that the client runs are part of the experimental API.
        let hello = json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } });
        self.rpc.call::<IgnoredAny>("initialize", hello).await?;
        self.rpc.notify("initialized");

        let (method, params) = thread_request(&self.job);
        let opened: Value = self.rpc.call(method, params).await?;
        let id = opened["thread"]["id"].as_str();
        self.id = id.ok_or_else(|| failure("Codex started no thread"))?.into();
        self.job.report(Progress::Session(self.id.clone())).await;
        Ok(())
    }

    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let effort = match self.job.prompt.choice.thinking_level {
            Some(ThinkingLevel::Max) => Some("xhigh".into()),
            level => level.filter(|&it| it != ThinkingLevel::None).map(|it| it.to_string()),
        };
        let input = [json!({ "type": "text", "text": preface([self.recap.take()], message) })];
        self.rpc.request(
            "turn/start",
            json!({ "threadId": self.id, "input": input, "effort": effort }),
        );
        let (mut answer, mut has_started) = (String::new(), false);
        loop {
            match self.rpc.next().await? {
                Incoming::Reply(_) => has_started = true,
                Incoming::Request { id, method, params } => self.serve(id, &method, params),
                // Subagents have threads of their own.
                Incoming::Notification { params, .. } if params["threadId"] != *self.id => {}
                Incoming::Notification { method, params } => match &*method {
                    "turn/completed" => return check_ending(&params["turn"]).map(|()| answer),
                    "item/completed" if params["item"]["type"] == "agentMessage" => {
                        answer = text_of(&params["item"]["text"]);
                    }
                    // A resumed thread first repeats the count of its last turn.
                    "thread/tokenUsage/updated" if has_started => self.count(&params["tokenUsage"]),
                    _ => {
                        if let Some(progress) = self.follow(&method, &params) {
                            self.job.report(progress).await;
                        }
                    }
                },
            }
        }
    }

    fn child(&mut self) -> Option<&mut Child> {
        Some(&mut self.rpc.child)
    }
}

impl Thread {
    fn follow(&mut self, method: &str, params: &Value) -> Option<Progress> {
        Some(match method {
            "item/agentMessage/delta" => Progress::Answer(text_of(&params["delta"])),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                Progress::Reasoning(text_of(&params["delta"]))
            }
            "item/started" => {
                let ToolUse { id, name, input, .. } = ToolUse::read(&params["item"])?;
                self.open_calls.insert(id.clone(), input.clone());
                Progress::ToolCall { id, name, input }
            }
            "item/completed" => {
                let ToolUse { id, outcome, output, .. } = ToolUse::read(&params["item"])?;
                self.open_calls.remove(&id)?;
                Progress::ToolResult { id, outcome, output }
            }
            "error" if params["willRetry"] == true => {
                Progress::Stderr(text_of(&params["error"]["message"]) + "\n")
            }
            _ => return None,
        })
    }

    fn count(&mut self, usage: &Value) {
        if std::mem::replace(&mut self.counted, usage["total"].clone()) != usage["total"] {
            let tokens = |kind| usage["last"][kind].as_u64().unwrap_or(0);
            self.job.count(Usage::new(tokens("inputTokens"), tokens("outputTokens")));
        }
    }

    fn serve(&mut self, id: Value, method: &str, mut params: Value) {
        let job = self.job.clone();
        let (tool, input) = match method {
            "item/tool/call" => {
                return self.rpc.reply(id, async move {
                    let result = job.call_tool(&text_of(&params["tool"]), params["arguments"].take()).await;
                    let (Ok(text) | Err(text)) = &result;
                    json!({ "contentItems": [{ "type": "inputText", "text": text }], "success": result.is_ok() })
                });
            }
            "item/commandExecution/requestApproval" => (
                items::SHELL,
                json!({ "command": params["command"], "cwd": params["cwd"], "reason": params["reason"] }),
            ),
            "item/fileChange/requestApproval" => (
                items::PATCH,
                self.open_calls.get(&text_of(&params["itemId"])).cloned().unwrap_or(params),
            ),
            _ => return self.rpc.decline(&id),
        };
        self.rpc.reply(id, async move {
            json!({ "decision": if job.approve(tool, input).await { "accept" } else { "decline" } })
        });
    }
}

fn thread_request(job: &Job) -> (&'static str, Value) {
    let (sandbox, policy, reviewer) = match job.permission_mode() {
        PermissionMode::FullAccess => ("danger-full-access", "never", "user"),
        PermissionMode::ApproveForMe => ("workspace-write", "on-request", "auto_review"),
        _ => ("workspace-write", "on-request", "user"),
    };
    let mut params = json!({
        "cwd": job.folder.to_string_lossy(),
        "model": job.model(),
        "developerInstructions": job.prompt.instructions(),
        "sandbox": sandbox,
        "approvalPolicy": policy,
        "approvalsReviewer": reviewer,
    });
    if let Some(id) = job.session_id() {
        (params["threadId"], params["excludeTurns"]) = (id.into(), true.into());
        return ("thread/resume", params);
    }
    let tools = job.added_tools().map(|tool| {
        json!({ "type": "function", "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema })
    });
    params["dynamicTools"] = tools.collect();
    ("thread/start", params)
}

fn check_ending(turn: &Value) -> Result<(), StepError> {
    match (turn["status"].as_str(), turn["error"]["message"].as_str()) {
        (Some("completed"), _) => Ok(()),
        (_, Some(message)) => Err(failure(format!("Codex failed: {message}"))),
        _ => Err(failure(format!("Codex ended the turn as {}", turn["status"]))),
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
