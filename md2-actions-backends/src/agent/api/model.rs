//! One request to a model, streamed, with retries.

use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::ThinkingLevel;
use md2_actions_core::text::replace_lone_surrogates;
use md2_actions_plugin::{ErrorKind, Progress, StepError, ToolInfo};
use reqwest::{Client, Response};
use serde_json::Value;

use super::api_error::{ApiError, error_in, message_in};
use super::events::{Event, Events};
use super::extras::Extras;
use super::provider::Provider;
use super::wire::{Entry, Object, Piece, Reader, Reply, Request, Wire, is_blank};
use crate::agent::{Job, tool_schema};
use crate::http;

const ATTEMPTS: u32 = 4;
/// How long to wait for the server's next bytes. A model may think for long before it sends any.
pub(super) const SILENCE: Duration = Duration::from_secs(600);
/// The bytes that one event may hold besides the answer. Some events repeat the request's
/// instructions and tools.
const EVENT_OVERHEAD: usize = 4 << 20;

pub(super) struct Model {
    provider: Provider,
    name: String,
    job: Arc<Job>,
    client: Client,
    tools: Vec<ToolInfo>,
    extras: Extras,
    /// Whether the server is asked to hold the model to the output's schema.
    sends_schema: bool,
}

/// What one attempt has received so far.
#[derive(Default)]
struct Received {
    bytes: usize,
    has_answer: bool,
    has_reasoning: bool,
}

impl Model {
    pub(super) fn new(provider: Provider, job: Arc<Job>) -> Result<Self, StepError> {
        let unstarted = |why: &str| {
            StepError::new(ErrorKind::Start, format!("the model cannot be asked: {why}"))
        };
        let name = job.prompt.choice.model.clone().ok_or_else(|| unstarted("none is chosen"))?;
        let client =
            http::client(&provider.url).map_err(|error| unstarted(&http::root_cause(&error)))?;
        let mut tools = Vec::new();
        for tool in job.step.tools() {
            let schema = tool_schema::for_models(&tool.info.input_schema);
            tools.push(tool.info.clone().with_schema(schema));
        }
        // A schema binds every answer, so it would rule out tool calls and conversation.
        let sends_schema = tools.is_empty()
            && !job.prompt.live
            && job.prompt.output_schema.as_ref().is_some_and(|schema| schema["type"] == "object");
        Ok(Self { provider, name, job, client, tools, extras: Extras::default(), sends_schema })
    }

    pub(super) async fn ask(&mut self, history: &[Entry]) -> Result<Reply, StepError> {
        let mut attempt = 1;
        loop {
            // The last reply may have used up a budget, and nothing since then need have yielded.
            if self.job.step.is_cancelled() {
                return Err(StepError::cancelled());
            }
            let (body, mut received) = (self.body(history), Received::default());
            let api_error = match self.exchange(&body, &mut received).await {
                Ok(reply) => return Ok(reply),
                Err(api_error) => api_error,
            };
            if api_error.complaint().is_some_and(|complaint| self.adapt(complaint, &body, history))
            {
                continue;
            }
            let error = api_error.to_error(&self.provider, self.job.step.limits().output_bytes);
            // A retry would repeat output that the host has already shown.
            let may_retry = attempt < ATTEMPTS && !received.has_answer && !received.has_reasoning;
            let Some(delay) = api_error.delay(attempt).filter(|_| may_retry) else {
                return Err(error);
            };
            let note = format!("{error}; trying again in {:.1} s\n", delay.as_secs_f32());
            self.job.report(Progress::Stderr(note)).await;
            tokio::time::sleep(delay).await;
            attempt += 1;
        }
    }

    fn body(&self, history: &[Entry]) -> Value {
        let (prompt, settings) = (&self.job.prompt, &self.provider.settings);
        let mut body = self.provider.wire.body(&Request {
            model: &self.name,
            instructions: prompt.instructions().filter(|text| !is_blank(text)),
            history,
            tools: &self.tools,
            output_schema: prompt.output_schema.as_ref().filter(|_| self.sends_schema),
            thinking: prompt.choice.thinking_level.unwrap_or(ThinkingLevel::None),
            max_tokens: settings.max_output_tokens.map(u32::from),
            is_live: prompt.live,
            extras: &self.extras,
        });
        patch(&mut body, &settings.extra_body);
        body
    }

    /// Changes the request to meet a server's complaint. Returns whether it now differs from the
    /// `refused` one. No change is ever undone, so these retries cannot loop for ever.
    fn adapt(&mut self, complaint: &str, refused: &Value, history: &[Entry]) -> bool {
        const RESPONSES_CUES: [&str; 3] = ["/responses", "Responses API", "not a chat model"];
        // The wire format can change only before the first reply, since replies are sent back as
        // they came.
        let is_fresh = !history.iter().any(|entry| matches!(entry, Entry::Reply(_)));
        let wants_responses = RESPONSES_CUES.iter().any(|cue| complaint.contains(cue));
        if self.provider.wire == Wire::Chat && is_fresh && wants_responses {
            self.provider.wire = Wire::Responses;
            return true;
        }
        self.extras.heed(complaint);
        if self.body(history) == *refused {
            // No extra was dropped, so try without the output schema: servers word that refusal in
            // too many ways to match. The instructions hold the schema too.
            self.sends_schema = false;
        }
        self.body(history) != *refused
    }

    async fn exchange(&self, body: &Value, received: &mut Received) -> Result<Reply, ApiError> {
        let request = self.client.post(self.provider.endpoint()).json(body);
        let sending = request.headers(self.provider.headers.clone()).send();
        let response = tokio::time::timeout(SILENCE, sending).await??;
        if !response.status().is_success() {
            return Err(ApiError::from_response(response).await);
        }
        let mut reader = self.provider.wire.reader();
        let result = self.read(response, &mut *reader, received).await;
        if let Some(usage) = reader.usage() {
            self.job.count(usage).await;
        }
        match result {
            // The reply was complete when the connection broke. At most the token counts or a last
            // line are lost.
            Err(ApiError::Connection(_)) if reader.has_ended() => {}
            result => result?,
        }
        let reply = reader.finish()?;
        if !received.has_answer {
            self.show(Piece::Answer(reply.text.clone()), received).await?;
        }
        Ok(reply)
    }

    async fn read(
        &self,
        response: Response,
        reader: &mut dyn Reader,
        received: &mut Received,
    ) -> Result<(), ApiError> {
        let limit = self.job.step.limits().output_bytes.saturating_add(EVENT_OVERHEAD);
        let (mut events, mut is_stream) = (Events::new(response, limit), false);
        while !reader.is_closed() {
            match events.next().await? {
                None => break,
                Some(Event::Done) => reader.done(),
                Some(Event::Data(event)) => {
                    if let Some(message) = error_in(&event) {
                        return Err(ApiError::Reported(message));
                    }
                    for piece in reader.event(&event)? {
                        self.show(piece, received).await?;
                    }
                }
            }
            is_stream = true;
        }
        let stray = events.stray();
        let body = serde_json::from_str(&replace_lone_surrogates(stray)).unwrap_or(Value::Null);
        match error_in(&body) {
            Some(message) if is_stream => Err(ApiError::Reported(message)),
            None if reader.has_ended() || (!is_stream && reader.whole(&body)) => Ok(()),
            _ if is_stream || stray.is_empty() => {
                Err(ApiError::Connection("the answer was cut short".into()))
            }
            _ => Err(ApiError::NoReply(message_in(stray))),
        }
    }

    async fn show(&self, piece: Piece, received: &mut Received) -> Result<(), ApiError> {
        received.bytes += match &piece {
            Piece::Answer(text) | Piece::Reasoning(text) => text.len(),
            Piece::Input(bytes) => *bytes,
        };
        if received.bytes > self.job.step.limits().output_bytes {
            return Err(ApiError::TooLarge);
        }
        match piece {
            Piece::Answer(text) if !text.is_empty() => {
                received.has_answer = true;
                self.job.report(Progress::Answer(text)).await;
            }
            Piece::Reasoning(text) if !text.is_empty() => {
                received.has_reasoning = true;
                self.job.report(Progress::Reasoning(text)).await;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Objects are merged, `null` removes a field, and anything else replaces it.
fn patch(body: &mut Value, changes: &Object) {
    let Some(body) = body.as_object_mut() else { return };
    for (key, change) in changes {
        match (body.get_mut(key), change) {
            (Some(inner @ Value::Object(_)), Value::Object(changes)) => patch(inner, changes),
            (_, Value::Null) => drop(body.remove(key)),
            _ => drop(body.insert(key.clone(), change.clone())),
        }
    }
}
