//! Any agent that speaks version 1 of the Agent Client Protocol.
//!
//! The protocol has no way to take an agent's tools away, so this backend enforces no tool limit.

mod calls;
mod listener;
mod modes;
mod options;
mod permission;
mod setup;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    CancelNotification, ContentBlock, MessageId, PromptRequest, PromptResponse, SessionId,
    SessionNotification, SessionUpdate, StopReason,
};
use async_trait::async_trait;
use md2_actions_runner::{Progress, StepError, Unsupported, Usage};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::child::Program;
use super::job::preface;
use super::rpc::{self, Incoming, Rpc};
use super::{Agent, AgentSettings, Child, Job, Session, failure};
use calls::Calls;
use listener::Listener;

/// How long an agent has to wind up a cancelled turn. A step has four seconds to stop altogether.
const CANCEL_TIME: Duration = Duration::from_secs(1);

struct Acp(Program);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Acp(Program::find(&settings.command, settings, root)?)))
}

impl Agent for Acp {
    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        Ok(Box::new(Conversation {
            rpc: Rpc::new(self.0.spawn(&job, |_| {})?),
            id: SessionId::new(""),
            opening: Vec::new(),
            calls: Calls::new(job.clone()),
            listener: None,
            known_modes: HashSet::new(),
            is_in_turn: false,
            job,
        }))
    }
}

struct Conversation {
    rpc: Rpc,
    job: Arc<Job>,
    id: SessionId,
    /// The paragraphs to put before the first message: the instructions and any earlier turns.
    opening: Vec<Option<String>>,
    calls: Calls,
    listener: Option<Listener>,
    /// The modes that need no warning, because we chose them or have warned of them already.
    known_modes: HashSet<String>,
    is_in_turn: bool,
}

#[async_trait]
impl Session for Conversation {
    async fn open(&mut self) -> Result<(), StepError> {
        let offer = self.open_session().await?;
        self.job.report(Progress::Session(self.id.to_string())).await;
        self.configure(offer).await
    }

    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let text = preface(self.opening.drain(..), message);
        self.rpc.request("session/prompt", PromptRequest::new(self.id.clone(), vec![text.into()]));
        self.is_in_turn = true;
        self.follow_turn().await
    }

    async fn interrupt(&mut self) {
        if self.is_in_turn {
            self.rpc
                .notify("session/cancel", Some(json!(CancelNotification::new(self.id.clone()))));
            let _ = timeout(CANCEL_TIME, self.follow_turn()).await;
        }
    }

    fn child(&mut self) -> Option<&mut Child> {
        Some(&mut self.rpc.child)
    }
}

/// The last thing that the agent says. An earlier message is not the answer, nor is what it said
/// on the way to a tool call.
#[derive(Default)]
struct Answer {
    text: String,
    message: Option<MessageId>,
    is_over: bool,
}

impl Answer {
    fn push(&mut self, text: &str, message: Option<MessageId>) {
        if message.is_some() && message != self.message {
            self.message = message;
            self.is_over = true;
        }
        if std::mem::take(&mut self.is_over) {
            self.text.clear();
        }
        self.text += text;
    }
}

impl Conversation {
    /// Serves the agent until it replies to the prompt.
    async fn follow_turn(&mut self) -> Result<String, StepError> {
        let mut answer = Answer::default();
        loop {
            match self.rpc.next().await? {
                Incoming::Reply(reply) => {
                    self.is_in_turn = false;
                    self.conclude(rpc::read(reply?)?).await?;
                    return Ok(answer.text);
                }
                Incoming::Request { id, method, params } => self.serve(id, &method, params).await?,
                Incoming::Notification { method, params } if method == "$/cancel_request" => {
                    self.calls.approvals.withdraw(&params["requestId"]).await;
                }
                Incoming::Notification { params, .. } => {
                    // Agents add notifications of their own.
                    if let Ok(SessionNotification { session_id, update, .. }) = rpc::read(params)
                        && session_id == self.id
                    {
                        self.follow(update, &mut answer).await?;
                    }
                }
            }
        }
    }

    async fn serve(&mut self, id: Value, method: &str, params: Value) -> Result<(), StepError> {
        if method == "session/request_permission" {
            let reply = self.calls.permission(id.clone(), rpc::read(params)?).await;
            self.rpc.reply(id, reply);
        } else {
            self.rpc.decline(&id);
        }
        Ok(())
    }

    async fn follow(
        &mut self,
        update: SessionUpdate,
        answer: &mut Answer,
    ) -> Result<(), StepError> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(piece) = chunk.content
                    && !piece.text.is_empty()
                {
                    answer.push(&piece.text, chunk.message_id);
                    self.job.report(Progress::Answer(piece.text)).await;
                }
            }
            SessionUpdate::AgentThoughtChunk(chunk) => {
                if let ContentBlock::Text(piece) = chunk.content {
                    self.job.report(Progress::Reasoning(piece.text)).await;
                }
            }
            SessionUpdate::ToolCall(call) => {
                answer.is_over = true;
                self.calls.update(call.into()).await;
            }
            SessionUpdate::ToolCallUpdate(update) => self.calls.update(update).await,
            SessionUpdate::CurrentModeUpdate(update) => {
                self.check_mode(&update.current_mode_id.0).await?
            }
            SessionUpdate::ConfigOptionUpdate(update) => {
                self.check_mode_options(&update.config_options).await?
            }
            _ => {}
        }
        Ok(())
    }

    async fn conclude(&mut self, reply: PromptResponse) -> Result<(), StepError> {
        if let Some(usage) = reply.usage {
            let read =
                [Some(usage.input_tokens), usage.cached_read_tokens, usage.cached_write_tokens];
            let read = read.into_iter().flatten().fold(0, u64::saturating_add);
            self.job.count(Usage::new(read, usage.output_tokens));
        }
        let was_denied = self.calls.end_turn().await;
        Err(failure(match reply.stop_reason {
            StopReason::EndTurn => return Ok(()),
            StopReason::Cancelled if was_denied => {
                "the agent gave up, because a tool call was not allowed"
            }
            StopReason::MaxTokens => "the answer was cut short at the model's limit of tokens",
            StopReason::MaxTurnRequests => "the agent reached its own limit of requests for a turn",
            StopReason::Refusal => "the agent refused to go on",
            _ => "the agent broke off its turn",
        }))
    }
}
