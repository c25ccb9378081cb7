//! Any agent that speaks version 1 of the Agent Client Protocol.
//!
//! The protocol has no way to take an agent's tools away, so this backend enforces no tool limit.

mod calls;
mod config;
mod listener;
mod modes;
mod options;
mod permission;
mod setup;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use md2_actions_plugin::{Progress, StepError, Unsupported, Usage};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::child::AgentProgram;
use super::job::preface;
use super::rpc::{self, Incoming, Rpc};
use super::{Agent, AgentSettings, Child, Job, Session, failure};
use calls::Calls;
use config::{Choice, text};
use listener::Listener;

/// How long an agent has to wind up a cancelled turn. A step has four seconds to stop altogether.
const CANCEL_TIME: Duration = Duration::from_secs(1);

struct Acp(AgentProgram);

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Acp(AgentProgram::find(&settings.command, settings, root)?)))
}

impl Agent for Acp {
    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        Ok(Box::new(Conversation {
            rpc: Rpc::new(self.0.spawn(&job, |_| {})?),
            id: String::new(),
            opening: Vec::new(),
            calls: Calls::new(job.clone()),
            listener: None,
            known_modes: HashSet::new(),
            is_in_turn: false,
            cost_so_far: None,
            job,
        }))
    }
}

struct Conversation {
    rpc: Rpc,
    job: Arc<Job>,
    id: String,
    /// The paragraphs to put before the first message: the instructions and any earlier turns.
    opening: Vec<Option<String>>,
    calls: Calls,
    listener: Option<Listener>,
    /// The modes that need no warning, because we chose them or have warned of them already.
    known_modes: HashSet<String>,
    is_in_turn: bool,
    /// What the session has cost, in dollars. In one that was resumed, that is unknown at first.
    cost_so_far: Option<f64>,
}

#[async_trait]
impl Session for Conversation {
    async fn open(&mut self) -> Result<(), StepError> {
        let offer = self.open_session().await?;
        self.job.report(Progress::Session(self.id.clone())).await;
        self.configure(offer).await
    }

    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let block = json!({ "type": "text", "text": preface(self.opening.drain(..), message) });
        self.rpc.request("session/prompt", json!({ "sessionId": self.id, "prompt": [block] }));
        self.is_in_turn = true;
        self.follow_turn().await
    }

    async fn interrupt(&mut self) {
        if self.is_in_turn {
            self.rpc.notify("session/cancel", Some(json!({ "sessionId": self.id })));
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
    message: Option<String>,
    is_over: bool,
}

impl Answer {
    fn push(&mut self, text: &str, message: Option<String>) {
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
                    self.conclude(&reply?).await?;
                    return Ok(answer.text);
                }
                Incoming::Request { id, method, params } => self.serve(id, &method, params).await?,
                Incoming::Notification { method, params } if method == "$/cancel_request" => {
                    self.calls.approvals.withdraw(&params["requestId"]).await;
                }
                Incoming::Notification { params, .. } if params["sessionId"] == self.id => {
                    self.follow(&params["update"], &mut answer).await?;
                }
                // Agents add notifications of their own.
                Incoming::Notification { .. } => {}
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

    async fn follow(&mut self, update: &Value, answer: &mut Answer) -> Result<(), StepError> {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                if let Some(piece) = text_of_chunk(update)?.filter(|piece| !piece.is_empty()) {
                    answer.push(&piece, text(&update["messageId"]));
                    self.job.report(Progress::Answer(piece)).await;
                }
            }
            "agent_thought_chunk" => {
                if let Some(piece) = text_of_chunk(update).unwrap_or_default() {
                    self.job.report(Progress::Reasoning(piece)).await;
                }
            }
            "tool_call" => {
                answer.is_over = true;
                self.calls.update(update).await;
            }
            "tool_call_update" => self.calls.update(update).await,
            "usage_update" => self.count_cost(&update["cost"]).await,
            "current_mode_update" => {
                if let Some(mode) = update["currentModeId"].as_str() {
                    self.check_mode(mode).await?;
                }
            }
            "config_option_update" => self.check_mode_options(&Choice::all_in(update)).await?,
            _ => {}
        }
        Ok(())
    }

    /// Counts what the session's total has grown by. A budget is in dollars, so no other currency counts.
    async fn count_cost(&mut self, cost: &Value) {
        let Some(total) = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD") else {
            return;
        };
        if let Some(before) = self.cost_so_far.replace(total) {
            let mut usage = Usage::default();
            usage.cost_usd = Some((total - before).max(0.0));
            self.job.count(usage).await;
        }
    }

    async fn conclude(&mut self, reply: &Value) -> Result<(), StepError> {
        let tokens = |kind: &str| reply["usage"][kind].as_u64();
        if let (Some(input), Some(output)) = (tokens("inputTokens"), tokens("outputTokens")) {
            let cached = ["cachedReadTokens", "cachedWriteTokens"].into_iter().filter_map(tokens);
            self.job.count(Usage::new(cached.fold(input, u64::saturating_add), output)).await;
        }
        let was_denied = self.calls.end_turn().await;
        let reason = &reply["stopReason"];
        Err(failure(match reason.as_str().unwrap_or_default() {
            "end_turn" => return Ok(()),
            "cancelled" if was_denied && self.job.has_untold_reasons() => return Ok(()),
            "cancelled" if was_denied => "the agent gave up, because a tool call was not allowed",
            "max_tokens" => "the answer was cut short at the model's limit of tokens",
            "max_turn_requests" => "the agent reached its own limit of requests for a turn",
            "refusal" => "the agent refused to go on",
            "cancelled" => "the agent broke off its turn",
            _ => {
                return Err(failure(format!(
                    "the agent ended its turn with the `stopReason` {reason}"
                )));
            }
        }))
    }
}

/// A chunk may also hold an image, a sound or a resource. One that cannot be read is an error, since
/// the answer would lack a part.
fn text_of_chunk(chunk: &Value) -> Result<Option<String>, StepError> {
    match (chunk["content"]["type"].as_str(), text(&chunk["content"]["text"])) {
        (Some("text"), None) | (None, _) => {
            Err(failure("the agent sent a message whose `content` cannot be read"))
        }
        (Some("text"), text) => Ok(text),
        _ => Ok(None),
    }
}
