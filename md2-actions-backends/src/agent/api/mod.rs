//! A model's own API. The tool loop is here, so the model has no tool but the gate's.

mod model;
mod trouble;

use std::sync::Arc;

use async_trait::async_trait;
use genai::chat::{ChatMessage, ChatRequest, MessageContent, Tool, ToolResponse};
use md2_actions_runner::{Ability, ErrorKind, OfferedTool, StepError, Unsupported};

use super::{ALL_LIMITS, Agent, AgentSettings, Job, Session};
use model::{Model, Provider};

pub(super) fn prepare(settings: &AgentSettings) -> Result<Box<dyn Agent>, Unsupported> {
    Ok(Box::new(Provider::new(settings)?))
}

impl Agent for Provider {
    fn limits(&self) -> &'static [Ability] {
        ALL_LIMITS
    }

    fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.value)
    }

    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let earlier = job.earlier_turns().iter().flat_map(|turn| {
            let answer = turn.answer.as_deref().and_then(said);
            [ChatMessage::user(&turn.user)].into_iter().chain(answer)
        });
        let mut request = ChatRequest::new(earlier.collect());
        request.system = job.prompt.instructions();
        // Some servers refuse an empty list.
        let tools: Vec<_> = job.step.tools().iter().map(describe).collect();
        request.tools = Some(tools).filter(|tools| !tools.is_empty());
        let turns_left = job.step.limits().model_turns;
        Ok(Box::new(ToolLoop { model: Model::new(*self, job.clone())?, job, request, turns_left }))
    }
}

fn describe(OfferedTool { info, .. }: &OfferedTool) -> Tool {
    let mut schema = info.input_schema.clone();
    if let Some(schema) = schema.as_object_mut() {
        // OpenAI refuses an object schema without this.
        schema.entry("properties").or_insert_with(|| serde_json::json!({}));
    }
    Tool::new(&*info.name).with_description(&info.description).with_schema(schema)
}

/// Anthropic refuses an empty message.
fn said(answer: &str) -> Option<ChatMessage> {
    (!answer.trim().is_empty()).then(|| ChatMessage::assistant(answer))
}

struct ToolLoop {
    model: Model,
    job: Arc<Job>,
    request: ChatRequest,
    turns_left: usize,
}

#[async_trait]
impl Session for ToolLoop {
    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        self.request.messages.push(ChatMessage::user(message));
        while let Some(turns_left) = self.turns_left.checked_sub(1) {
            self.turns_left = turns_left;
            let reply = self.model.ask(&self.request).await?;
            let answer = reply.captured_content.as_ref().and_then(MessageContent::joined_texts);
            let Some(calls) = reply.into_assistant_message_for_tool_use() else {
                let answer = answer.unwrap_or_default();
                self.request.messages.extend(said(&answer));
                return Ok(answer);
            };
            let mut results = Vec::new();
            for call in calls.content.tool_calls() {
                let result = self.job.call_tool(&call.fn_name, call.fn_arguments.clone()).await;
                let text = result.unwrap_or_else(|error| format!("Error: {error}"));
                results.push(ToolResponse::from_tool_call(call, text));
            }
            self.request.messages.extend([calls, results.into()]);
        }
        let limit = self.job.step.limits().model_turns;
        let message =
            format!("the step has reached the limit of {limit} model turns (`modelTurns`)");
        Err(StepError::new(ErrorKind::Limit, message))
    }
}
