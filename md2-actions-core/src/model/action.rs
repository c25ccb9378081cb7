use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{AgentBody, AgentChoice, AppliesTo, Apply, Phrase, ToolBody};
use crate::flow::{Budget, EnvironmentTemplate, Flow, Task};
use crate::text::{strip_escapes, value_at};
use crate::{Condition, ConditionError, Field, Generate, Param, Template, Type};

/// A named thing that a person starts from an editor.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Action {
    /// What links and requests call it.
    pub id: String,
    /// What menus call it.
    pub label: String,
    /// What it does. May be empty.
    pub description: String,
    /// An icon, as the editor understands it.
    pub icon: Option<String>,
    /// Where it is defined.
    pub origin: Origin,
    /// What it runs.
    pub body: Body,
    /// The contexts that it can be started in.
    pub applies_to: AppliesTo,
    /// Whether menus leave it out.
    pub hidden: bool,
    /// Whether only a person may start it, so that it is never offered to a model as a tool.
    pub for_people_only: bool,
    /// The actions that run before it.
    pub on_before: Vec<String>,
    /// The actions that run if its output matches.
    pub on: Vec<Rule>,
    /// The actions that run after it.
    pub on_after: Vec<String>,
    /// The card state that starts it.
    pub on_state: Option<String>,
    /// How often it is tried, and what runs between the attempts.
    pub retry: Retry,
    /// Output that makes a successful step fail.
    pub fail_when: Option<Match>,
    /// The time that one attempt may take.
    pub timeout: Option<Duration>,
    /// The time that one attempt may go without output or progress.
    pub idle_timeout: Option<Duration>,
    /// What holds for all that it runs.
    pub bounds: crate::flow::Bounds,
    /// How its worktree is made, if it creates one.
    pub worktree: WorktreeOptions,
    /// Whether it refuses to run outside a card's worktree.
    pub needs_worktree: bool,
    /// Its typed arguments.
    pub args: Vec<Field>,
    /// The values that its dialog asks for.
    pub params: Vec<Param>,
    /// The helper that can fill in one of the params.
    pub generate: Option<Generate>,
    /// The type of its output, unless that is plain text.
    pub output: Option<Type>,
    /// Whether it writes a diagram file.
    pub makes_diagram: bool,
    /// The agent that it asks for.
    pub agent: AgentChoice,
    /// Ready-made things to say in its conversation.
    pub phrases: Vec<Phrase>,
    /// Whether a card that has no worktree gets one before the run's first step.
    pub creates_worktree: bool,
    /// The environment variables that must be set, and whose values are hidden.
    pub secrets: Vec<String>,
    /// The tokens and money that it may spend, including all that it runs.
    pub budget: Option<Budget>,
    /// What an editor does with its output.
    pub apply: Apply,
    /// When it starts by itself, in the project's context.
    pub schedule: Option<crate::Recurrence>,
    /// The host's own fields and those that start with `x-`, by their written names.
    pub extra: Map<String, Value>,
    /// Its `env` and `cwd`.
    pub environment: EnvironmentTemplate,
}

impl Action {
    /// The id of the built-in action that sends the typed text to an agent.
    pub const CUSTOM_PROMPT: &str = "md2.custom-prompt";

    /// Whether it is a prompt, a command, a tool call or a flow.
    pub fn kind(&self) -> Kind {
        match self.body {
            Body::Agent(_) => Kind::Agent,
            Body::Command(_) => Kind::Command,
            Body::Tool(_) => Kind::Tool,
            Body::Flow(_) => Kind::Flow,
        }
    }

    /// Its prompt or command.
    pub fn template(&self) -> Option<&Template> {
        match &self.body {
            Body::Agent(agent) => Some(&agent.prompt),
            Body::Command(command) => Some(&command.line),
            Body::Tool(_) | Body::Flow(_) => None,
        }
    }

    /// The id of each linked action with the phase that it runs in, in running order.
    pub fn links(&self) -> impl Iterator<Item = (Phase, &str)> {
        fn all(phase: Phase, ids: &[String]) -> impl Iterator<Item = (Phase, &str)> {
            ids.iter().map(move |id| (phase, id.as_str()))
        }
        all(Phase::Setup, self.worktree.setup.as_slice())
            .chain(all(Phase::Before, &self.on_before))
            .chain(all(Phase::Retry, &self.retry.between))
            .chain(self.on.iter().map(|rule| (Phase::On, rule.action.as_str())))
            .chain(all(Phase::After, &self.on_after))
    }

    /// The ids of the actions that it links to, and then of those that its steps use.
    pub fn callees(&self) -> Vec<&str> {
        let steps = self.flow().map(|flow| flow.all_steps()).unwrap_or_default();
        let used = steps.into_iter().filter_map(|step| match &step.task {
            Task::Use { action, .. } => Some(action.as_str()),
            _ => None,
        });
        self.links().map(|(_, id)| id).chain(used).collect()
    }

    /// Whether the library defines it.
    pub fn is_builtin(&self) -> bool {
        self.origin.format == Format::Builtin
    }
}

/// Where an action is defined.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The format of the file.
    pub format: Format,
    /// The file, from the project's root. Built-in actions have none, nor have those given as values.
    pub file: Option<String>,
    /// The name of its plugin.
    pub plugin: Option<String>,
}

/// A way to define actions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// An md² `.json` file.
    Json,
    /// An mdlang `.md` file.
    Markdown,
    /// A Filer `filer-plugin.json`.
    Manifest,
    /// Part of the library.
    Builtin,
    /// A `.action.yaml` file.
    Yaml,
    /// A format that a host's [`Reader`](crate::format::Reader) reads, or a value that the host gave.
    Custom,
}

/// What an action runs.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Body {
    /// A prompt for an agent.
    Agent(AgentBody),
    /// A command line.
    Command(CommandBody),
    /// A call to a tool.
    Tool(ToolBody),
    /// Steps.
    Flow(Flow),
}

/// What an action or a step does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A prompt for an agent.
    Agent,
    /// A command line.
    Command,
    /// A call to a tool.
    Tool,
    /// Steps.
    Flow,
    /// Only in a flow: a question for a person.
    Ask,
    /// Only in a flow: a change of the card's state.
    Move,
    /// Only in a flow: a step whose output is a value that it works out.
    Value,
    /// Only in a flow: its early end, by `stop` or `fail`.
    End,
    /// Only in a flow: the removal of the run's worktree.
    #[serde(rename = "removeWorkTree")]
    RemoveWorktree,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A command line for the system shell.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CommandBody {
    /// The line, with its placeholders.
    pub line: Template,
    /// A hint that the executor should show the command in a window.
    pub show_window: bool,
    /// The text that it reads on stdin.
    pub stdin: Option<Template>,
}

/// What `createWorkTree` says beside that there is to be one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorktreeOptions {
    /// What a new branch starts from. The default is the opened checkout's commit.
    pub from: Option<Template>,
    /// The name of a new branch.
    pub branch: Option<Template>,
    /// The files and folders that git ignores, and that are copied into it.
    pub copy: Vec<String>,
    /// The id of the action that runs in it first, until that has succeeded once.
    pub setup: Option<String>,
}

/// The link that led to a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Phase {
    /// An `onBefore` link.
    Before,
    /// None: this is the action that was started.
    Main,
    /// An `on` rule.
    On,
    /// An `onAfter` link.
    After,
    /// A `retry.between` link.
    Retry,
    /// A step of a flow.
    Step,
    /// A step of a flow's `onFailure`.
    Failure,
    /// A step of a flow's `finally`.
    Finally,
    /// A step of a flow's `setup`.
    Setup,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An action that runs if a step's output matches.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Rule {
    /// The test.
    pub when: Match,
    /// The id of the action to run.
    pub action: String,
}

/// A test of a step's output.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Match {
    /// The regular expression.
    pub condition: Condition,
    /// The dotted path of the one field to test.
    pub path: Option<String>,
}

impl Match {
    /// Tests a step's output. Text is matched without terminal sequences, other values as
    /// compact JSON, and a field that is absent as empty text.
    ///
    /// # Errors
    /// If the condition runs out of its work limit.
    pub fn test(&self, output: &Value) -> Result<bool, ConditionError> {
        crate::condition::without_pauses(self.search(output))
    }

    /// Like `test`, but yields now and then, so that the caller can abandon a long match.
    pub async fn search(&self, output: &Value) -> Result<bool, ConditionError> {
        let text = match value_at(output, self.path.as_deref().unwrap_or_default()) {
            None => "".into(),
            Some(Value::String(text)) => strip_escapes(text),
            Some(value) => value.to_string().into(),
        };
        self.condition.search(&text).await
    }
}

/// How often an action is tried.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retry {
    /// The number of attempts in all. One means no retry.
    pub attempts: u32,
    /// The actions that run after each failed attempt but the last.
    pub between: Vec<String>,
}
