//! Claude Code, with JSON lines both ways.
//!
//! The gate's tools travel in its control messages, so nothing listens.

mod flags;
mod messages;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_runner::{Ability, Progress, StepError, ToolOutcome, Unsupported};
use serde::Deserialize;
use serde_json::{Value, json};

use super::child::Program;
use super::job::preface;
use super::{ALL_LIMITS, Agent, AgentSettings, Child, Job, Session, bridge, failure, rpc};
use messages::{Block, Control, Delta, Message, StreamEvent, TurnResult};

const DENIED: &str = "The user did not allow this.";

struct Claude(Program);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Claude(Program::find_or("claude", &settings.command, root)?)))
}

impl Agent for Claude {
    fn limits(&self) -> &'static [Ability] {
        ALL_LIMITS
    }

    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let child = self.0.spawn(&job.folder, |command| flags::configure(command, &job))?;
        let servers = Vec::from_iter(job.added_tools().next().map(|_| bridge::NAME));
        let mut request = json!({ "subtype": "initialize", "sdkMcpServers": servers });
        if let Some(instructions) = job.prompt.instructions() {
            request["appendSystemPrompt"] = instructions.into();
        }
        child
            .send(&json!({ "type": "control_request", "request_id": "start", "request": request }));
        let is_new = job.session_id().is_none();
        Ok(Box::new(Conversation {
            recap: job.recap().filter(|_| is_new),
            cost_so_far: is_new.then_some(0.0),
            own_calls: HashSet::new(),
            child,
            job,
        }))
    }
}

struct Conversation {
    child: Child,
    job: Arc<Job>,
    recap: Option<String>,
    /// Claude Code gives the cost of the whole session, so that of a resumed turn is unknown.
    cost_so_far: Option<f64>,
    /// The open calls that do not pass the gate.
    own_calls: HashSet<String>,
}

#[async_trait]
impl Session for Conversation {
    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let mut text = preface([self.recap.take()], message);
        if self.job.is_limited() && text.trim_start().starts_with('/') {
            // Claude Code would run it as one of its commands, and the model would never see it.
            text.insert_str(0, "Message:\n");
        }
        self.child.send(&json!({ "type": "user", "message": { "role": "user", "content": text } }));
        loop {
            let line = self.child.receive().await?;
            if line["type"] == "result" {
                return self.conclude(rpc::read(line)?);
            }
            // Each release adds kinds of messages.
            if let Ok(message) = Message::deserialize(&line) {
                self.handle(message).await?;
            }
        }
    }

    fn child(&mut self) -> Option<&mut Child> {
        Some(&mut self.child)
    }
}

impl Conversation {
    async fn handle(&mut self, message: Message) -> Result<(), StepError> {
        match message {
            Message::System { subtype, session_id, error } => match &*subtype {
                "init" => self.job.report(Progress::Session(session_id)).await,
                "api_retry" => {
                    let note =
                        format!("the request failed ({error}), and Claude Code tries again\n");
                    self.job.report(Progress::Stderr(note)).await;
                }
                _ => {}
            },
            Message::StreamEvent {
                event: StreamEvent::ContentBlockDelta { delta },
                parent_tool_use_id: None,
            } => {
                let progress = match delta {
                    Delta::TextDelta { text } => Progress::Answer(text),
                    Delta::ThinkingDelta { thinking } => Progress::Reasoning(thinking),
                };
                self.job.report(progress).await;
            }
            Message::StreamEvent { .. } => {}
            Message::Assistant { message } | Message::User { message } => {
                for block in message.content {
                    if let Some(progress) = self.follow(block) {
                        self.job.report(progress).await;
                    }
                }
            }
            Message::ControlRequest { request_id, request } => {
                self.child.send_later(respond(self.job.clone(), request_id, request));
            }
            Message::ControlResponse { response } => {
                if let Some(error) = response.error {
                    return Err(failure(format!("Claude Code refused the session: {error}")));
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, block: Block) -> Option<Progress> {
        match block {
            Block::ToolUse { id, name, input } if !bridge::serves(&self.job, &name) => {
                self.own_calls.insert(id.clone());
                Some(Progress::ToolCall { id, name, input })
            }
            Block::ToolResult { tool_use_id: id, content, is_error }
                if self.own_calls.remove(&id) =>
            {
                let outcome = match is_error {
                    true if self.job.is_limited() || content == DENIED => ToolOutcome::Denied,
                    true => ToolOutcome::Failed,
                    false => ToolOutcome::Completed,
                };
                Some(Progress::ToolResult { id, outcome, output: content })
            }
            _ => None,
        }
    }

    fn conclude(&mut self, result: TurnResult) -> Result<String, StepError> {
        let mut usage = result.usage.total();
        let before = std::mem::replace(&mut self.cost_so_far, result.total_cost_usd);
        usage.cost_usd =
            result.total_cost_usd.zip(before).map(|(now, before)| (now - before).max(0.0));
        self.job.count(usage);
        // An error of the API has the subtype `success`.
        if result.is_error || result.subtype != "success" {
            let reasons: Vec<_> = result.result.into_iter().chain(result.errors).collect();
            let reason = if reasons.is_empty() { result.subtype } else { reasons.join("; ") };
            return Err(failure(format!("Claude Code failed: {reason}")));
        }
        Ok(result.result.unwrap_or_default())
    }
}

async fn respond(job: Arc<Job>, id: Value, request: Control) -> Value {
    let answer = match request {
        Control::McpMessage { message } => {
            // It waits for a reply to a notification too.
            let reply = bridge::answer(&job, &message).await;
            json!({ "mcp_response": reply.unwrap_or_else(|| rpc::success(&0.into(), &json!({}))) })
        }
        Control::CanUseTool { tool_name, input } => {
            let is_allowed = bridge::serves(&job, &tool_name)
                || !job.is_limited() && job.approve(&tool_name, input.clone()).await;
            match is_allowed {
                true => json!({ "behavior": "allow", "updatedInput": input }),
                false => json!({ "behavior": "deny", "message": DENIED }),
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
