//! Any agent that speaks version 1 of the Agent Client Protocol.
//!
//! The protocol has no way to take an agent's tools away, so it keeps no tool limit.

mod calls;
mod listener;
mod setup;

use std::path::Path;
use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    ContentBlock, PromptRequest, PromptResponse, SessionId, SessionNotification, SessionUpdate,
    StopReason,
};
use async_trait::async_trait;
use md2_actions_runner::{Progress, StepError, Unsupported, Usage};

use super::child::Program;
use super::job::preface;
use super::rpc::{self, Incoming, Rpc};
use super::{Agent, AgentSettings, Child, Job, Session, failure};
use calls::Calls;
use listener::Listener;

struct Acp(Program);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Acp(Program::find(&settings.command, root)?)))
}

impl Agent for Acp {
    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        Ok(Box::new(Conversation {
            rpc: Rpc::new(self.0.spawn(&job.folder, |_| {})?),
            id: SessionId::new(""),
            opening: Vec::new(),
            calls: Calls::new(job.clone()),
            listener: None,
            job,
        }))
    }
}

struct Conversation {
    rpc: Rpc,
    job: Arc<Job>,
    id: SessionId,
    /// What goes before the first message.
    opening: Vec<Option<String>>,
    calls: Calls,
    listener: Option<Listener>,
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
        let mut answer = Answer::default();
        loop {
            match self.rpc.next().await? {
                Incoming::Reply(reply) => {
                    return self.conclude(rpc::read(reply)?).map(|()| answer.text);
                }
                Incoming::Request { id, method, params }
                    if method == "session/request_permission" =>
                {
                    let decision = self.calls.permission(rpc::read(params)?).await;
                    self.rpc.reply(id, decision);
                }
                Incoming::Request { id, .. } => self.rpc.decline(&id),
                Incoming::Notification { params, .. } => {
                    // Agents add notifications of their own.
                    if let Ok(SessionNotification { session_id, update, .. }) = rpc::read(params)
                        && session_id == self.id
                    {
                        self.follow(update, &mut answer).await;
                    }
                }
            }
        }
    }

    fn child(&mut self) -> Option<&mut Child> {
        Some(&mut self.rpc.child)
    }
}

/// The last thing that the agent says. What it said on the way to a tool call is not the answer.
#[derive(Default)]
struct Answer {
    text: String,
    is_over: bool,
}

impl Conversation {
    async fn follow(&mut self, update: SessionUpdate, answer: &mut Answer) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                let ContentBlock::Text(piece) = chunk.content else { return };
                if std::mem::take(&mut answer.is_over) {
                    answer.text.clear();
                }
                answer.text += &piece.text;
                self.job.report(Progress::Answer(piece.text)).await;
            }
            SessionUpdate::AgentThoughtChunk(chunk) => {
                let ContentBlock::Text(piece) = chunk.content else { return };
                self.job.report(Progress::Reasoning(piece.text)).await;
            }
            SessionUpdate::ToolCall(call) => {
                answer.is_over = true;
                self.calls.update(call.into()).await;
            }
            SessionUpdate::ToolCallUpdate(update) => self.calls.update(update).await,
            _ => {}
        }
    }

    fn conclude(&mut self, reply: PromptResponse) -> Result<(), StepError> {
        if let Some(usage) = reply.usage {
            let read =
                [Some(usage.input_tokens), usage.cached_read_tokens, usage.cached_write_tokens];
            let read = read.into_iter().flatten().fold(0, u64::saturating_add);
            self.job.count(Usage::new(read, usage.output_tokens));
        }
        let was_denied = self.calls.end_turn();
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
