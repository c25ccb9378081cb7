//! One request to a model, streamed, with retries.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{
    ChatOptions, ChatRequest, ChatStreamEvent, ReasoningEffort, StopReason, StreamEnd,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use md2_actions_core::ThinkingLevel;
use md2_actions_runner::{ErrorKind, Progress, StepError, Unsupported, Usage};
use reqwest::Url;
use serde_json::json;

use super::trouble::Trouble;
use crate::agent::{AgentSettings, Job, failure};
use crate::http;

const ATTEMPTS: u32 = 4;
/// A model may think for long before it sends a byte.
const SILENCE: Duration = Duration::from_secs(600);

pub(super) struct Provider {
    kind: AdapterKind,
    url: Url,
    pub(super) key: Option<Key>,
}

pub(super) struct Key {
    variable: String,
    pub(super) value: String,
}

impl Provider {
    pub(super) fn new(settings: &AgentSettings) -> Result<Self, Unsupported> {
        let (kind, own_url, own_variable) = match settings.provider.as_deref() {
            Some("anthropic") => {
                (AdapterKind::Anthropic, "https://api.anthropic.com", "ANTHROPIC_API_KEY")
            }
            _ => (AdapterKind::OpenAI, "https://api.openai.com/v1", "OPENAI_API_KEY"),
        };
        let mut url =
            Url::parse(settings.base_url.as_deref().unwrap_or(own_url)).map_err(|error| {
                Unsupported::new(format!(
                    "the `baseUrl` of `{}` is not valid: {error}",
                    settings.name
                ))
            })?;
        let path = url.path().trim_end_matches('/').to_owned();
        // Anthropic's own clients take an address without the version.
        let version =
            if kind == AdapterKind::Anthropic && !path.ends_with("/v1") { "/v1" } else { "" };
        url.set_path(&format!("{path}{version}/"));

        // The provider's key goes to another server only if the settings say so.
        let implied = settings.base_url.is_none().then_some(own_variable);
        let key = settings.api_key_env.as_deref().or(implied).map(Key::read).transpose()?;
        Ok(Self { kind, url, key })
    }
}

impl Key {
    fn read(variable: &str) -> Result<Self, Unsupported> {
        match std::env::var(variable).unwrap_or_default().trim() {
            "" => Err(Unsupported::new(format!(
                "there is no key in the environment variable `{variable}`"
            ))
            .with_help("set it, or name another in the agent's `apiKeyEnv`")),
            value => Ok(Self { variable: variable.into(), value: value.into() }),
        }
    }
}

pub(super) struct Model {
    provider: Provider,
    name: String,
    job: Arc<Job>,
    client: Client,
    /// Whether the server is asked to hold the model to the output's schema.
    sends_schema: bool,
}

impl Model {
    pub(super) fn new(provider: Provider, job: Arc<Job>) -> Result<Self, StepError> {
        let unstarted = |why: &str| {
            StepError::new(ErrorKind::Start, format!("the model cannot be asked: {why}"))
        };
        let name = job.prompt.choice.model.clone().ok_or_else(|| unstarted("none is chosen"))?;
        let client = http::client(&provider.url).map_err(|it| unstarted(&http::root_cause(&it)))?;
        let client = Client::builder()
            .with_reqwest(client)
            .build()
            .map_err(|it| unstarted(&it.to_string()))?;
        // A schema binds every answer, so it would rule out tool calls and conversation.
        let sends_schema = provider.kind == AdapterKind::OpenAI
            && job.prompt.output_schema.as_ref().is_some_and(|schema| schema["type"] == "object")
            && job.step.tools().is_empty()
            && !job.prompt.live;
        Ok(Self { provider, name, job, client, sends_schema })
    }

    pub(super) async fn ask(&mut self, request: &ChatRequest) -> Result<StreamEnd, StepError> {
        let mut attempt = 1;
        loop {
            let mut streamed_bytes = 0;
            let trouble = match self.stream(request, &mut streamed_bytes).await {
                Ok(reply) => return self.accept(reply),
                Err(trouble) => trouble,
            };
            // Not every compatible server knows `response_format`. The instructions hold it too.
            if trouble.is_bad_request() && std::mem::take(&mut self.sends_schema) {
                continue;
            }
            let key = self.provider.key.as_ref().map(|key| &*key.variable);
            let error = trouble.to_error(&self.provider.url, key);
            // What the host has shown cannot be taken back.
            let may_retry = attempt < ATTEMPTS && streamed_bytes == 0;
            let Some(delay) = trouble.delay(attempt).filter(|_| may_retry) else {
                return Err(error);
            };
            self.job
                .report(Progress::Stderr(format!(
                    "{error}; trying again in {:.1} s\n",
                    delay.as_secs_f32()
                )))
                .await;
            tokio::time::sleep(delay).await;
            attempt += 1;
        }
    }

    async fn stream(
        &self,
        request: &ChatRequest,
        streamed_bytes: &mut usize,
    ) -> Result<StreamEnd, Trouble> {
        let Provider { kind, url, key } = &self.provider;
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            // The client insists on a key, and a server that wants none ignores it.
            auth: AuthData::from_single(key.as_ref().map_or("none", |key| &key.value)),
            model: ModelIden::new(*kind, &*self.name),
        };
        let options = self.options();
        let response = self.client.exec_chat_stream(target, request.clone(), Some(&options));
        let (mut events, limit) = (response.await?.stream, self.job.step.limits().output_bytes);
        while let Some(event) = events.next().await {
            let (kind, text): (fn(_) -> _, _) = match event? {
                ChatStreamEvent::Chunk(chunk) => (Progress::Answer, chunk.content),
                ChatStreamEvent::ReasoningChunk(chunk) => (Progress::Reasoning, chunk.content),
                ChatStreamEvent::End(reply) => return Ok(reply),
                _ => continue,
            };
            *streamed_bytes += text.len();
            if *streamed_bytes > limit {
                return Err(Trouble::TooLarge(limit));
            }
            self.job.report(kind(text)).await;
        }
        Err(Trouble::Connection("the answer was cut short".into()))
    }

    fn options(&self) -> ChatOptions {
        let mut options = ChatOptions::default()
            .with_capture_content(true)
            .with_capture_reasoning_content(true)
            .with_capture_tool_calls(true)
            .with_capture_usage(true)
            .with_stream_header_timeout(SILENCE)
            .with_stream_read_timeout(SILENCE);
        let is_openai = self.provider.kind == AdapterKind::OpenAI;
        options.reasoning_effort = match self.job.prompt.choice.thinking_level {
            Some(ThinkingLevel::Low) => Some(ReasoningEffort::Low),
            Some(ThinkingLevel::Medium) => Some(ReasoningEffort::Medium),
            Some(ThinkingLevel::High) => Some(ReasoningEffort::High),
            Some(ThinkingLevel::Max) if is_openai => Some(ReasoningEffort::XHigh),
            Some(ThinkingLevel::Max) => Some(ReasoningEffort::Max),
            // A budget is never sent to OpenAI. With no effort at all, the client would take the
            // end of a name such as `qwen-max` for one, and cut it off.
            _ => is_openai.then_some(ReasoningEffort::Budget(0)),
        };
        options.extra_body = self.sends_schema.then(|| {
            let format = json!({ "name": "output", "schema": self.job.prompt.output_schema });
            json!({ "response_format": { "type": "json_schema", "json_schema": format } })
        });
        options
    }

    fn accept(&self, reply: StreamEnd) -> Result<StreamEnd, StepError> {
        if let Some(usage) = &reply.captured_usage {
            let count = |tokens: Option<i32>| tokens.and_then(|it| it.try_into().ok()).unwrap_or(0);
            self.job.count(Usage::new(count(usage.prompt_tokens), count(usage.completion_tokens)));
        }
        match &reply.captured_stop_reason {
            Some(StopReason::MaxTokens(_)) => Err(failure(
                "the answer was cut short at the model's limit of tokens; ask for less at once",
            )),
            Some(StopReason::ContentFilter(why)) => {
                Err(failure(format!("the provider withheld the answer ({why})")))
            }
            _ => Ok(reply),
        }
    }
}
