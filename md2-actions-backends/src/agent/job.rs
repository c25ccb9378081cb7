use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use md2_actions_core::{PermissionMode, ToolLimit};
use md2_actions_plugin::Answer;
use md2_actions_plugin::Attempt;
use md2_actions_plugin::media::Image;
use md2_actions_plugin::policy::ApprovalRequest;
use md2_actions_plugin::{Call, Progress, Prompt, Step, ToolInfo, Turn, Usage};
use serde_json::Value;

use super::thinking::Splitter;
use super::tool_schema;
use crate::secrets::Secrets;

/// What a session is to do, and its link to the run.
pub(super) struct Job {
    pub(super) prompt: Prompt,
    pub(super) folder: PathBuf,
    /// The variables to add for the agent's program.
    pub(super) env: BTreeMap<String, String>,
    /// The variables that it must not inherit.
    pub(super) withheld_env: Vec<String>,
    /// The files outside its folder that it must be able to read, such as the card.
    pub(super) outside_files: Vec<PathBuf>,
    /// The run's own folder, where it may write with no approval.
    pub(super) run_folder: Option<PathBuf>,
    pub(super) attempt: Option<Attempt>,
    pub(super) step: Step,
    pub(super) secrets: Secrets,

    splitter: Mutex<Splitter>,
    held: Mutex<Held>,
    /// Why calls were denied, as far as the agent has yet to be told.
    untold: Mutex<Vec<String>>,
}

/// For each stream of text, the end that is held back because it may be the start of a key.
#[derive(Default)]
struct Held {
    answer: String,
    reasoning: String,
    stderr: String,
}

/// What a model gets back from a tool.
pub(super) struct ToolAnswer {
    pub(super) text: String,
    pub(super) images: Vec<Image>,
    pub(super) is_error: bool,
}

impl From<Result<String, String>> for ToolAnswer {
    fn from(result: Result<String, String>) -> Self {
        let is_error = result.is_err();
        let (Ok(text) | Err(text)) = result;
        Self { text, images: Vec::new(), is_error }
    }
}

impl ToolAnswer {
    /// The answer for a model that cannot be shown images.
    pub(super) fn without_images(mut self) -> Self {
        if !std::mem::take(&mut self.images).is_empty() {
            self.text += "\n(The image is left out: this model cannot be shown one.)";
        }
        self
    }
}

impl Job {
    pub(super) fn new(prompt: &Prompt, call: &Call, step: Step, secrets: Secrets) -> Self {
        let folder = std::path::absolute(&call.folder).unwrap_or_else(|_| call.folder.clone());
        Self {
            prompt: prompt.clone(),
            withheld_env: call.withheld_env.clone(),
            outside_files: Vec::from_iter(
                call.selected
                    .iter()
                    .filter(|path| !path.starts_with(&folder) && path.is_file())
                    .cloned(),
            ),
            folder,
            run_folder: call.run_folder.clone(),
            env: call.env.clone(),
            attempt: call.attempt.clone(),
            step,
            secrets,

            splitter: Mutex::default(),
            held: Mutex::default(),
            untold: Mutex::default(),
        }
    }

    pub(super) fn is_limited(&self) -> bool {
        self.prompt.tools != ToolLimit::Default
    }

    /// The model to ask for. The name `default` gives `None`, which leaves the choice to the agent.
    pub(super) fn model(&self) -> Option<&str> {
        self.prompt.choice.model.as_deref().filter(|&model| model != "default")
    }

    pub(super) fn permission_mode(&self) -> PermissionMode {
        self.prompt.choice.permission_mode.unwrap_or(PermissionMode::AskForApproval)
    }

    /// The agent's own id for the conversation to continue.
    pub(super) fn session_id(&self) -> Option<&str> {
        self.prompt.conversation.as_ref()?.session.as_deref()
    }

    pub(super) fn earlier_turns(&self) -> &[Turn] {
        self.prompt.conversation.as_ref().map_or(&[], |conversation| &conversation.turns)
    }

    /// The earlier turns as text, for an agent that cannot take up its own session.
    pub(super) fn recap(&self) -> Option<String> {
        recap(self.earlier_turns().iter().map(|turn| (&*turn.user, turn.answer.as_deref())))
    }

    /// The tools to add to an agent's own. The read-only file tools are added only if a tool limit
    /// takes the agent's own away.
    pub(super) fn added_tools(&self) -> impl Iterator<Item = &ToolInfo> {
        let tools = self.step.tools().iter();
        tools.filter(|tool| self.is_limited() || !tool.read_only).map(|tool| &tool.info)
    }

    /// Calls a tool through the runner's tool gate.
    pub(super) async fn call_tool(&self, name: &str, input: Value) -> ToolAnswer {
        self.end_message().await;
        match self.step.call_tool(name, self.own_input(name, input)).await {
            Ok(reply) => {
                ToolAnswer { text: into_text(reply.value), images: reply.images, is_error: false }
            }
            Err(error) => Err(error.to_string()).into(),
        }
    }

    /// Converts the input that a model wrote to the shape of the tool's own schema.
    fn own_input(&self, name: &str, input: Value) -> Value {
        if input.is_null() || input == "" {
            return serde_json::json!({});
        }
        match self.step.tools().iter().find(|tool| tool.info.name == name) {
            Some(tool) => tool_schema::unwrap_input(&tool.info.input_schema, input),
            None => input,
        }
    }

    pub(super) async fn approve(&self, mut request: ApprovalRequest) -> Answer {
        self.secrets.hide_in(&mut request.input);
        for text in request.reason.iter_mut().chain([&mut request.tool]) {
            self.secrets.hide(text);
        }
        self.step.request_approval(request).await
    }

    /// Like `approve`, for a protocol whose refusals have no reason. A person's reason becomes the next
    /// message.
    pub(super) async fn approve_and_tell_later(&self, request: ApprovalRequest) -> Answer {
        let tool = request.tool.clone();
        let answer = self.approve(request).await;
        if !answer.approved && !answer.text.trim().is_empty() {
            let reason = format!("I denied your call of `{tool}`: {}", answer.text.trim());
            lock(&self.untold).push(reason);
        }
        answer
    }

    pub(super) fn has_untold_reasons(&self) -> bool {
        !lock(&self.untold).is_empty()
    }

    pub(super) fn take_untold_reasons(&self) -> String {
        std::mem::take(&mut *lock(&self.untold)).join("\n\n")
    }

    /// Reports progress. Reasoning that is written into the answer is reported as reasoning.
    pub(super) async fn report(&self, progress: Progress) {
        match progress {
            Progress::Answer(piece) => {
                let sorted = lock(&self.splitter).push(&piece);
                for part in sorted {
                    self.send(part).await;
                }
            }
            Progress::ToolCall { .. } => {
                self.end_message().await;
                self.send(progress).await;
            }
            _ => self.send(progress).await,
        }
    }

    /// Says that the next piece of an answer starts a new message.
    pub(super) async fn end_message(&self) {
        let held = lock(&self.splitter).finish();
        self.send(held).await;
        let Held { answer, reasoning, stderr } = std::mem::take(&mut *lock(&self.held));
        self.release(reasoning, Progress::Reasoning).await;
        self.release(answer, Progress::Answer).await;
        self.release(stderr, Progress::Stderr).await;
    }

    async fn release(&self, held: String, stream: fn(String) -> Progress) {
        if !held.is_empty() {
            self.step.report(stream(self.secrets.hidden(held))).await;
        }
    }

    async fn send(&self, mut progress: Progress) {
        match &mut progress {
            Progress::Answer(text) => {
                self.secrets.hide_in_stream(&mut lock(&self.held).answer, text)
            }
            Progress::Reasoning(text) => {
                self.secrets.hide_in_stream(&mut lock(&self.held).reasoning, text)
            }
            Progress::Stderr(text) => {
                self.secrets.hide_in_stream(&mut lock(&self.held).stderr, text)
            }
            Progress::ToolCall { name, input, .. } => {
                self.secrets.hide(name);
                self.secrets.hide_in(input);
            }
            Progress::ToolResult { output, .. } => self.secrets.hide_in(output),
            _ => {}
        }
        match &progress {
            Progress::Answer(text) | Progress::Reasoning(text) | Progress::Stderr(text)
                if text.is_empty() => {}
            _ => self.step.report(progress).await,
        }
    }

    /// Tells whoever is watching what the step is doing.
    pub(super) async fn note(&self, message: &str) {
        self.report(Progress::Stderr(format!("{message}\n"))).await;
    }

    /// Says that the step goes on, but not as asked. This is in the run's report too, since
    /// nobody may be watching.
    pub(super) async fn warn(&self, message: &str) {
        self.note(message).await;
        self.step.warn(&self.secrets.hidden(message));
    }

    pub(super) async fn warn_of_lost_session(&self, reason: &str) {
        let note = "the session cannot be resumed, so a new one is given the earlier turns";
        self.warn(&format!("{note}: {reason}")).await;
    }

    /// Reports usage at once, so that a budget can stop the step before its next request.
    pub(super) async fn count(&self, usage: Usage) {
        self.step.report(Progress::Usage(usage)).await;
    }
}

fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        value => value.to_string(),
    }
}

/// Messages and their answers as text, to go before the next message.
pub(super) fn recap<'a>(turns: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> Option<String> {
    let lines = turns.map(|(message, answer)| {
        format!("User: {message}\n\nAssistant: {}\n\n", answer.unwrap_or("(no answer)").trim_end())
    });
    let lines = Some(lines.collect::<String>()).filter(|lines| !lines.is_empty())?;
    Some(format!("The conversation so far:\n\n{lines}The user's next message:"))
}

/// Puts the paragraphs that are `Some` before `message`.
pub(super) fn preface(
    paragraphs: impl IntoIterator<Item = Option<String>>,
    message: &str,
) -> String {
    paragraphs.into_iter().flatten().map(|paragraph| paragraph + "\n\n").collect::<String>()
        + message
}

/// Locks a mutex even if it is poisoned. Use it only for data that no panic can leave half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
