//! A run as a tree, for people to look at.

use std::collections::HashSet;
use std::sync::Arc;

use md2_actions_core::flow::{Step, Task};
use md2_actions_core::{Action, Catalog, Kind, Phase, Refusal};
use schemars::JsonSchema;
use serde::Serialize;

use crate::program::{Node, Program, Subject};

/// An action with its steps, and with all that it links to and uses.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outline {
    /// Depth first, starting with the action itself.
    pub parts: Vec<Part>,
}

/// One line of an [`Outline`]: an action or a step.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Part {
    /// The id of its action. A step that uses none is `FLOW#ID`, or else `FLOW#N`.
    pub id: String,
    /// The name to show to people.
    pub label: String,
    /// What the part runs. A group of steps counts as a flow.
    pub kind: Kind,
    /// The index of its parent among the outline's parts.
    pub parent: Option<usize>,
    /// How many ancestors it has.
    pub depth: usize,
    /// The link, or the list of its parent's steps, that leads to it.
    pub phase: Phase,
    /// Whether it is a step of a flow, and not a link.
    pub is_step: bool,
    /// Whether the steps under it start together.
    pub is_parallel: bool,
    /// The pattern of an `on` rule.
    pub condition: Option<String>,
    /// Its `if` and `unless`, in words.
    pub guards: Vec<String>,
    /// Its `each`, as it is written.
    pub each: Option<String>,
    /// Its `repeat`, in words.
    pub repeat: Option<String>,
    /// How many of its items or branches must succeed, if not all.
    pub need: Option<usize>,
    /// Whether the first failure of an item or a branch cancels the others.
    pub fail_fast: bool,
    /// How often it is tried, at most.
    pub attempts: u32,
    /// Whether the flow goes on if it fails.
    pub continue_on_error: bool,
    /// Whether an earlier part has the same action. Only the first such part lists the children.
    pub is_repeat: bool,
    /// The action that it starts, links to or uses.
    #[serde(skip)]
    pub action: Option<Arc<Action>>,
    /// The action of an inline step: its command, prompt or tool call.
    #[serde(skip)]
    pub inline: Option<Arc<Action>>,
}

impl Outline {
    /// The outline of the action called `name`.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub fn new(catalog: &Catalog, name: &str) -> Result<Self, Refusal> {
        let root = catalog.find(name)?;
        let (program, mut seen) = (Program::compile(catalog, root), HashSet::new());
        let mut parts = vec![Part::of_action(root, Phase::Main)];
        // The walk passes down the parent's index and, for a group, the number of its last inner
        // step.
        program.walk(program.root().node, (0, 0), |node, (parent, last_inner)| {
            let mut part = match (&program.nodes[node], program.step_of(node)) {
                (Node::Link { unit, phase, condition }, _) => Part {
                    condition: condition.clone(),
                    is_repeat: !seen.insert(*unit),
                    ..Part::of_action(&program.units[*unit].action, *phase)
                },
                (&Node::Step { phase, .. }, Some(step)) => {
                    let phase = if step.number <= last_inner { Phase::Step } else { phase };
                    Part::of_step(program.subject(node), phase, step)
                }
                (&Node::Use(unit), _) => {
                    parts[parent].uses(&program.units[unit].action, !seen.insert(unit));
                    return (!parts[parent].is_repeat).then_some((parent, 0));
                }
                _ => return Some((parent, last_inner)),
            };
            (part.parent, part.depth) = (Some(parent), parts[parent].depth + 1);
            let is_repeat = part.is_repeat;
            parts.push(part);
            let inner = program.step_of(node).and_then(|step| step.inner().last());
            (!is_repeat).then_some((parts.len() - 1, inner.map_or(0, |step| step.last_number)))
        });
        Ok(Self { parts })
    }
}

impl Part {
    fn new(Subject { name, label, kind }: Subject, phase: Phase) -> Self {
        Self {
            id: name.into(),
            label: label.into(),
            kind,
            parent: None,
            depth: 0,
            phase,
            is_step: false,
            is_parallel: false,
            condition: None,
            guards: Vec::new(),
            each: None,
            repeat: None,
            need: None,
            fail_fast: false,
            attempts: 1,
            continue_on_error: false,
            is_repeat: false,
            action: None,
            inline: None,
        }
    }

    fn of_action(action: &Arc<Action>, phase: Phase) -> Self {
        let subject = Subject { name: &action.id, label: &action.label, kind: action.kind() };
        Self {
            attempts: action.retry.attempts,
            action: Some(action.clone()),
            ..Self::new(subject, phase)
        }
    }

    fn of_step(subject: Subject, phase: Phase, step: &Step) -> Self {
        Self {
            is_step: true,
            inline: match &step.task {
                Task::InPlace(action) => Some(action.clone()),
                _ => None,
            },
            is_parallel: matches!(step.task, Task::Parallel(_)),
            guards: step.guards.iter().map(ToString::to_string).collect(),
            each: step.each.as_ref().map(|each| each.items.to_string()),
            repeat: step.repeat.as_ref().map(ToString::to_string),
            need: step.need,
            fail_fast: step.fail_fast,
            attempts: step.attempts,
            continue_on_error: step.continue_on_error,
            ..Self::new(subject, phase)
        }
    }

    fn uses(&mut self, action: &Arc<Action>, is_repeat: bool) {
        if self.label == action.id {
            self.label.clone_from(&action.label);
        }
        self.attempts *= action.retry.attempts;
        (self.id, self.action, self.is_repeat) =
            (action.id.clone(), Some(action.clone()), is_repeat);
    }
}
