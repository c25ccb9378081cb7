//! Claude Code, with JSON lines both ways.
//!
//! Calls to the runner's tools travel in Claude Code's control messages, so no port is opened.

mod activity;
mod control;
mod flags;
mod messages;
mod meter;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use md2_actions_plugin::{Ability, Progress, StepError, ToolOutcome, Unsupported};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::child::AgentProgram;
use super::job::preface;
use super::{Agent, AgentSettings, Approvals, Child, Job, Session, bridge, failure, rpc};
use activity::{Activity, State};
use control::{DENIED, respond};
use messages::{Block, Control, Delta, Message, StreamEvent, System, TurnResult};
use meter::Meter;

/// How Claude Code says that it does not have the session to resume.
const LOST_SESSION: &str = "No conversation found";
/// How long to wait for the turn that follows the end of a background task. A task that was stopped
/// may get none.
const WAKING_TIME: Duration = Duration::from_secs(10);

struct Claude(AgentProgram);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Claude(AgentProgram::find_or("claude", settings, root)?)))
}

impl Agent for Claude {
    fn limits(&self) -> &'static [Ability] {
        &[
            Ability::ToolAllowlist,
            Ability::ReadOnlyTools,
            Ability::NoTools,
            Ability::DeniedTools,
            Ability::MaxTurns,
        ]
    }

    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        Ok(Box::new(Conversation::start(self.0, job.clone(), job.session_id())?))
    }
}

struct Conversation {
    program: AgentProgram,
    child: Child,
    job: Arc<Job>,
    /// Whether Claude Code was told to resume a session, and has not answered yet.
    is_resuming: bool,
    recap: Option<String>,
    meter: Meter,
    /// The ids of the open calls to Claude Code's own tools, which the runner does not see.
    own_calls: HashSet<String>,
    approvals: Approvals,
    activity: Activity,
}

#[async_trait]
impl Session for Conversation {
    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let is_resuming = std::mem::take(&mut self.is_resuming);
        match self.exchange(message).await {
            Err(error) if is_resuming && error.message.contains(LOST_SESSION) => {
                self.job.warn_of_lost_session(&error.message).await;
                *self = Self::start(self.program.clone(), self.job.clone(), None)?;
                self.exchange(message).await
            }
            result => result,
        }
    }

    fn child(&mut self) -> Option<&mut Child> {
        Some(&mut self.child)
    }
}

impl Conversation {
    fn start(
        program: AgentProgram,
        job: Arc<Job>,
        session: Option<&str>,
    ) -> Result<Self, StepError> {
        let child = program.spawn(&job, |command| flags::configure(command, &job, session))?;
        let servers = Vec::from_iter(job.added_tools().next().map(|_| bridge::NAME));
        let mut request = json!({ "subtype": "initialize", "sdkMcpServers": servers });
        if let Some(instructions) = job.prompt.instructions() {
            request["appendSystemPrompt"] = instructions.into();
        }
        child
            .send(&json!({ "type": "control_request", "request_id": "start", "request": request }));
        let is_new = session.is_none();
        Ok(Self {
            is_resuming: !is_new,
            recap: job.recap().filter(|_| is_new),
            meter: Meter::new(is_new),
            own_calls: HashSet::new(),
            approvals: Approvals::default(),
            activity: Activity::default(),
            program,
            child,
            job,
        })
    }

    /// Sends a message, waits for any background tasks that it starts, and returns the last result.
    async fn exchange(&mut self, message: &str) -> Result<String, StepError> {
        let mut text = preface([self.recap.take()], message);
        if self.job.is_limited() && text.trim_start().starts_with('/') {
            // Claude Code would run it as one of its commands, and the model would never see it.
            text.insert_str(0, "Message:\n");
        }
        self.child.send(&json!({ "type": "user", "message": { "role": "user", "content": text } }));
        self.activity.begin_turn();

        let mut answer = String::new();
        while let Some(line) = self.receive_unless_idle().await? {
            if line["type"] == "result" {
                answer = self.conclude(rpc::read(line)?).await?;
                self.activity.end_turn();
                if self.activity.has_tasks() {
                    self.job.note("waiting for Claude Code's background tasks").await;
                }
            } else if line["type"] == "control_request" {
                // Claude Code would wait for ever on a request that was passed over.
                self.handle(rpc::read(line)?).await?;
            } else if let Ok(message) = Message::deserialize(&line) {
                // Each release adds kinds of messages, so the unknown ones are passed over.
                self.handle(message).await?;
            }
        }
        self.approvals.withdraw_all().await;
        Ok(answer)
    }

    async fn receive_unless_idle(&mut self) -> Result<Option<Value>, StepError> {
        match self.activity.state() {
            State::Busy => self.child.receive().await.map(Some),
            State::Waking => timeout(WAKING_TIME, self.child.receive()).await.ok().transpose(),
            State::Idle => Ok(None),
        }
    }

    async fn handle(&mut self, message: Message) -> Result<(), StepError> {
        match message {
            Message::System(System::Init { session_id }) => {
                self.activity.begin_turn();
                self.job.report(Progress::Session(session_id)).await;
            }
            Message::System(System::ApiRetry { error }) => {
                let note = format!("the request failed ({error}), and Claude Code tries again");
                self.job.note(&note).await;
            }
            Message::System(message) => self.activity.follow(message),
            Message::StreamEvent { event, parent_tool_use_id: None } => {
                self.follow_stream(event).await
            }
            Message::StreamEvent { .. } => {}
            Message::Assistant { message, parent_tool_use_id } => {
                if let Some((id, tokens)) = message.id.zip(message.usage) {
                    self.meter.see(id, &tokens);
                }
                // The end of a subagent's reply is not streamed.
                if parent_tool_use_id.is_some() {
                    self.count_so_far().await;
                }
                self.follow_calls(message.content).await;
            }
            Message::User { message } => {
                self.count_so_far().await;
                self.follow_calls(message.content).await;
            }
            Message::ControlRequest { request_id, request } => {
                let is_approval = matches!(request, Control::CanUseTool { .. });
                let response = respond(self.job.clone(), request_id.clone(), request);
                if is_approval {
                    self.child.send_later(self.approvals.open(request_id, response));
                } else {
                    self.child.send_later(async { Some(response.await) });
                }
            }
            Message::ControlCancelRequest { request_id } => {
                self.approvals.withdraw(&request_id).await
            }
            Message::ControlResponse { response } => {
                if let Some(error) = response.error {
                    return Err(failure(format!("Claude Code refused the session: {error}")));
                }
            }
        }
        Ok(())
    }

    async fn follow_stream(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::MessageStart { message } => {
                let tokens = message.usage.unwrap_or_default();
                self.meter.begin_stream(message.id.unwrap_or_default(), &tokens);
            }
            StreamEvent::ContentBlockDelta { delta } => {
                let progress = match delta {
                    Delta::TextDelta { text } => Progress::Answer(text),
                    Delta::ThinkingDelta { thinking } => Progress::Reasoning(thinking),
                };
                self.job.report(progress).await;
            }
            StreamEvent::MessageDelta { delta, usage } => {
                self.meter.see_in_stream(&usage);
                if delta.stop_reason.as_deref() != Some("end_turn") {
                    self.count_so_far().await;
                }
            }
        }
    }

    async fn count_so_far(&mut self) {
        if let Some(usage) = self.meter.take() {
            self.job.count(usage).await;
        }
    }

    async fn follow_calls(&mut self, blocks: Vec<Block>) {
        for block in blocks {
            if let Some(progress) = self.follow(block) {
                self.job.report(progress).await;
            }
        }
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
                let was_denied = content.as_str().is_some_and(|text| text.starts_with(DENIED));
                let outcome = match is_error {
                    true if self.job.is_limited() || was_denied => ToolOutcome::Denied,
                    true => ToolOutcome::Failed,
                    false => ToolOutcome::Completed,
                };
                Some(Progress::ToolResult { id, outcome, output: content })
            }
            _ => None,
        }
    }

    async fn conclude(&mut self, result: TurnResult) -> Result<String, StepError> {
        self.job.count(self.meter.end_turn(&result)).await;
        result.into_answer().map_err(|cause| failure(format!("Claude Code failed: {cause}")))
    }
}
