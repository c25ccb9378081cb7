//! How a resume knows a step: by a name that finds its record, and a digest of what it does.
//!
//! Journals hold hashes of these texts, so they may never change.

use md2_actions_core::flow::{EnvironmentTemplate, Guard, Input, Step, Task, Test};
use md2_actions_core::{Action, Body, Template};
use md2_actions_plugin::journal::Name;

use super::{Inheritance, Node, NodeId, Program};

/// The text that tells a step from its siblings: its id, or else all that it does. Equal siblings
/// are then numbered.
pub(super) fn identity(step: &Step) -> String {
    let has_own_id = match &step.task {
        Task::Use { action, .. } => step.id.as_ref().is_some_and(|id| id != action),
        _ => step.id.is_some(),
    };
    if has_own_id {
        return imported_identity(step);
    }
    let task = match &step.task {
        Task::InPlace(action) => work(action),
        Task::Steps(_) | Task::Parallel(_) => imported_identity(step),
        task => task_text(task),
    };
    format!("{task}\n{}", environment(&step.environment))
}

/// The identity that journals of version 2 went by.
pub(super) fn imported_identity(step: &Step) -> String {
    match (&step.id, &step.task) {
        (_, Task::Use { action, .. }) => {
            format!("use {action} {}", step.id.as_deref().unwrap_or_default())
        }
        (Some(id), _) => format!("id {id}"),
        (None, Task::InPlace(action)) => match &action.body {
            Body::Tool(tool) => format!("tool {}", tool.tool),
            _ => format!("{} {}", action.kind(), action.template().map_or("", Template::as_str)),
        },
        (None, Task::Steps(_)) => "steps".into(),
        (None, Task::Parallel(_)) => "parallel".into(),
        (None, Task::Ask(text)) => format!("ask {}", text.as_str()),
        (None, Task::MoveTo(state)) => format!("move {}", state.as_str()),
        (None, task) => task_text(task),
    }
}

impl Program {
    /// A hash of what a node itself does or decides, as it is written.
    pub(super) fn digest_of(&self, node: NodeId) -> Option<Name> {
        let action = self.action_of(node);
        let written = match (&self.nodes[node], self.step_of(node)) {
            (Node::Work, _) => work(action),
            (Node::Environment(_), _) => environment(self.environment_of(node)),
            (Node::Use(_) | Node::Ask | Node::Instant, Some(step)) => {
                task_text(&step.task) + &step.options.join("\n")
            }
            (Node::Repeat(_), Some(step)) => guard(&step.repeat.as_ref()?.until),
            (Node::Each { .. }, Some(step)) => input(&step.each.as_ref()?.items),
            (Node::Guard(_), Some(step)) => step.guards.iter().map(guard).collect(),
            (Node::Output(_), _) => output_rules(action),
            _ => return None,
        };
        Some(Name::of(&written))
    }

    /// A hash of the host's fields that an attempt gets, if it gets any.
    pub(crate) fn digest_of_fields(&self, inheritance: &Inheritance) -> Option<Name> {
        let own = inheritance.fields.iter().filter(|(key, _)| self.host_fields.contains(key));
        let mut fields: serde_json::Value =
            own.map(|(key, value)| (key.clone(), value.clone())).collect();
        fields.sort_all_objects();
        (!fields.as_object()?.is_empty()).then(|| Name::of(&fields.to_string()))
    }
}

fn work(action: &Action) -> String {
    let what = match &action.body {
        Body::Tool(tool) => format!("{} {}", tool.tool, entries(&tool.input)),
        Body::Command(command) if let Some(stdin) = &command.stdin => {
            format!("{} <{}", text(&command.line), text(stdin))
        }
        _ => action.template().map(text).unwrap_or_default(),
    };
    format!("{} {what}\n{}", action.kind(), environment(&action.environment))
}

fn task_text(task: &Task) -> String {
    match task {
        Task::Use { action, with, text: typed } => {
            format!(
                "use {action} {} {}",
                entries(with),
                typed.as_ref().map(text).unwrap_or_default()
            )
        }
        Task::Ask(question) => format!("ask {}", text(question)),
        Task::MoveTo(state) => format!("move {}", text(state)),
        Task::Value(value) => format!("value {}", input(value)),
        Task::Stop(output) => format!("stop {}", input(output)),
        Task::Fail(message) => format!("fail {}", text(message)),
        Task::RemoveWorktree => "remove worktree".into(),
        _ => String::new(),
    }
}

fn environment(environment: &EnvironmentTemplate) -> String {
    let mut env: Vec<_> =
        environment.env.iter().map(|(name, value)| name.clone() + &text(value)).collect();
    env.sort_unstable();
    format!("{} {}", env.join(","), environment.cwd.as_ref().map(text).unwrap_or_default())
}

fn guard(guard: &Guard) -> String {
    let test = match &guard.test {
        Test::Equals(expected) => format!("={}", input(expected)),
        Test::Matches(condition) => format!("~{}", condition.as_str()),
        _ => String::new(),
    };
    format!("{} {} {test}\n", guard.wanted, text(&guard.value))
}

fn output_rules(action: &Action) -> String {
    let returns = action.flow().and_then(|flow| flow.returns.as_ref());
    let mut lines = Vec::from_iter(returns.map(input));
    lines.extend(
        action.on.iter().map(|rule| format!("{} {}", rule.action, rule.when.condition.as_str())),
    );
    lines.join("\n")
}

fn input(value: &Input) -> String {
    match value {
        Input::Literal(value) => value.to_string(),
        Input::Text(template) => text(template),
        Input::List(items) => {
            format!("[{}]", items.iter().map(input).collect::<Vec<_>>().join(","))
        }
        Input::Object(fields) => entries(fields),
    }
}

fn entries(fields: &[(String, Input)]) -> String {
    let mut fields: Vec<_> =
        fields.iter().map(|(key, value)| format!("{key}:{}", input(value))).collect();
    fields.sort_unstable();
    format!("{{{}}}", fields.join(","))
}

/// A template in quotes. How an editor ends its lines makes no difference.
fn text(template: &Template) -> String {
    serde_json::Value::from(template.as_str().replace("\r\n", "\n").trim_end()).to_string()
}
