//! Codex, through its app server.
//!
//! This backend enforces no tool limit: Codex's read-only sandbox still runs commands, and no
//! setting takes away all of its tools.

mod items;
mod questions;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_core::{PermissionMode, SpeedMode, ThinkingLevel};
use md2_actions_plugin::{Progress, StepError, Unsupported, Usage};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::child::AgentProgram;
use super::job::preface;
use super::rpc::{Incoming, Rejection, Rpc};
use super::{Agent, AgentSettings, Approvals, Child, Job, Session, failure};
use items::ToolUse;
use questions::Question;

struct Codex(AgentProgram);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Codex(AgentProgram::find_or("codex", settings, root)?)))
}

impl Agent for Codex {
    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let child = self.0.spawn(&job, |command| _ = command.arg("app-server"))?;
        Ok(Box::new(Thread {
            rpc: Rpc::new(child),
            id: String::new(),
            recap: None,
            open_calls: HashMap::new(),
            approvals: Approvals::default(),
            working_threads: HashSet::new(),
            counted: HashMap::new(),
            job,
        }))
    }
}

struct Thread {
    rpc: Rpc,
    job: Arc<Job>,
    id: String,
    recap: Option<String>,
    open_calls: HashMap<String, ToolUse>,
    approvals: Approvals,
    /// The threads that are in a turn. A subagent's may go on after this one's has ended.
    working_threads: HashSet<String>,
    /// Each thread's last token total that was counted, to skip updates that only repeat it.
    counted: HashMap<String, Value>,
}

#[async_trait]
impl Session for Thread {
    async fn open(&mut self) -> Result<(), StepError> {
        let client = json!({ "name": "md2-actions", "version": env!("CARGO_PKG_VERSION") });
        // Tools that the client runs are part of the experimental API.
        let hello = json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } });
        self.rpc.call::<IgnoredAny>("initialize", hello).await?;
        self.rpc.notify("initialized", None);

        let opened = match self.resume().await? {
            Some(opened) => opened,
            None => self.start().await?,
        };
        let id = opened["thread"]["id"].as_str();
        self.id = id.ok_or_else(|| failure("Codex started no thread"))?.into();
        self.job.report(Progress::Session(self.id.clone())).await;
        Ok(())
    }

    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let effort = match self.job.prompt.choice.thinking_level {
            Some(ThinkingLevel::None) => None,
            Some(ThinkingLevel::Max) => Some("xhigh".into()),
            level => level.map(|level| level.to_string()),
        };
        let input = [json!({ "type": "text", "text": preface([self.recap.take()], message) })];
        self.rpc.request(
            "turn/start",
            json!({ "threadId": self.id, "input": input, "effort": effort }),
        );
        self.working_threads.insert(self.id.clone());
        let (mut answer, mut has_started) = (String::new(), false);
        while !self.working_threads.is_empty() {
            let (method, params) = match self.rpc.next().await? {
                Incoming::Reply(reply) => {
                    reply?;
                    has_started = true;
                    continue;
                }
                Incoming::Request { id, method, params } => {
                    self.serve(id, &method, params);
                    continue;
                }
                Incoming::Notification { method, params } => (method, params),
            };
            let thread = text_of(&params["threadId"]);
            match &*method {
                "serverRequest/resolved" => self.approvals.withdraw(&params["requestId"]).await,
                "turn/started" => _ = self.working_threads.insert(thread),
                "turn/completed" | "thread/closed" => {
                    if self.working_threads.remove(&thread) && thread == self.id {
                        check_ending(&params["turn"])?;
                    }
                }
                // A resumed thread first repeats the count of its last turn.
                "thread/tokenUsage/updated" if has_started => {
                    self.count(thread, &params["tokenUsage"]).await;
                }
                // What a subagent says and does is not reported.
                _ if thread != self.id => {}
                "item/completed" if params["item"]["type"] == "agentMessage" => {
                    answer = text_of(&params["item"]["text"]);
                }

                _ => {
                    if let Some(progress) = self.follow(&method, &params) {
                        self.job.report(progress).await;
                    }
                }
            }
        }
        self.approvals.withdraw_all().await;
        Ok(answer)
    }

    fn child(&mut self) -> Option<&mut Child> {
        Some(&mut self.rpc.child)
    }
}

impl Thread {
    /// Takes up the thread of an earlier run, if there is one and Codex still has it.
    async fn resume(&mut self) -> Result<Option<Value>, StepError> {
        let Some(id) = self.job.session_id().map(String::from) else { return Ok(None) };
        let mut params = self.settings().await?;
        params["threadId"] = id.into();
        params["excludeTurns"] = true.into();
        match self.rpc.try_call("thread/resume", params).await? {
            Err(rejection) if is_lost(&rejection) => {
                self.job.warn_of_lost_session(&rejection.reason).await;
                Ok(None)
            }
            reply => Ok(Some(reply?)),
        }
    }

    /// The thread's settings, with the run's folder among those that Codex may write to.
    async fn settings(&mut self) -> Result<Value, StepError> {
        let job = self.job.clone();
        let mut settings = thread_settings(&job);
        if let Some(folder) = job.run_folder.as_ref().filter(|it| !it.starts_with(&job.folder)) {
            // The list takes the place of the person's own, so it must have those too.
            let own = self.rpc.try_call("config/read", json!({ "cwd": settings["cwd"] })).await?;
            let own = &own.unwrap_or_default()["config"]["sandbox_workspace_write"];
            let mut roots = own["writable_roots"].as_array().cloned().unwrap_or_default();
            roots.push(folder.to_string_lossy().into());
            settings["config"] = json!({ "sandbox_workspace_write.writable_roots": roots });
        }
        Ok(settings)
    }

    async fn start(&mut self) -> Result<Value, StepError> {
        self.recap = self.job.recap();
        let mut params = self.settings().await?;
        let tools = self.job.added_tools().map(|tool| {
            json!({ "type": "function", "name": tool.name, "description": tool.description, "inputSchema": super::tool_schema::for_models(&tool.input_schema) })
        });
        params["dynamicTools"] = tools.collect();
        self.rpc.call("thread/start", params).await
    }

    fn follow(&mut self, method: &str, params: &Value) -> Option<Progress> {
        Some(match method {
            "item/agentMessage/delta" => Progress::Answer(text_of(&params["delta"])),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                Progress::Reasoning(text_of(&params["delta"]))
            }
            "item/started" => {
                let call = ToolUse::read(&params["item"])?;
                let (id, name, input) = (call.id.clone(), call.name.clone(), call.input.clone());
                self.open_calls.insert(id.clone(), call);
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

    /// Counts a thread's last request. Its total will not do: a subagent's starts at its parent's.
    async fn count(&mut self, thread: String, usage: &Value) {
        if self.counted.insert(thread, usage["total"].clone()).as_ref() != Some(&usage["total"]) {
            let tokens = |kind| usage["last"][kind].as_u64().unwrap_or(0);
            self.job.count(Usage::new(tokens("inputTokens"), tokens("outputTokens"))).await;
        }
    }

    fn serve(&mut self, id: Value, method: &str, params: Value) {
        let job = self.job.clone();
        if method == "item/tool/call" {
            self.rpc.reply(id, async move { Some(call_tool(&job, params).await) });
        } else if let Some(question) = Question::read(method, &params, &self.open_calls) {
            let answer = self.approvals.open(id.clone(), async move { question.ask(&job).await });
            self.rpc.reply(id, answer);
        } else if method == questions::ELICITATION {
            self.rpc.reply(id, async { Some(questions::declined()) });
        } else {
            self.rpc.decline(&id);
        }
    }
}

async fn call_tool(job: &Job, mut params: Value) -> Value {
    let answer = job.call_tool(&text_of(&params["tool"]), params["arguments"].take()).await;
    let answer = answer.without_images();
    json!({ "contentItems": [{ "type": "inputText", "text": answer.text }], "success": !answer.is_error })
}

/// Whether Codex no longer has the thread. It calls the request invalid if the thread was deleted
/// or archived, or the id is not one of its own.
fn is_lost(rejection: &Rejection) -> bool {
    const INVALID_REQUEST: i64 = -32600;
    rejection.code == Some(INVALID_REQUEST) || rejection.reason.contains("no rollout found")
}

fn thread_settings(job: &Job) -> Value {
    let (sandbox, policy, reviewer) = match job.permission_mode() {
        PermissionMode::FullAccess => ("danger-full-access", "never", "user"),
        PermissionMode::ApproveForMe => ("workspace-write", "on-request", "auto_review"),
        _ => ("workspace-write", "on-request", "user"),
    };
    let mut settings = json!({
        "cwd": job.folder.to_string_lossy(),
        "model": job.model(),
        "developerInstructions": job.prompt.instructions(),
        "sandbox": sandbox,
        "approvalPolicy": policy,
        "approvalsReviewer": reviewer,
    });
    // A null would clear the tier that the user has configured.
    match job.prompt.choice.speed_mode {
        Some(SpeedMode::Fast) => settings["serviceTier"] = "priority".into(),
        Some(SpeedMode::Standard) => settings["serviceTier"] = "default".into(),
        _ => {}
    }
    settings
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
