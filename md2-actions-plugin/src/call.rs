//! What an executor is asked to do.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use md2_actions_core::{Action, AgentChoice, CommandLine, Context, ToolLimit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::StepPath;

/// One attempt at one action, with every placeholder filled in.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Call {
    /// The action.
    pub action: Arc<Action>,
    /// What the run was started on.
    pub context: Arc<Context>,
    /// Where to run: the repository's root or the card's worktree, or the `cwd` in there.
    pub folder: PathBuf,
    /// What to do.
    pub work: Work,
    /// The environment variables to add.
    pub env: BTreeMap<String, String>,
    /// The environment variables to remove: the project's secrets that this step does not name.
    pub withheld_env: Vec<String>,
    /// The absolute paths that the run was started on. A card's is in the opened repository, and
    /// an agent must be able to read it from a worktree too.
    pub selected: Vec<PathBuf>,
    /// The run's own folder, if any of its steps reads `{{run-folder}}`. An agent may write there.
    pub run_folder: Option<PathBuf>,
    /// The values of the fields that a host or a plugin has added, from the step or else its flow.
    pub fields: serde_json::Map<String, Value>,
    /// The run, step and attempt that the call belongs to. It is `None` during the checks before a
    /// run.
    pub attempt: Option<Attempt>,
}

/// What an executor is asked to do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Work {
    /// Run a command.
    Command(CommandLine),
    /// Send a prompt to an agent.
    Prompt(Box<Prompt>),
    /// Call a tool, once for each input. Only a [`Layer`](crate::Layer) is given this: the runner
    /// calls tools itself.
    Tool {
        /// The tool's id.
        tool: String,
        /// The input of each call.
        inputs: Vec<Value>,
    },
}

/// A prompt for an agent, with the agent's settings, tool limit and answer format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prompt {
    /// The first message.
    pub text: String,
    /// The project's shared system prompt, if the action uses it, and then the action's own.
    pub system: Option<String>,
    /// The agent and its settings, with overrides and defaults applied.
    pub choice: AgentChoice,
    /// The tools that the agent may use. [`Step::tools`](crate::Step::tools) lists them.
    pub tools: ToolLimit,
    /// The agent's own tools that it must not have, as Claude Code names them.
    pub denied_tools: Vec<String>,
    /// The agent's own tools that need no approval, as Claude Code names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    /// The most requests to the model for one message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// The JSON Schema of the answer. The runner checks the answer, whatever the agent claims.
    pub output_schema: Option<Value>,
    /// Whether the session stays open for turns by a person.
    pub live: bool,
    /// The conversation that `text` continues.
    pub conversation: Option<Conversation>,
}

/// The turns of an agent step, and what is needed to continue the conversation later.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Conversation {
    /// The agent's own id for the conversation, if the agent keeps sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The turns, with those of the conversation that this one continued. The report of a step with
    /// a `session` has only its own.
    pub turns: Vec<Turn>,
    /// The name of the agent. A different agent that continues it gets `turns`, but not `session`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

/// A message, and the agent's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Turn {
    /// What was sent.
    pub user: String,
    /// The last thing that the agent said, unless the turn was cut short.
    pub answer: Option<String>,
}

impl Turn {
    /// A message that has no answer yet.
    pub fn new(user: impl Into<String>) -> Self {
        Self { user: user.into(), answer: None }
    }
}

impl Call {
    /// A call outside any run: on the project, in the current folder.
    pub fn new(action: Arc<Action>, work: Work) -> Self {
        Self {
            action,
            context: Arc::default(),
            folder: ".".into(),
            work,
            env: BTreeMap::new(),
            withheld_env: Vec::new(),
            selected: Vec::new(),
            run_folder: None,
            fields: serde_json::Map::new(),
            attempt: None,
        }
    }

    /// The prompt, if this is one.
    pub fn prompt(&self) -> Option<&Prompt> {
        match &self.work {
            Work::Prompt(prompt) => Some(prompt),
            _ => None,
        }
    }

    /// The command, if this is one.
    pub fn command(&self) -> Option<&CommandLine> {
        match &self.work {
            Work::Command(line) => Some(line),
            _ => None,
        }
    }

    /// The prompt, the command as people read it, or the tool's id and its inputs as JSON.
    pub fn text(&self) -> String {
        match &self.work {
            Work::Command(line) => line.to_string(),
            Work::Prompt(prompt) => prompt.text.clone(),
            Work::Tool { tool, inputs } => format!("{tool} {}", serde_json::json!(inputs)),
        }
    }

    /// A text that is the same for two calls only if they ask for the same: the work, with its folder,
    /// variables, fields and context. It may hold secrets, so hash it before it is stored.
    pub fn key(&self) -> String {
        let script =
            self.command().map(|line| line.posix()).map(|script| (script.code, script.variables));
        let (work, place) =
            ((self.text(), script, self.prompt()), (self.folder.to_string_lossy(), &*self.context));
        serde_json::json!([work, place, self.env, self.withheld_env, self.fields]).to_string()
    }

    /// What an executor must opt in to before it is given this call.
    pub fn needs(&self) -> Vec<Ability> {
        let env = (!self.env.is_empty()).then_some(Ability::Environment);
        let script = self.command().filter(|line| line.needs_posix()).map(|_| Ability::Script);
        let Some(prompt) = self.prompt() else { return script.into_iter().chain(env).collect() };
        let limit = match prompt.tools {
            ToolLimit::Default => None,
            ToolLimit::ReadOnly => Some(Ability::ReadOnlyTools),
            ToolLimit::None => Some(Ability::NoTools),
            _ => Some(Ability::ToolAllowlist),
        };
        let continues = prompt.conversation.as_ref().map(|_| Ability::Continue);
        let denials = (!prompt.denied_tools.is_empty()).then_some(Ability::DeniedTools);
        [
            limit,
            denials,
            prompt.max_turns.map(|_| Ability::MaxTurns),
            prompt.live.then_some(Ability::Turns),
            continues,
            env,
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl Prompt {
    /// A message to the default agent, with nothing else set.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            system: None,
            choice: AgentChoice::default(),
            tools: ToolLimit::Default,
            denied_tools: Vec::new(),
            allowed_tools: Vec::new(),
            max_turns: None,
            output_schema: None,
            live: false,
            conversation: None,
        }
    }

    /// What to give the agent beside the message: the system prompt, and the form of the answer.
    pub fn instructions(&self) -> Option<String> {
        let form = self.output_schema.as_ref().map(|schema| {
            format!("Your final answer must be one JSON value that matches this JSON Schema, and nothing else:\n{schema}")
        });
        self.system
            .clone()
            .into_iter()
            .chain(form)
            .reduce(|system, form| format!("{system}\n\n{form}"))
    }
}

/// Identifies one attempt at a step, uniquely across all runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attempt {
    /// The id of its run.
    pub run_id: String,
    /// Its own id in that run, as events and reports have it.
    pub id: String,
    /// The id of its action. A step of a flow is `FLOW#ID`, or else `FLOW#N`.
    pub action: String,
    /// Which attempt at that step it is, from 1.
    pub number: u32,
    /// Under an `each`, the index of its item.
    pub item: Option<usize>,
    /// The steps and links that lead to it.
    #[serde(default)]
    pub path: StepPath,
}

impl Attempt {
    /// The first attempt at a started action.
    pub fn new(
        run_id: impl Into<String>,
        id: impl Into<String>,
        action: impl Into<String>,
    ) -> Self {
        Self {
            run_id: run_id.into(),
            id: id.into(),
            action: action.into(),
            number: 1,
            item: None,
            path: StepPath::default(),
        }
    }
}

/// Something that a call may need, and that an executor must opt in to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ability {
    /// Offering exactly the tools of an allowlist.
    ToolAllowlist,
    /// Offering only tools that read the run's folder.
    ReadOnlyTools,
    /// Offering no tools at all.
    NoTools,
    /// Taking away those of the agent's own tools that [`Prompt::denied_tools`] names.
    DeniedTools,
    /// Taking further turns in one step, as [`Step::end_turn`](crate::Step::end_turn) asks.
    Turns,
    /// Stopping at [`Prompt::max_turns`].
    MaxTurns,
    /// Running a command that has a `shell` or a `stdin`, as the code from [`CommandLine::posix`] does.
    Script,
    /// Continuing the conversation of an earlier run or step.
    Continue,
    /// Adding [`Call::env`] to the environment of the program that it starts.
    Environment,
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ToolAllowlist => "enforce a tool allowlist",
            Self::ReadOnlyTools => "enforce the read-only tool limit",
            Self::NoTools => "enforce a limit of no tools",
            Self::DeniedTools => "take away some of its own tools",
            Self::MaxTurns => "enforce `maxTurns`",
            Self::Script => "run a command with `shell` or `stdin`",
            Self::Turns => "keep a live session",
            Self::Continue => "continue a conversation",
            Self::Environment => "set environment variables",
        })
    }
}
