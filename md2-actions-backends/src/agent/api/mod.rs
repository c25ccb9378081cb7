//! Calls a model's HTTP API directly. The tool loop runs here, so the model has only the tools that
//! the runner gives it.
//!
//! [`chat`], [`responses`] and [`messages`] each know one [wire] format, and nothing of HTTP. What
//! a model said is kept as JSON and goes back as it came, since servers sign it or add to it.
//!
//! An output schema is always in the instructions too. If a server refuses the schema, token
//! counts, a reasoning summary, encrypted reasoning or cache marks, the request is sent again
//! without that part. If it asks for `max_completion_tokens` in place of `max_tokens`, that is
//! sent.
//!
//! Within a step, a model's earlier messages are sent back to it unchanged, with their reasoning,
//! signatures and unknown fields. Only what servers refuse is mended: blank text is dropped, a call
//! gets an id of its own, and arguments that are not a JSON object go back as `{}`. A continued
//! conversation holds only the messages and answers.
//!
//! A tool's schema goes out as a plain object. An `anyOf`, `oneOf` or `allOf` at its top becomes
//! properties and a description, and an input that is not an object is wrapped in one. Each call is
//! still checked against the tool's own schema.

mod api_error;
mod chat;
mod events;
mod extras;
mod images;
mod messages;
mod model;
mod provider;
mod responses;
mod wire;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_plugin::{Ability, ErrorKind, Progress, StepError, ToolOutcome, Unsupported};

use super::job::ToolAnswer;
use super::{Agent, AgentSettings, Job, Session};
use crate::secrets::Secrets;
use model::Model;
use provider::Provider;
use wire::{Call, Entry, ToolResult, is_blank};

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Provider::new(settings, root)?))
}

impl Agent for Provider {
    fn limits(&self) -> &'static [Ability] {
        &[Ability::ToolAllowlist, Ability::ReadOnlyTools, Ability::NoTools, Ability::MaxTurns]
    }

    fn secrets(&self) -> Secrets {
        self.secrets.clone()
    }

    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let mut history = Vec::new();
        for turn in job.earlier_turns() {
            history.push(Entry::User(turn.user.clone()));
            // Servers refuse an empty message.
            history.extend(turn.answer.clone().filter(|text| !is_blank(text)).map(Entry::Answer));
        }
        Ok(Box::new(ToolLoop {
            takes_images: !self.settings.text_only,
            model: Model::new(*self, job.clone())?,
            turns_left: job.step.limits().model_turns,
            history,
            job,
        }))
    }
}

struct ToolLoop {
    model: Model,
    job: Arc<Job>,
    history: Vec<Entry>,
    turns_left: usize,
    takes_images: bool,
}

#[async_trait]
impl Session for ToolLoop {
    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        self.history.push(Entry::User(message.into()));
        let at_first = self.turns_left;
        while let Some(turns_left) = self.turns_left.checked_sub(1) {
            if let Some(limit) = self
                .job
                .prompt
                .max_turns
                .filter(|&limit| at_first - self.turns_left >= limit as usize)
            {
                return Err(StepError::new(
                    ErrorKind::Limit,
                    format!("the agent has no answer after {limit} turns (`maxTurns`)"),
                ));
            }
            self.turns_left = turns_left;
            let reply = self.model.ask(&self.history).await?;
            self.history.push(Entry::Reply(reply.items));
            if reply.calls.is_empty() {
                return Ok(reply.text);
            }
            let mut outcomes = Vec::new();
            for call in reply.calls {
                if self.job.step.is_cancelled() {
                    return Err(StepError::cancelled());
                }
                outcomes.push(self.make(call).await);
            }
            self.history.push(Entry::Outcomes(outcomes));
            images::keep_newest(&mut self.history);
        }
        let limit = self.job.step.limits().model_turns;
        let message =
            format!("the step has reached the limit of {limit} model turns (`modelTurns`)");
        Err(StepError::new(ErrorKind::Limit, message))
    }
}

impl ToolLoop {
    async fn make(&self, Call { id, name, input }: Call) -> ToolResult {
        let mut answer = match input {
            Ok(input) if self.takes_images => self.job.call_tool(&name, input).await,
            Ok(input) => self.job.call_tool(&name, input).await.without_images(),
            Err(garbled) => self.reject(&id, name, garbled).await,
        };
        if answer.is_error {
            answer.text.insert_str(0, "Error: ");
        } else if is_blank(&answer.text) {
            answer.text = "(no output)".into();
        }
        ToolResult { id, answer }
    }

    /// Fails a call whose input is not a JSON object. The runner's own check would let that text
    /// through to a tool whose schema names no type.
    async fn reject(&self, id: &str, name: String, garbled: String) -> ToolAnswer {
        let why = format!("input must be one JSON object, and this is not: {garbled}");
        self.job.report(Progress::ToolCall { id: id.into(), name, input: garbled.into() }).await;
        let (outcome, output) = (ToolOutcome::Failed, why.as_str().into());
        self.job.report(Progress::ToolResult { id: id.into(), outcome, output }).await;
        Err(why).into()
    }
}
