use std::sync::Arc;
use std::time::Duration;

use super::{Bounds, Budget, EnvironmentTemplate, Input};
use crate::{Action, AgentChoice, Condition, Kind, Template};

/// One step of a flow. Clones share their inner steps.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The step's number, from 1. Its inner steps are numbered next, and then its `between` steps.
    pub number: usize,
    /// The number of the last step under it, or its own.
    pub last_number: usize,
    /// Its name in `{{steps.ID…}}`: the written one, or that of the action that it uses.
    pub id: Option<String>,
    /// What reports call it: `FLOW#ID` or `FLOW#N`.
    pub name: String,
    /// What people see it as.
    pub label: String,
    /// Its path in the file, such as `steps[1].parallel[0]`.
    pub field: String,
    /// What it does.
    pub task: Task,
    /// Its `if` and its `unless`. It runs only if each gives what is wanted.
    pub guards: Vec<Guard>,
    /// The items to run it for.
    pub each: Option<Each>,
    /// The number of attempts in all. One means no retry.
    pub attempts: u32,
    /// The steps that run after each failed attempt but the last.
    pub between: Arc<[Step]>,
    /// Whether the flow goes on if it fails.
    pub continue_on_error: bool,
    /// The timeout of one attempt. For `Task::InPlace`, this and `environment` are on its action
    /// instead.
    pub timeout: Option<Duration>,
    /// Its `env` and `cwd`.
    pub environment: EnvironmentTemplate,
    /// The environment variables that must be set, and whose values are hidden.
    pub secrets: Vec<String>,
    /// What it may spend, with all that runs under it.
    pub budget: Option<Budget>,
    /// Its rounds.
    pub repeat: Option<Repeat>,
    /// How many of its items, or else of its branches, must succeed. The default is all.
    pub need: Option<usize>,
    /// Whether the first failure of an item, or else of a branch, cancels the others.
    pub fail_fast: bool,
    /// For a question, the answers to choose from.
    pub options: Vec<String>,
    /// For a `use`, what it changes of that action's choice of agent.
    pub agent: AgentChoice,
    /// What holds for all that it runs.
    pub bounds: Bounds,
    /// The host's own fields, which reach all that it runs.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// A step's `repeat`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Repeat {
    /// What ends the rounds. It is tested after each.
    pub until: Guard,
    /// The most rounds.
    pub max: u32,
    /// Whether the flow goes on if `until` does not hold by then.
    pub continues: bool,
}

/// What a step does.
#[derive(Debug, Clone, PartialEq)]
pub enum Task {
    /// Runs another action, with its links.
    Use {
        /// The id of that action.
        action: String,
        /// Its args, by name.
        with: Vec<(String, Input)>,
        /// Its typed text.
        text: Option<Template>,
    },
    /// A command, a prompt or a tool call.
    InPlace(Arc<Action>),
    /// Runs these in order, up to the first failure.
    Steps(Arc<[Step]>),
    /// Starts these together, and waits for all.
    Parallel(Arc<[Step]>),
    /// Puts this question to a person.
    Ask(Template),
    /// Gives the card this state.
    MoveTo(Template),
    /// Has this value as its output.
    Value(Input),
    /// Ends the flow as completed, with this output.
    Stop(Input),
    /// Fails with this message.
    Fail(Template),
    /// Removes the run's worktree.
    RemoveWorktree,
}

/// An `if` or an `unless`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Guard {
    /// What the test must give for the step to run.
    pub wanted: bool,
    pub(crate) field: &'static str,
    /// The text that is tested.
    pub value: Template,
    /// The test.
    pub test: Test,
}

/// What a [`Guard`] asks of its value.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    /// That it [is true](Self::is_true).
    IsTrue,
    /// That it is this.
    Equals(Input),
    /// That it matches this.
    Matches(Condition),
}

/// A step's `each` and `jobs`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Each {
    /// A list, or text that holds the items.
    pub items: Input,
    /// How many items run at once.
    pub jobs: usize,
}

impl Step {
    /// The steps of a group.
    pub fn inner(&self) -> &[Step] {
        match &self.task {
            Task::Steps(steps) | Task::Parallel(steps) => steps,
            _ => &[],
        }
    }

    /// The step's own templates, each with the name of its field. Those of `each` and `repeat` are left out.
    pub fn templates(&self) -> Vec<(&'static str, &Template)> {
        let mut all = self.task.templates();
        all.extend(self.guards.iter().flat_map(Guard::templates));
        all.extend(self.environment.templates());
        all
    }
}

impl Task {
    /// Each template, with its field.
    pub fn templates(&self) -> Vec<(&'static str, &Template)> {
        match self {
            Self::Use { with, text, .. } => {
                let with = with.iter().flat_map(|(_, input)| input.templates("with"));
                with.chain(text.iter().map(|text| ("text", text))).collect()
            }
            Self::InPlace(action) => action.templates(),
            Self::Ask(text) => vec![("ask", text)],
            Self::MoveTo(state) => vec![("moveTo", state)],
            Self::Value(value) => value.templates("value"),
            Self::Stop(output) => output.templates("stop"),
            Self::Fail(message) => vec![("fail", message)],
            Self::Steps(_) | Self::Parallel(_) | Self::RemoveWorktree => Vec::new(),
        }
    }

    /// What it does itself. One that uses an action or holds other steps counts as a flow.
    pub fn kind(&self) -> Kind {
        match self {
            Self::InPlace(action) => action.kind(),
            Self::Use { .. } | Self::Steps(_) | Self::Parallel(_) => Kind::Flow,
            Self::Ask(_) => Kind::Ask,
            Self::MoveTo(_) => Kind::Move,
            Self::Value(_) => Kind::Value,
            Self::Stop(_) | Self::Fail(_) => Kind::End,
            Self::RemoveWorktree => Kind::RemoveWorktree,
        }
    }
}

impl Test {
    /// Whether a template that gives this text holds as a guard.
    pub fn is_true(text: &str) -> bool {
        !matches!(text.trim(), "" | "false" | "0" | "null" | "[]")
    }
}

impl Guard {
    /// Its field: `if`, `unless` or `repeat.until`.
    pub fn field(&self) -> &'static str {
        self.field
    }

    /// Each template, with its field.
    pub fn templates(&self) -> Vec<(&'static str, &Template)> {
        let mut all = vec![(self.field(), &self.value)];
        if let Test::Equals(expected) = &self.test {
            all.extend(expected.templates(self.field()));
        }
        all
    }
}

impl std::fmt::Display for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {}",
            self.field().trim_start_matches("repeat."),
            self.value.as_str().trim_end()
        )?;
        match &self.test {
            Test::IsTrue => Ok(()),
            Test::Equals(expected) => write!(f, " is {expected}"),
            Test::Matches(condition) => write!(f, " matches /{}/", condition.as_str()),
        }
    }
}

impl std::fmt::Display for Repeat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "up to {} rounds {}", self.max, self.until)
    }
}
